//! Estimates, the table of sleeps, the load and the price.

use crate::control::estimate::Estimate;
use crate::control::sleeps::Sleeps;
use crate::control::{Load, Price, Slept, Target};

#[test]
fn quantiles_cover_only_the_latest_measurements() {
    let (mut estimate, values) =
        (Estimate::<3>::default(), [9.0, 1.0, 5.0, 5.0, 7.0, 0.0, 8.0, 2.0, 2.0]);
    values[..2].iter().for_each(|&value| _ = estimate.add(value, 0.0, 1.0));
    for window in values.windows(3) {
        estimate.add(window[2], 0.0, 1.0);
        let mut window = window.to_vec();
        window.sort_by(f64::total_cmp);
        assert_eq!([0.0, 0.5, 1.0].map(|share| estimate.quantile(share)), window[..]);
    }
}

#[test]
fn an_estimate_counts_from_its_third_measurement_until_it_expires_and_then_starts_afresh() {
    let mut estimate = Estimate::<8>::default();
    assert_eq!([50.0; 4].map(|value| estimate.add(value, 0.0, 1.0)), [false, false, true, false]);
    assert!(estimate.current(800.0).is_some() && estimate.current(1e3).is_none());
    estimate.add(2.0, 1e3, 1.0);
    assert!(estimate.quantile(1.0) == 2.0 && estimate.current(1e3).is_none());
}

fn after(length: f64, lateness: &[f64], cpu: Option<f64>) -> Sleeps {
    let mut sleeps = Sleeps::new(false);
    lateness
        .iter()
        .for_each(|&late| sleeps.slept(Slept { length, late, cpu, is_loaded: false }, None));
    sleeps
}

#[test]
fn a_sleep_is_shortened_by_how_late_its_length_wakes() {
    let (length, cost) =
        after(5e3, &[300.0; 5], Some(40.0)).fit(5e3, 5e3, 1e9, Load::default()).unwrap();
    assert_eq!((length, cost.cpu), (4700.0, 40.0));
}

#[test]
fn a_sleep_cut_short_teaches_nothing() {
    assert_eq!(
        after(5e3, &[-4900.0; 5], None).cost(5e3, false).late,
        Sleeps::new(false).cost(5e3, false).late
    );
}

#[test]
fn a_dear_sleep_speaks_for_longer_ones_and_gets_another_trial_in_time() {
    let mut sleeps = after(5e3, &[300.0; 5], Some(40.0));
    assert_eq!([1e3, 50e3].map(|length| sleeps.cost(length, false).cpu), [5.0, 40.0]);
    sleeps.pay(1e9);
    assert_eq!(sleeps.cost(5e3, false).cpu, 5.0);
}

#[test]
fn a_cpu_clock_that_stands_still_does_not_make_sleeps_look_free() {
    assert!(
        [None, Some(0.0)]
            .into_iter()
            .all(|cpu| after(100.0, &[1.0; 5], cpu).cost(100.0, false).cpu >= 5.0)
    );
}

#[test]
fn a_run_of_late_sleeps_is_a_tick_until_that_expires_but_hiccups_and_being_stopped_are_not() {
    assert_eq!(
        after(100.0, &[5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 9e2, 9e2, 9e2].repeat(10), None).tick,
        0.0
    );
    assert_eq!(after(100.0, &[90e3; 10], None).tick, 0.0);
    let mut sleeps = after(100.0, &[3e3, 9e3, 5e3], None);
    assert!(sleeps.tick >= 9e3);
    sleeps.pay(1e9);
    assert_eq!(sleeps.tick, 0.0);
}

#[test]
fn naps_load_a_thread_until_it_has_been_away_for_long_and_one_that_is_held_up_does_not() {
    let (mut load, mut held_up) = (Load::default(), Load::default());
    load.slept(190.0, 5.0, 50.0);
    assert!(load.is_loaded(10e3) && !load.is_loaded(100e3));
    load.caller_ran(25e3);
    held_up.slept(190.0, 50e3, 1.0);
    assert!(!load.is_loaded(1e3) && !held_up.is_loaded(1e3));
}

#[test]
fn the_price_settles_where_the_mean_meets_its_aim_or_few_enough_waits_are_late() {
    for target in [10.0, 100.0] {
        let (mut price, latency) =
            (Price::new(false), |price: &Price| 60.0 / price.get(0.0).sqrt());
        (0..1000).for_each(|_| {
            price.observe(Target { latency: target, tail: None }, latency(&price), 0.0)
        });
        assert!((latency(&price) / (0.85 * target) - 1.0).abs() < 0.01);

        // Lateness is spread evenly up to twice its mean.
        let tail = Target { latency: target, tail: Some(0.1) };
        (0..3000).for_each(|_| price.observe(tail, latency(&price), latency(&price)));
        assert!((1.0 - target / (2.0 * latency(&price)) - 0.05).abs() < 0.01);
    }
}
