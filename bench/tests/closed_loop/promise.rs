//! The promise, against sequences of run times that are meant to break it.

use gpunap::{Set, WaitOptions, from_fn};
use gpunap_bench::Strategy::{Block, Gpunap};
use gpunap_sim::internals::wait_for_alarm;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

use super::future::drive;
use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Spin,
    Block,
    /// The only way to block that leaves a thread free for a timeout or other tasks.
    HostFunction,
    Waiter,
    Timeout,
    Future,
    SetOfOne,
    /// Work that can only be polled.
    Closure,
}

const WAYS: [Way; 5] = [Way::Waiter, Way::Timeout, Way::Future, Way::SetOfOne, Way::Closure];

fn hosts() -> [Host; 5] {
    let [short, long] = [MS, 15_600 * US].map(Host::coarse_timer);
    [Host::cloud(), Host::cloud().noisy(), Host::desktop(), short, long]
}

/// The time of each iteration, less its kernel's.
fn overheads(host: &Host, way: Way, work: &[(u64, Duration)], seed: u64) -> Vec<f64> {
    let sim = Sim::with_host(host.clone(), seed);
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    let mut set = Set::new(sim.waiter().build().unwrap());
    let iteration = |&(key, run_time): &(u64, Duration)| {
        let (start, options) = (sim.now(), WaitOptions::new().key(key));
        stream.launch(run_time);
        match way {
            Way::Spin => stream.synchronize(),
            Way::Block => stream.block(),
            Way::HostFunction => wait_for_alarm(&stream),
            Way::Waiter => waiter.wait_with(&stream, options),
            Way::Timeout => waiter.wait_with(&stream, options.timeout(3_600_000 * MS)),
            Way::Future => drive(waiter.wait_async_with(&stream, options)),
            Way::Closure => waiter.wait_with(from_fn(|| stream.query().unwrap()), options),
            Way::SetOfOne => {
                set.insert_as(stream.record(), (), key);
                set.wait_any().unwrap().unwrap().result
            }
        }
        .unwrap();
        micros(sim.now() - start) - micros(run_time)
    };
    work.iter().map(iteration).collect()
}

/// Spread evenly in the logarithm.
fn between(rng: &mut Rng, least: Duration, most: Duration) -> Duration {
    least.mul_f64(most.div_duration_f64(least).powf(rng.random()))
}

/// Runs that win a key's trust, each followed by a drop. Keys are often new, so that most drops are too.
fn hostile(rng: &mut Rng) -> Vec<(u64, Duration)> {
    let (mut work, mut key) = (Vec::new(), 0);
    while work.len() < 600 {
        key += u64::from(rng.random_bool(0.6));
        let (level, waits) = (between(rng, 100 * US, 200 * MS), rng.random_range(1..40));
        let (drift, jitter) = (rng.random_range(0.9..1.05_f64), rng.random::<f64>().powi(4));
        let is_steady = rng.random_bool(0.6);
        for wait in 0..waits {
            let change = drift.powi(wait) * (1.0 - jitter * rng.random::<f64>());
            work.push((key, if is_steady { level } else { level.mul_f64(change) }));
        }
        work.push((key, between(rng, US, level)));
    }
    work
}

#[test]
fn at_no_point_has_more_time_been_lost_than_by_blocking_plus_5_ms() {
    for (seed, host) in (0..60).zip(hosts().iter().cycle()) {
        let work = hostile(&mut Rng::seed_from_u64(seed));
        for way in WAYS {
            let rival = match way {
                Way::Timeout | Way::Future => Way::HostFunction,
                _ => Way::Block,
            };
            let [own, rival] = [way, rival].map(|way| overheads(host, way, &work, seed));
            let mut behind = 0.0;
            for (wait, &(_, run_time)) in work.iter().enumerate() {
                let polled = if way == Way::Closure { 0.01 * micros(run_time) } else { 0.0 };
                behind += own[wait] - rival[wait].max(10.0 + polled);
                assert!(behind <= 5e3, "seed {seed}, {way:?}, wait {wait}: {behind} µs");
            }
        }
    }
}

