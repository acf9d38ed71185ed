//! The wait as a future.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use gpunap::{Error, from_fn};
use gpunap_sim::bench::Strategy::Block;

use super::*;

/// Polls a future to its end.
fn drive(future: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return result;
        }
    }
}

#[test]
fn on_1_ms_kernels_it_has_a_third_of_blockings_latency_for_less_cpu() {
    let sim = Sim::new(1);
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    for _ in 0..1000 {
        stream.launch(MS);
        drive(waiter.wait_async(&stream)).unwrap();
    }
    let [block] = bench(&Host::cloud(), &steady(MS, 200), [Block]);
    let (overhead, cpu) = (micros(sim.now()) / 1000.0 - 1000.0, micros(sim.cpu_time()) / 1000.0);
    assert!(overhead < block.latency_us / 3.0 && cpu < block.cpu_us, "{overhead} {cpu}");
}

#[test]
fn a_spin_yields_after_every_poll_and_so_does_work_that_is_already_done() {
    let clock = gpunap::ManualClock::new();
    let mut waiter = Waiter::builder().clock(clock.clone()).build().unwrap();
    for run_time in [0, 3, 5, 5, 5, 300, 300, 300] {
        let (end, polls) = (clock.now() + run_time * US, Mutex::new(0_usize));
        let mut future = pin!(waiter.wait_async(from_fn(|| {
            *polls.lock().unwrap() += 1;
            clock.now() >= end
        })));
        let mut yields = 0;
        while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            yields += 1;
        }
        assert_eq!(yields, (*polls.lock().unwrap() - 1).max(1));
    }
}

#[test]
fn without_a_runtime_that_has_io_it_fails_and_does_not_panic() {
    let mut waiter = Waiter::new();
    let bare = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let error = bare.block_on(waiter.wait_async(from_fn(|| false))).unwrap_err();
    assert!(error.is_still_running() && error.to_string().contains("enable_all"), "{error}");

    assert!(matches!(drive(waiter.wait_async(from_fn(|| false))), Err(Error::Timer(_))));
}
