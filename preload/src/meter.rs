//! The system's clock, with a count of the time that the thread has slept, and a bell to end a sleep.

use std::cell::Cell;
use std::time::{Duration, Instant};

use gpunap::internals::Bell;
use gpunap::{Canceller, Clock, SystemClock};
use gpunap_protocol::Nap;

thread_local! {
    static SLEPT: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    static BELL: Cell<Option<&'static Bell>> = const { Cell::new(None) };
}

/// The time that this thread has slept, and the CPU time that it has used.
pub fn read() -> (Duration, Duration) {
    (SLEPT.get(), SystemClock::new().cpu_time().unwrap_or_default())
}

/// What a wait that began `at` some time has taken since a reading.
pub fn since(before: (Duration, Duration), at: Instant) -> Nap {
    let (slept, cpu) = read();
    Nap { waited: at.elapsed(), slept: slept - before.0, cpu: cpu.saturating_sub(before.1) }
}

/// Counts the time of something that gives up the CPU.
pub fn asleep<T>(sleep: impl FnOnce() -> T) -> T {
    let from = Instant::now();
    let result = sleep();
    SLEPT.set(SLEPT.get() + from.elapsed());
    result
}

/// Sets what can end this thread's sleeps. The waiter does not know of it, and so may still block.
pub fn set_bell(bell: Option<&'static Bell>) {
    BELL.set(bell);
}

#[derive(Default)]
pub struct MeteredClock(SystemClock);

impl Clock for MeteredClock {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep(&mut self, length: Duration, _: Option<&Canceller>) {
        asleep(|| self.0.sleep(length, BELL.get().map(|bell| &bell.canceller)));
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
