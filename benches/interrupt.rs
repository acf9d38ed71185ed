//! How soon a timeout or a cancel ends a wait, on the real clock.

use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use gpunap::{WaitOptions, Waiter, from_fn};

const DELAY: Duration = Duration::from_millis(20);

/// Each returns the moment at which the wait should have ended.
fn timeout(waiter: &mut Waiter) -> Instant {
    let due = Instant::now() + DELAY;
    assert!(waiter.wait_with(from_fn(|| false), WaitOptions::new().timeout(DELAY)).is_err());
    due
}

fn cancel(waiter: &mut Waiter) -> Instant {
    let canceller = waiter.canceller();
    let other = std::thread::spawn(move || {
        std::thread::sleep(DELAY);
        let due = Instant::now();
        canceller.cancel();
        due
    });
    assert!(waiter.wait(from_fn(|| false)).is_err());
    other.join().expect("the thread cannot panic")
}

fn lateness(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("lateness");
    // Criterion counts only the lateness towards these times, and not the delay before it.
    group.sampling_mode(SamplingMode::Flat).sample_size(50);
    group.warm_up_time(Duration::from_millis(1)).measurement_time(Duration::from_millis(10));
    for (name, interrupt) in
        [("timeout", timeout as fn(&mut Waiter) -> Instant), ("cancel", cancel)]
    {
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|count| {
                (0..count).map(|_| interrupt(&mut Waiter::new()).elapsed()).sum()
            });
        });
    }
}

criterion_group!(benches, lateness);
criterion_main!(benches);
