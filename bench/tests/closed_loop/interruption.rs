//! Timeouts, cancels and hangs.

use gpunap::{Error, WaitOptions};

use super::*;

#[test]
fn a_timeout_or_a_cancel_ends_a_long_sleep_within_10_ms() {
    for host in [Host::cloud(), Host::coarse_timer(MS)] {
        let sim = Sim::with_host(host, 1);
        let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
        train(&mut waiter, &stream, 2000 * MS, 10);
        stream.launch(2000 * MS);
        let start = sim.now();
        let timed_out = waiter.wait_with(&stream, WaitOptions::new().timeout(130 * MS));
        assert!(matches!(timed_out, Err(Error::TimedOut { .. })));
        assert!((130 * MS..140 * MS).contains(&(sim.now() - start)));

        let start = sim.now();
        sim.cancel_after(230 * MS, waiter.canceller());
        assert!(matches!(waiter.wait(&stream), Err(Error::Cancelled)));
        assert!((229 * MS..240 * MS).contains(&(sim.now() - start)));
    }
}

#[test]
fn a_timeout_is_kept_on_a_timer_that_ticks_slower_than_that() {
    let sim = Sim::with_host(Host::coarse_timer(15_600 * US), 1);
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    stream.hang();
    waiter.wait_with(&stream, WaitOptions::new().timeout(1000 * MS)).unwrap_err();
    for millis in 1..60 {
        let start = sim.now();
        waiter.wait_with(&stream, WaitOptions::new().timeout(millis * MS)).unwrap_err();
        assert!(sim.now() - start < (millis + 10) * MS, "{:?} for {millis}", sim.now() - start);
    }
}

#[test]
fn a_wait_made_of_many_timeouts_is_learned_whole() {
    let sim = Sim::new(1);
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    for _ in 0..40 {
        stream.launch(10 * MS);
        while waiter.wait_with(&stream, WaitOptions::new().timeout(3 * MS)).is_err() {}
    }
    let stats = waiter.stats();
    assert_eq!(stats.total().waits(), 40);
    assert!(stats.total().run_time().mean().abs_diff(10 * MS) < 50 * US);
}

#[test]
fn a_wait_that_was_abandoned_long_ago_does_not_make_the_next_late() {
    for (timeout, pause) in [(MS, 60_000 * MS), (60_000 * MS, 1000 * MS)] {
        let sim = Sim::new(1);
        let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
        train(&mut waiter, &stream, 2 * MS, 40);
        stream.launch(timeout + MS);
        waiter.wait_with(&stream, WaitOptions::new().timeout(timeout)).unwrap_err();
        sim.work(pause);
        let start = sim.now();
        train(&mut waiter, &stream, 2 * MS, 1);
        assert!(sim.now() - start < 2 * MS + 100 * US);
    }
}

#[test]
fn a_simulated_hang_fails_with_the_seed_and_is_never_spun_through() {
    for cancellable in [false, true] {
        let sim = Sim::new(42);
        let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
        let _canceller = cancellable.then(|| waiter.canceller());
        train(&mut waiter, &stream, MS, 40);
        stream.hang();
        assert!(waiter.wait(&stream).unwrap_err().to_string().contains("seed 42"));
        assert!(sim.cpu_time() < sim.now() / 500);
    }
}
