//! What gpunap's other crates need besides. It is not part of the stable interface.

use std::time::Duration;

#[cfg(feature = "cuda")]
pub use crate::cuda::{Driver, Handle};
pub use crate::history::{History, Work, blocks_of_copy};
pub use crate::stats::Totals;
#[cfg(feature = "cuda")]
pub use crate::waitable::driver;
pub use crate::watcher::{Sleep, Watcher};
use crate::{Builder, Waiter, sys, time};

/// `gpunap run` does not sleep in a wait of fewer microseconds. A nap in one saves next to no CPU.
pub const ALWAYS_BRIEF: f64 = 50.0;

/// The sums over all of a waiter's waits.
pub fn totals(waiter: &Waiter) -> Totals {
    waiter.runner.engine.totals()
}

/// A watcher with a builder's settings, which must be in range, on a timer with this tick.
pub fn watcher(builder: &Builder, tick: Duration) -> Watcher {
    Watcher::new(builder.settings(), time::micros(tick))
}

/// One precise sleep, which leaves the thread's settings as they were.
pub fn sleep(micros: f64) {
    let mut sleeper = sys::Sleeper::default();
    sleeper.sleep(time::duration(micros), None);
    sleeper.rest();
}

/// The calling thread's CPU time, in microseconds.
pub fn thread_cpu() -> Option<f64> {
    sys::thread_cpu_time().map(time::micros)
}
