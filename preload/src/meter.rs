//! The system's clock, with a count of the time that the thread has slept on it.

use std::cell::Cell;
use std::time::{Duration, Instant};

use gpunap::{Canceller, Clock, SystemClock};

thread_local! {
    static SLEPT: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// The time that this thread has slept, and the CPU time that it has used.
pub fn read() -> (Duration, Duration) {
    (SLEPT.get(), SystemClock::new().cpu_time().unwrap_or_default())
}

#[derive(Default)]
pub struct MeteredClock(SystemClock);

impl Clock for MeteredClock {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        let from = Instant::now();
        self.0.sleep(length, canceller);
        SLEPT.set(SLEPT.get() + from.elapsed());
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
