//! The bounds on memory. It has no harness, since another thread's allocations would be counted.

use std::alloc::System;
use std::time::Duration;

use gpunap::{Clock, ManualClock, Set, WaitOptions, Waiter, from_fn};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn main() {
    let clock = ManualClock::new();
    let mut waiter = Waiter::builder().clock(clock.clone()).build().unwrap();
    let mut wait = |key: u64, micros: u64| {
        let end = clock.now() + Duration::from_micros(micros);
        let options = WaitOptions::new().key(key).launched(waiter.mark());
        waiter.wait_with(from_fn(|| clock.now() >= end), options).unwrap();
    };
    let held = |region: &Region<System>| {
        region.change().bytes_allocated as i64 - region.change().bytes_deallocated as i64
    };

    let whole = Region::new(ALLOCATOR);
    (0..256).for_each(|key| wait(key, 100));
    let per_key = held(&whole) / 256;
    println!("a key takes {per_key} bytes");
    assert!((1..=8 * 1024).contains(&per_key));

    let region = Region::new(ALLOCATOR);
    (0..3000).for_each(|index| wait(index % 3, index * index % 7 * index * 9));
    let change = region.change();
    assert_eq!(change.allocations + change.reallocations, 0, "known keys allocate");

    (1000..41_000).for_each(|key| wait(key, 100));
    let region = Region::new(ALLOCATOR);
    (50_000..70_000).for_each(|key| wait(key, 100));
    assert!(held(&region) < 64 * 1024, "the table of keys grows");
    assert!(held(&whole) < 48 << 20, "a waiter takes {} bytes", held(&whole));

    let region = Region::new(ALLOCATOR);
    let mut set = Set::new(Waiter::builder().clock(clock.clone()).build().unwrap());
    for _ in 0..10 {
        let (clock, end) = (&clock, clock.now() + Duration::from_millis(1));
        (0..5000).for_each(|key| set.insert_as(from_fn(move || clock.now() >= end), (), key));
        assert_eq!(set.wait_all().unwrap().len(), 5000);
    }
    assert!(held(&region) < 20 << 20, "an empty set keeps {} bytes", held(&region));
}
