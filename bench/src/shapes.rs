//! Seeded workloads in the shapes that have hurt other predictive waiters.

use gpunap_sim::internals::duration;
use gpunap_trace::Workload;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

type Rng = Xoshiro256PlusPlus;

/// Run times in microseconds by the wait's number, each with 0.2% of jitter.
fn shape(
    name: &str,
    waits: usize,
    seed: u64,
    mut time: impl FnMut(usize, &mut Rng) -> f64,
) -> Workload {
    let mut rng = Rng::seed_from_u64(seed);
    let jittered = |wait| duration(time(wait, &mut rng) * rng.random_range(0.998..1.002));
    Workload::new(name, (0..waits).map(jittered))
}

/// A kernel whose run time, in microseconds, changes after 200 of its 400 waits.
pub fn level_change(from: f64, to: f64, seed: u64) -> Workload {
    let name = if to < from { "becomes-shorter" } else { "becomes-longer" };
    shape(name, 400, seed, |wait, _| if wait < 200 { from } else { to })
}

/// Steps of 70 µs, with a stall of 30 to 120 ms every four to seven steps.
pub fn stalls(seed: u64) -> Workload {
    let mut next_stall = 5;
    shape("stalls", 2000, seed, |wait, rng| {
        if wait < next_stall {
            return 70.0;
        }
        next_stall += rng.random_range(4..=7_u32) as usize;
        rng.random_range(30e3..120e3)
    })
}

/// Every shape, each under a single key.
pub fn all(seed: u64) -> Vec<Workload> {
    let cycle = [5e3, 1.0, 300.0, 2.0, 2.0, 20e3, 60.0];
    vec![
        level_change(10e3, 1e3, seed),
        level_change(1e3, 10e3, seed),
        stalls(seed),
        shape("rare-long-step", 2000, seed, |_, rng| match rng.random_bool(0.01) {
            true => rng.random_range(50e3..400e3),
            false => 2e3,
        }),
        shape("slow-warm-up", 500, seed, |wait, _| if wait < 10 { 40e3 } else { 2e3 }),
        shape("early-exit", 2000, seed, |_, rng| match rng.random_bool(0.1) {
            true => rng.random_range(0.0..10e3),
            false => 10e3,
        }),
        shape("cycle", 2100, seed, |wait, _| cycle[wait % cycle.len()]),
        shape("log-uniform", 2000, seed, |_, rng| 200.0 * 250_f64.powf(rng.random())),
    ]
}