#[test]
fn a_run_time_that_a_key_has_shown_before_is_at_most_2_ms_late() {
    for (seed, host) in (0..25).zip(hosts().iter().cycle()) {
        let rng = &mut Rng::seed_from_u64(seed);
        let levels =
            Vec::from_iter((0..rng.random_range(2..14)).map(|_| between(rng, 20 * US, 90 * MS)));
        let (mut work, mut is_first) = (Vec::new(), Vec::new());
        let mut is_shown = vec![false; levels.len()];
        for _ in 0..20 {
            let level = rng.random_range(0..levels.len());
            for _ in 0..rng.random_range(1..80) {
                work.push((0, levels[level].mul_f64(rng.random_range(0.998..1.002))));
                is_first.push(!std::mem::replace(&mut is_shown[level], true));
            }
        }
        for way in WAYS {
            for (wait, late) in overheads(host, way, &work, seed).into_iter().enumerate() {
                assert!(
                    is_first[wait] || late <= 2e3,
                    "seed {seed}, {way:?}, wait {wait}: {late} µs"
                );
            }
        }
    }
}

#[test]
fn on_a_crowded_core_it_does_not_learn_its_own_oversleep() {
    let phases = [(400, 100 * US), (32, 50 * MS), (200, 2 * MS)];
    let work = phases.map(|(waits, run_time)| vec![(0, run_time); waits]).concat();
    for way in WAYS {
        let late = overheads(&Host::crowded(), way, &work, 1)[432..].iter().sum::<f64>() / 200.0;
        assert!(late < 300.0, "{way:?}: {late} µs");
    }
}

#[test]
fn a_new_key_is_not_overslept_for_the_sake_of_another() {
    let work = [vec![(0, 90 * MS); 300], vec![(1, MS)]].concat();
    for way in WAYS {
        let [own, spin] = [way, Way::Spin].map(|way| overheads(&Host::cloud(), way, &work, 1)[300]);
        assert!(own - spin < 400.0, "{way:?}: {own} µs");
    }
}

#[test]
fn a_low_max_latency_on_long_kernels_takes_at_most_twice_blockings_cpu() {
    for host in hosts() {
        let sim = Sim::with_host(host.clone(), 1);
        let (stream, mut waiter) = (sim.stream(), sim.waiter().max_latency(MS).build().unwrap());
        train(&mut waiter, &stream, 50 * MS, 200);
        let [block] = bench(&host, &steady(50 * MS, 200), [Block]);
        assert!(
            micros(sim.cpu_time()) / 200.0 - SYNCHRONIZE <= 2.0 * block.cpu_us,
            "{}: {:?}",
            host.name(),
            sim.cpu_time() / 200
        );
        let start = sim.now();
        train(&mut waiter, &stream, 3 * MS, 1);
        assert!(sim.now() - start < 4 * MS + 200 * US, "{}", host.name());
    }
}

#[test]
fn a_set_of_one_stream_waits_as_a_waiter_does() {
    for host in hosts() {
        for run_time in [100 * US, 3 * MS, 20 * MS] {
            let sim = Sim::with_host(host.clone(), 1);
            let (stream, mut set) = (sim.stream(), Set::new(sim.waiter().build().unwrap()));
            let mut cpu = Duration::ZERO;
            for wait in 0..600 {
                cpu = if wait == 100 { sim.cpu_time() } else { cpu };
                stream.launch(run_time);
                set.insert(&stream, ());
                set.wait_any().unwrap().unwrap().result.unwrap();
            }
            let [waiter] = bench(&host, &steady(run_time, 600), [Gpunap]);
            let own = micros(sim.cpu_time() - cpu) / 500.0;
            assert!(own < 1.15 * waiter.cpu_us + 1.0, "{}: {own} {waiter:?}", host.name());
        }
    }
}
