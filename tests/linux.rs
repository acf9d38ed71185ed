//! Signals and timer slack, on the real clock.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use gpunap::{Canceller, Error, WaitOptions, Waiter, from_fn};

const MS: Duration = Duration::from_millis(1);

/// Runs `body` while another thread keeps sending this one a signal.
fn under_signals(signal: i32, handler: extern "C" fn(i32), body: impl FnOnce()) {
    // SAFETY: the handlers are async-signal-safe, and each test has a signal of its own.
    let thread = unsafe {
        libc::signal(signal, handler as libc::sighandler_t);
        libc::pthread_self()
    };
    let stop = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.load(SeqCst) {
                std::thread::sleep(MS / 2);
                // SAFETY: the scope keeps the target thread alive.
                unsafe { libc::pthread_kill(thread, signal) };
            }
        });
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
        stop.store(true, SeqCst);
        result.unwrap();
    });
}

#[test]
fn signals_shorten_neither_a_wait_nor_a_timeout() {
    static SIGNALS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn count(_: i32) {
        SIGNALS.fetch_add(1, SeqCst);
    }
    under_signals(libc::SIGUSR1, count, || {
        let mut waiter = Waiter::new();
        let long = WaitOptions::new();
        waiter.wait_with(from_fn(|| SIGNALS.load(SeqCst) >= 50), long).unwrap();
        assert!(SIGNALS.load(SeqCst) >= 50);

        let start = std::time::Instant::now();
        waiter.wait_with(from_fn(|| false), long.timeout(30 * MS)).unwrap_err();
        assert!(start.elapsed() >= 30 * MS);
    });
}

#[test]
fn a_signal_handler_can_cancel() {
    static CANCELLER: OnceLock<Canceller> = OnceLock::new();
    extern "C" fn cancel(_: i32) {
        CANCELLER.get().inspect(|canceller| canceller.cancel());
    }
    let mut waiter = Waiter::new();
    CANCELLER.set(waiter.canceller()).unwrap();
    under_signals(libc::SIGUSR2, cancel, || {
        assert!(matches!(waiter.wait(from_fn(|| false)), Err(Error::Cancelled)));
    });
}

#[test]
fn the_timer_slack_is_lowered_for_sleeps_and_put_back_even_after_a_panic() {
    // SAFETY: these two operations take no pointers, and affect only this thread.
    let prctl = |operation, value: libc::c_ulong| unsafe { libc::prctl(operation, value) };
    let slack = || prctl(libc::PR_GET_TIMERSLACK, 0);
    prctl(libc::PR_SET_TIMERSLACK, 123_456);
    let long = WaitOptions::new().timeout(10_000 * MS);

    Waiter::new().wait_with(from_fn(|| slack() == 1), long).unwrap();
    assert_eq!(slack(), 123_456);

    let panics_once_asleep = || slack() == 1 && std::panic::resume_unwind(Box::new(()));
    let wait = || Waiter::new().wait_with(from_fn(panics_once_asleep), long);
    assert!(std::panic::catch_unwind(wait).is_err());
    assert_eq!(slack(), 123_456);
}
