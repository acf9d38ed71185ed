//! Memory stays flat over many waits and keys. `GPUNAP_SOAK` sets the number of waits, of which one in
//! eight has a new key. It has no harness, since another thread's allocations would be counted.

use std::alloc::System;
use std::time::Duration;

use gpunap::WaitOptions;
use gpunap_sim::Sim;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const STAGES: u64 = 10;

/// The keys' names get longer, and their hash table doubles once as removals leave marks in it.
const ALLOWED_GROWTH: usize = 16 << 10;

fn main() {
    let waits = gpunap_standin::soak_length(300_000);
    let (sim, rng) = (Sim::new(1), &mut Xoshiro256PlusPlus::seed_from_u64(1));
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    let (mut run_time, mut held) = (Duration::ZERO, Vec::with_capacity(STAGES as usize));
    println!("waits, keys, virtual time, bytes held");
    for wait in 0..waits {
        if wait % 50 == 0 {
            run_time = Duration::from_secs_f64(1e-5 * 1e3_f64.powf(rng.random()));
        }
        stream.launch(run_time);
        let end = sim.now() + run_time;
        waiter.wait_with(&stream, WaitOptions::new().key(wait / 8)).unwrap();
        assert!((end..end + Duration::from_millis(20)).contains(&sim.now()), "wait {wait}");

        if (wait + 1) % (waits / STAGES) == 0 {
            let bytes = ALLOCATOR.stats().bytes_allocated - ALLOCATOR.stats().bytes_deallocated;
            println!("{}, {}, {:.0?}, {bytes}", wait + 1, wait / 8 + 1, sim.now());
            held.push(bytes);
        }
    }
    // The table of keys is full by halfway.
    let held = &held[STAGES as usize / 2..];
    assert!(held.iter().all(|&bytes| bytes <= held[0] + ALLOWED_GROWTH), "{held:?}");
    assert_eq!(waiter.stats().total().waits(), waits);
}
