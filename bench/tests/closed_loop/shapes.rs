//! Workloads that have hurt other predictive waiters. Every wait counts, the first included.

use gpunap::WaitOptions;
use gpunap_bench::shapes;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Spin,
    Block,
    Plain,
    /// With the launch marked, which gives exact device times.
    Marked,
}

/// What the caller does besides launching and waiting.
#[derive(Clone, Copy, Default)]
struct Caller {
    /// Up to this much work between launch and wait.
    overlap: Duration,
    /// This much extra work after any sleep over 1 ms.
    chill: Duration,
    /// For how long the chill comes back after later waits too, however they are made.
    lingers: Duration,
    max_latency: Option<Duration>,
    /// Another stream's run time, from which the waiter has learned what such sleeps cost on this host.
    has_met: Option<Duration>,
}

/// Each iteration's wall time and CPU.
fn run(work: &Workload, way: Way, caller: Caller, seed: u64) -> Vec<(f64, f64)> {
    let (sim, mut rng) = (Sim::new(seed), Xoshiro256PlusPlus::seed_from_u64(seed));
    let stream = sim.stream();
    let mut waiter =
        sim.waiter().max_latency(caller.max_latency.unwrap_or(100 * MS)).build().unwrap();
    caller.has_met.inspect(|&run_time| train(&mut waiter, &sim.stream(), run_time, 100));
    let mut warm_at = Duration::ZERO;
    let iteration = |(_, run_time)| {
        let (start, cpu) = (sim.now(), sim.cpu_time());
        stream.launch(run_time);
        let mark = (way == Way::Marked).then(|| waiter.mark());
        let own_work = caller.overlap.mul_f64(rng.random());
        sim.work(own_work);
        match (way, mark) {
            (Way::Spin, _) => stream.synchronize(),
            (Way::Block, _) => stream.block(),
            (_, None) => waiter.wait(&stream),
            (_, Some(mark)) => waiter.wait_with(&stream, WaitOptions::new().launched(mark)),
        }
        .unwrap();
        if gpunap_sim::internals::longest_sleep(&sim) > MS {
            warm_at = sim.now() + caller.lingers;
        }
        if sim.now() <= warm_at {
            sim.work(caller.chill);
        }
        (micros(sim.now() - start), micros(sim.cpu_time() - cpu - own_work))
    };
    work.kernels().map(iteration).collect()
}

/// Each iteration's latency and CPU.
fn against_spinning(work: &Workload, way: Way, caller: Caller, seed: u64) -> Vec<(f64, f64)> {
    let pairs = run(work, way, caller, seed).into_iter().zip(run(work, Way::Spin, caller, seed));
    pairs.map(|((wall, cpu), (spun, _))| (wall - spun, cpu)).collect()
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

fn cost(work: &Workload, way: Way, caller: Caller, seed: u64) -> f64 {
    mean(against_spinning(work, way, caller, seed).iter().map(|(late, cpu)| cpu + 3.0 * late))
}

/// Checks a case with and without marks, on several seeds.
fn each_way(check: impl Fn(Way, u64)) {
    for seed in 1..=4 {
        check(Way::Plain, seed);
        check(Way::Marked, seed);
    }
}

#[test]
fn no_shape_costs_more_than_blocking() {
    each_way(|way, seed| {
        for shape in shapes::all(seed) {
            let [own, block] =
                [way, Way::Block].map(|way| cost(&shape, way, Caller::default(), seed));
            // Through stalls, which are nearly all of that shape's time, nothing beats blocking.
            let allowed = if shape.name() == "stalls" { 1.1 } else { 1.0 };
            assert!(own <= allowed * block, "{} {way:?} {seed}: {own} {block}", shape.name());
        }
    });
}

#[test]
fn after_a_tenfold_change_one_wait_is_late_and_five_later_all_is_normal() {
    each_way(|way, seed| {
        for (from, to) in [(10e3, 1e3), (1e3, 10e3), (1e3, 100.0), (100.0, 1e3), (50e3, 5e3)] {
            let work = shapes::level_change(from, to, seed);
            let caller = Caller { has_met: Some(US.mul_f64(to)), ..Caller::default() };
            let waits = against_spinning(&work, way, caller, seed);
            let late = |range: std::ops::Range<usize>| waits[range].iter().map(|wait| wait.0);
            let (soon, settled) = (mean(late(205..225)), mean(late(300..400)));
            let case = format!("{from} to {to} {way:?} {seed}: {:.0?}", &waits[200..225]);
            assert!(late(201..400).all(|late| late < 700.0), "{case}");
            // Up to 30 µs is normal after a long sleep, and twenty waits are a noisy sample.
            assert!(soon < settled.max(30.0) + 10.0, "{case}");
        }
    });
}

#[test]
fn max_latency_bounds_the_one_late_wait() {
    each_way(|way, seed| {
        let work = shapes::level_change(50e3, 5e3, seed);
        let worst = |max_latency| {
            let waits =
                against_spinning(&work, way, Caller { max_latency, ..Caller::default() }, seed);
            waits.iter().map(|wait| wait.0).fold(0.0, f64::max)
        };
        assert!(worst(None) > 8e3 && worst(Some(4 * MS)) <= 4e3);
    });
}

#[test]
fn stalls_are_slept_through_and_the_step_after_one_is_not_overslept() {
    each_way(|way, seed| {
        let work = shapes::stalls(seed);
        let waits = against_spinning(&work, way, Caller::default(), seed);
        let stalls = || work.kernels().enumerate().filter(|(_, kernel)| kernel.1 > MS);
        assert!(stalls().all(|(at, kernel)| waits[at].1 < micros(kernel.1) / 15.0));
        // The cold launch after a stall, some 47 µs, is part of the step after it.
        let after = || stalls().filter_map(|(at, _)| waits.get(at + 1)).map(|wait| wait.0);
        assert!(mean(after()) < 55.0 && after().all(|late| late < 150.0), "{way:?} {seed}");
    });
}

#[test]
fn host_work_between_launch_and_wait_does_no_harm_and_a_mark_undoes_it() {
    each_way(|way, seed| {
        for (run_time, overlap) in [(3 * MS, 2 * MS), (MS, 2 * MS), (10 * MS, 9 * MS)] {
            let (work, caller) = (steady(run_time, 600), Caller { overlap, ..Caller::default() });
            let own = cost(&work, way, caller, seed);
            assert!(own < cost(&work, Way::Block, caller, seed), "{run_time:?} {way:?} {seed}");
            if way == Way::Marked {
                assert!(
                    own < 1.1 * cost(&work, way, Caller::default(), seed),
                    "{run_time:?} {seed}"
                );
            }
        }
    });
}

#[test]
fn a_caller_that_wakes_cold_keeps_99_percent_of_its_speed() {
    each_way(|way, seed| {
        for (run_time, lingers) in [(3, 0), (10, 0), (3, 20), (10, 20)] {
            let (run_time, lingers) = (run_time * MS, lingers * MS);
            let (work, caller) =
                (steady(run_time, 500), Caller { chill: 400 * US, lingers, ..Caller::default() });
            let wall = |way| mean(run(&work, way, caller, seed).iter().map(|wait| wait.0));
            let speed = wall(Way::Spin) / wall(way);
            assert!(speed >= 0.99, "{run_time:?} {lingers:?} {way:?} {seed}: {speed}");
            assert!(cost(&work, way, caller, seed) < cost(&work, Way::Block, caller, seed));
        }
    });
}
