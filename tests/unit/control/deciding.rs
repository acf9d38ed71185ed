//! The decision itself: when to poll, how to pass the time, and whether to hand over.

use crate::control::{
    Forecast, Host, Levels, Move, NAP, Schedule, Slack, Slept, Span, Target, Terms, Verdict, review,
};

/// A key's past, on a host where a nap costs 6 µs, a long sleep 20, and a block is 300 µs late.
struct Scene {
    forecast: Forecast,
    levels: Levels,
    host: Host,
    terms: Terms,
}

impl Scene {
    fn after(times: impl IntoIterator<Item = f64>) -> Self {
        let (mut forecast, mut levels, mut host) =
            (Forecast::default(), Levels::default(), Host::new(false));
        for time in times {
            forecast.learn(Span::exact(time));
            levels.add(time, time);
        }
        for length in [20.0, 60.0, 150.0, 300.0, 600.0, 1e3, 3e3, 5e3, 10e3, 30e3, 60e3].repeat(3) {
            let (late, cpu) = if length <= NAP { (5.0, Some(6.0)) } else { (40.0, Some(20.0)) };
            for is_loaded in [false, true] {
                host.sleeps.slept(Slept { length, late, cpu, is_loaded }, Some(0.5));
            }
            host.blocks.learn(length, 300.0, 0.0);
        }
        let (credit, max_latency, first_wake) = ((1e9, 0.0), 100e3, f64::INFINITY);
        let terms = Terms {
            price: 3.0,
            poll_price: 3.0,
            caution: 1.0,
            credit,
            max_latency,
            first_wake,
            ..Terms::default()
        };
        Self { forecast, levels, host: *host, terms }
    }

    fn steady(time: f64) -> Self {
        Self::after([time; 50])
    }

    /// Spread evenly up to this long.
    fn random(longest: f64) -> Self {
        Self::after(
            (1..200).map(|wait| f64::from(wait * wait * 7919 % 1009 + 1) / 1009.0 * longest),
        )
    }

    fn schedule(&self) -> Schedule<'_> {
        let Self { forecast, levels, host: Host { sleeps, blocks, load }, terms } = self;
        Schedule { curve: forecast.curve(), levels, sleeps, blocks, load: *load, terms }
    }

    fn next_poll(&self, miss: f64) -> f64 {
        self.schedule().look(miss).time()
    }

    /// The length of the first sleep after a miss, or zero for a spin.
    fn first_sleep(&self, miss: f64) -> f64 {
        match self.schedule().approach(&self.schedule().look(miss), miss) {
            Move::Sleep { length, .. } => length,
            _ => 0.0,
        }
    }

    fn verdict(&self, miss: f64) -> Verdict {
        review(self.schedule(), miss, true)
    }
}

#[test]
fn steady_work_is_next_polled_just_as_it_is_due() {
    assert!((4997.0..5000.0).contains(&Scene::steady(5e3).next_poll(1.0)));
}

#[test]
fn far_off_it_sleeps_nearer_it_naps_and_at_the_end_it_spins() {
    let sleeps = [1.0, 4700.0, 4995.0].map(|miss| Scene::steady(5e3).first_sleep(miss));
    assert!(
        (4900.0..4960.0).contains(&sleeps[0])
            && (100.0..NAP).contains(&sleeps[1])
            && sleeps[2] == 0.0,
        "{sleeps:?}"
    );
}

#[test]
fn a_caller_that_long_sleeps_slow_gets_naps() {
    let mut scene = Scene::steady(5e3);
    let mut cold = scene.host.load;
    cold.slept(4900.0, 40.0, 1.0);
    (0..3).for_each(|_| scene.host.sleeps.caller_took(300.0, 5e3, cold));
    assert!((100.0..NAP).contains(&scene.first_sleep(1.0)));
}

#[test]
fn four_times_the_price_halves_the_gap_on_random_work() {
    let mut scene = Scene::random(4e3);
    let gap = |scene: &Scene| scene.next_poll(2e3) - 2e3;
    let usual = gap(&scene);
    scene.terms.poll_price *= 4.0;
    assert!((1.7..2.3).contains(&(usual / gap(&scene))), "{usual}");
}

#[test]
fn the_account_the_setting_and_a_level_each_cut_a_sleep_short_unless_an_alarm_is_set() {
    let limits: [fn(&mut Scene); 3] = [
        |it| it.terms.credit.0 = 1e3,
        |it| it.terms.max_latency = 1e3,
        |it| it.levels.add(500.0, 500.0),
    ];
    for limit in limits {
        let mut scene = Scene::steady(50e3);
        limit(&mut scene);
        assert!(scene.first_sleep(1.0) < 1e3);
        scene.terms.has_alarm = true;
        assert!(scene.first_sleep(1.0) > 49e3);
    }
}

#[test]
fn under_a_percentile_no_gap_is_much_longer_than_the_target_and_nothing_is_handed_over() {
    let mut scene = Scene::random(50e3);
    scene.terms.target = Some(Target { latency: 300.0, tail: Some(0.01) });
    assert!((300.0..340.0).contains(&(scene.next_poll(20e3) - 20e3)));
    assert_eq!(scene.verdict(1.0), Verdict::PollUntil(f64::INFINITY));
}

#[test]
fn with_work_queued_behind_it_wakes_late_on_purpose() {
    let mut scene = Scene::steady(5e3);
    scene.terms =
        Terms { slack: Slack::of(&mut [5e3]), ..scene.terms }.using_slack(&scene.host.sleeps);
    assert!(scene.next_poll(1.0) > 5e3);
}

#[test]
fn steady_and_short_work_is_polled_and_long_random_or_overrunning_work_is_handed_over() {
    assert!(matches!(Scene::steady(50e3).verdict(1.0), Verdict::PollUntil(49e3..)));
    assert!(matches!(Scene::random(2e3).verdict(1.0), Verdict::PollUntil(1e3..)));
    assert_eq!(Scene::random(500e3).verdict(1.0), Verdict::HandOver);
    assert_eq!(Scene::steady(1e3).verdict(1e6), Verdict::HandOver);
}

#[test]
fn an_alarm_is_set_where_it_saves_more_wake_ups_than_it_costs() {
    let mut scene = Scene::steady(50e3);
    scene.terms.max_latency = 1e3;
    assert!(matches!(scene.verdict(1.0), Verdict::AlarmAndPollUntil(_)));
    scene.terms.max_latency = 20e3;
    assert!(matches!(scene.verdict(1.0), Verdict::PollUntil(_)));
}
