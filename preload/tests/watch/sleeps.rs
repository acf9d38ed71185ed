//! When a thread sleeps in a wait, and how late that makes it.

use std::time::Duration;

use gpunap_protocol::Settings;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

use crate::calls::Call;
use crate::program::Program;
use crate::watch::{Look, Thread};
use crate::{STREAM, mean, steady};

#[test]
fn steady_work_is_slept_through_and_met_on_time_with_or_without_a_hook() {
    for (length, call) in [(500.0, STREAM), (3e3, STREAM), (3e3, None)] {
        let (late, asleep) = steady(&mut Program::default(), length, call);
        assert!(late < 5.0 && asleep > 0.9, "{length} {call:?}: {late} {asleep}");
    }
}

#[test]
fn no_run_loses_more_than_the_promise() {
    for seed in 0..12 {
        let (rng, mut program) = (&mut Rng::seed_from_u64(seed), Program::default());
        let call = if seed % 3 == 0 { None } else { STREAM };
        let between =
            |rng: &mut Rng, least: f64, most: f64| least * (most / least).powf(rng.random());
        let mut allowed = 5e3;
        // Each round wins a kernel's trust, and ends with a drop.
        for round in 0..25 {
            let (level, jitter) = (between(rng, 100.0, 100e3), rng.random::<f64>().powi(4));
            for left in (0..rng.random_range(2..30)).rev() {
                let usual = level * (1.0 - jitter * rng.random::<f64>());
                let length = if left == 0 { between(rng, 1.0, level) } else { usual };
                allowed += 20.0 + 0.005 * length - program.step(round / 2, length, call);
                assert!(allowed > 0.0, "seed {seed}, round {round}");
            }
        }
    }
}

#[test]
fn a_target_trades_lateness_for_sleep() {
    let [tight, loose] = [3, 200].map(|micros| {
        let target_latency = Some(Duration::from_micros(micros));
        let mut program = Program::new(Settings { target_latency, ..Settings::default() });
        let rng = &mut Rng::seed_from_u64(1);
        let late =
            Vec::from_iter((0..1500).map(|_| program.step(1, rng.random_range(1e3..3e3), STREAM)));
        (mean(late[500..].iter().copied()), program.awake())
    });
    assert!(tight.0 < 5.0 && loose.0 < 200.0 && loose.1 < tight.1 / 2.0, "{tight:?} {loose:?}");
}

#[test]
fn a_first_wait_spins_only_where_the_host_wakes_too_late_for_its_target() {
    let tight = Settings {
        target_latency: Some(Duration::from_micros(50)),
        target_percentile: Some(99.0),
        ..Settings::default()
    };
    for (settings, late, spins) in
        [(Settings::default(), 40.0, false), (tight.clone(), 5.0, false), (tight, 40.0, true)]
    {
        let mut program = Program { nap: (late, late), ..Program::new(settings) };
        program.step(1, 50e3, STREAM);
        assert_eq!(program.asleep < 1e3, spins, "{late} {}", program.asleep);
        let (late, asleep) = steady(&mut program, 50e3, STREAM);
        assert!(late < 50.0 && asleep > 0.9, "{late} {asleep}");
    }
}

#[test]
fn where_other_threads_hold_up_every_nap_a_wait_takes_long_sleeps() {
    for length in [10e3, 50e3] {
        for call in [STREAM, None] {
            let mut program = Program { nap: (4e3, 20.0), ..Program::default() };
            for round in 0..50 {
                let awake = program.awake();
                program.step(1, length, call);
                let awake = program.awake() - awake;
                assert!(awake < length / 2.0, "{length} {call:?}, round {round}: {awake}");
            }
        }
    }
}

#[test]
fn no_sleep_is_longer_than_the_setting() {
    let max_latency = Some(Duration::from_micros(300));
    let mut program = Program::new(Settings { max_latency, ..Settings::default() });
    steady(&mut program, 50e3, STREAM);
    assert!((100.0..=300.0).contains(&program.longest_sleep), "{}", program.longest_sleep);
}

#[test]
fn a_new_thread_starts_with_what_others_have_learned() {
    let mut program = Program::default();
    let late = Vec::from_iter((0..100).map(|_| {
        program.thread = Thread::new();
        program.step(1, 2e3, STREAM)
    }));
    assert!(mean(late[50..].iter().copied()) < 5.0, "{late:?}");
}

#[test]
fn a_full_queue_is_slept_on_and_never_runs_dry() {
    for (entries, length) in [(1021, 100.0), (68, 30.0)] {
        let (mut program, launches) = (Program::default(), 20_000);
        for launch in 0..launches {
            let room_at = f64::from(launch + 1 - entries) * length;
            program.call(Call::launch(1, [1; 3]), |program| program.spin(Look::Yield, room_at));
            program.pass(3.0);
            assert!(program.now() < f64::from(launch + 1) * length, "{entries}: {launch}");
        }
        let in_launches = 3.0 * f64::from(launches);
        assert!(program.awake() - in_launches < 0.05 * program.now(), "{}", program.awake());
    }
}
