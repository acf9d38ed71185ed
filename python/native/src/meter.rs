//! What a wait has cost and gained.

use std::cell::Cell;
use std::time::Duration;

use gpunap::internals::{Totals, totals};
use gpunap::{Canceller, Clock, SystemClock, Waiter};
use gpunap_report::Cost;

thread_local! {
    /// Since the thread's meter was started.
    static ASLEEP: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// The system's clock, with its sleeps added up.
#[derive(Default)]
pub struct MeteredClock(SystemClock);

impl Clock for MeteredClock {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        let from = self.0.now();
        self.0.sleep(length, canceller);
        ASLEEP.set(ASLEEP.get() + (self.0.now() - from));
    }

    fn spin(&mut self, remaining: Duration) {
        self.0.spin(remaining);
    }

    fn end_wait(&mut self) {
        self.0.end_wait();
    }

    fn cpu_time(&self) -> Option<Duration> {
        self.0.cpu_time()
    }

    fn tick(&self) -> Duration {
        self.0.tick()
    }
}

pub struct Meter(Totals);

impl Meter {
    pub fn start(waiter: &Waiter) -> Self {
        ASLEEP.take();
        Self(totals(waiter))
    }

    /// The cost of a wait that took so long.
    pub fn cost(&self, waiter: &Waiter, waited: Duration) -> Cost {
        let Totals { latency, latency_bound, sleep_cpu } = totals(waiter).since(self.0);
        let off_core = (ASLEEP.take().as_secs_f64() - sleep_cpu / 1e6).max(0.0);
        Cost::sleeping(waited.as_secs_f64(), off_core, latency / 1e6, latency_bound / 1e6)
    }
}
