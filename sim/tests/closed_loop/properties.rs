//! What must hold whatever the work, the host and the settings.

use gpunap::{Error, WaitOptions};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;

/// Spread evenly in the logarithm, from 0.1 µs up.
fn time(rng: &mut Xoshiro256PlusPlus, most: Duration) -> Duration {
    Duration::from_secs_f64(1e-7 * (most.as_secs_f64() / 1e-7).powf(rng.random()))
}

#[test]
fn success_comes_only_after_the_work_and_no_sleep_or_wait_exceeds_its_limit() {
    let hosts = [Host::cloud(), Host::cloud().noisy(), Host::desktop(), Host::coarse_timer(MS)];
    for seed in 0..200 {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let sim = Sim::with_host(hosts[seed as usize % hosts.len()].clone(), seed);
        let (stream, (clock, sleeps)) = (sim.stream(), recorder(&sim));
        let max_latency = 10 * US + time(rng, 1000 * MS);
        let mut builder = Waiter::builder().clock(clock).max_latency(max_latency);
        builder = builder.sleep_fraction(rng.random_range(0.001..=1.0)).warm_up(rng.random());
        if rng.random() {
            builder = builder.target_latency(US + time(rng, 10 * MS));
        }
        let mut waiter = builder.build().unwrap();

        let mut run_time = MS;
        for _ in 0..100 {
            if rng.random_bool(0.2) {
                run_time = time(rng, 20 * MS);
            }
            stream.launch(run_time);
            let (launched, mut options) =
                (sim.now(), WaitOptions::new().key(rng.random_range(0..3)));
            if rng.random_bool(0.3) {
                options = options.launched(waiter.mark());
                sim.work(time(rng, 10 * MS));
            }
            if rng.random_bool(0.1) {
                options = options.expected(time(rng, 1000 * MS));
            }
            let (timeout, start) = (time(rng, 100 * MS), sim.now());
            let timed = rng.random_bool(0.3);
            match waiter.wait_with(&stream, if timed { options.timeout(timeout) } else { options })
            {
                Ok(()) => {}
                Err(Error::TimedOut { .. }) if timed => {
                    let late = (sim.now() - start + US / 100).checked_sub(timeout);
                    assert!(late.is_some_and(|late| late < 10 * MS), "seed {seed}");
                    waiter.wait_with(&stream, options).unwrap();
                }
                Err(error) => panic!("seed {seed}: {error}"),
            }
            let late = (sim.now() - launched).checked_sub(run_time);
            assert!(late.is_some_and(|late| late < max_latency + 15 * MS), "seed {seed}");
        }
        assert!(sleeps.lock().unwrap().iter().all(|sleep| sleep.0 <= max_latency), "seed {seed}");
        assert_eq!(waiter.stats().total().waits(), 100, "seed {seed}");
    }
}
