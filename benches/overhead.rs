//! The controller's own work for each wait. Sleeps and polls take no real time here.

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use gpunap::{Clock, ManualClock, WaitOptions, Waiter, from_fn};

fn already_done(criterion: &mut Criterion) {
    let mut waiter = Waiter::new();
    criterion.bench_function("already done", |bencher| {
        bencher.iter(|| waiter.wait_with(from_fn(|| true), WaitOptions::new().key("kernel")));
    });
}

fn sleeping(criterion: &mut Criterion) {
    for (micros, spread) in [(100, 3), (1_000, 3), (10_000, 3), (300, 600)] {
        let clock = ManualClock::new();
        let mut waiter = Waiter::builder().clock(clock.clone()).build().expect("default settings");
        let mut wait = 0_u64;
        criterion.bench_function(
            &format!("sleeps through {micros} to {} µs", micros + spread),
            |bencher| {
                bencher.iter(|| {
                    wait += 1;
                    let jitter =
                        Duration::from_nanos(wait.wrapping_mul(2_654_435_761) % (1_000 * spread));
                    let end = clock.now() + Duration::from_micros(micros) + jitter;
                    waiter.wait(from_fn(|| clock.now() >= end))
                });
            },
        );
    }
}

criterion_group!(benches, already_done, sleeping);
criterion_main!(benches);
