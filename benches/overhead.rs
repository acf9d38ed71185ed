//! The controller's own work for each wait. Sleeps and polls take no real time here.

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use gpunap::{Clock, ManualClock, Set, WaitOptions, Waiter, from_fn};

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

fn set(criterion: &mut Criterion) {
    for size in [10, 100, 1000] {
        let clock = ManualClock::new();
        let mut set =
            Set::new(Waiter::builder().clock(clock.clone()).build().expect("default settings"));
        // The kernels grow with the set, so that the thread is equally busy.
        let launch = |set: &mut Set<'_, u64>, member: u64| {
            let (clock, end) =
                (clock.clone(), clock.now() + Duration::from_micros(100 * size + 200 * member));
            set.insert_as(from_fn(move || clock.now() >= end), member, member);
        };
        (0..size).for_each(|member| launch(&mut set, member));
        criterion.bench_function(&format!("a completion in a set of {size}"), |bencher| {
            bencher.iter(|| {
                let finished = set.wait_any().expect("no timeout").expect("a member");
                launch(&mut set, finished.owner);
            });
        });
    }
}

criterion_group!(benches, already_done, sleeping, set);
criterion_main!(benches);
