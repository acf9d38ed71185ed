//! What a wait that did not spin has cost and gained.
//!
//! Without gpunap the call would have kept its core until the work ended. So the saving is the time off the
//! core, less the wait's lateness, and less what the driver's own thread spends on ending a block. Only a
//! block reads the thread's CPU clock, since that system call would be latency.

use std::cell::Cell;
use std::time::{Duration, Instant};

use gpunap::internals::{Totals, totals};
use gpunap::{Clock, SystemClock, Waiter};
use gpunap_protocol::Cost;

/// A block that was not timed on the device is taken to be this many times as late as the CPU that it took on
/// this thread. About as much again is spent on the driver's, and the two add up to about the lateness.
const LATE_PER_CPU: f64 = 2.0;

/// No host's blocks were later than the first on average. The second is taken as the bound.
const LATEST_BLOCK: (f64, f64) = (600e-6, 1e-3);

/// A call that was off the core for less than this did not block.
const LEAST_BLOCK: f64 = 5e-6;

/// The real call after a wait with the engine adds at most this. The rest is a copy's own time.
const REAL_CALL: f64 = 20e-6;

/// In seconds, since the thread's meter was started.
#[derive(Clone, Copy, Default)]
struct Idle {
    slept: f64,
    blocked: f64,
    blocked_cpu: f64,
}

thread_local! {
    static IDLE: Cell<Idle> = const { Cell::new(Idle { slept: 0.0, blocked: 0.0, blocked_cpu: 0.0 }) };
}

/// Counts a timed sleep.
pub fn asleep(sleep: impl FnOnce()) {
    let from = Instant::now();
    sleep();
    IDLE.set(Idle { slept: IDLE.get().slept + from.elapsed().as_secs_f64(), ..IDLE.get() });
}

/// Counts a call that may block.
pub fn blocking<T>(call: impl FnOnce() -> T) -> T {
    let cpu = || SystemClock::new().cpu_time().unwrap_or_default().as_secs_f64();
    let (from, cpu_before) = (Instant::now(), cpu());
    let result = call();
    let (blocked_cpu, blocked) = (cpu() - cpu_before, from.elapsed().as_secs_f64());
    IDLE.set(Idle { blocked, blocked_cpu, ..IDLE.get() });
    result
}

pub struct Meter(Totals);

impl Meter {
    pub fn start(waiter: &Waiter) -> Self {
        IDLE.take();
        Self(totals(waiter))
    }

    /// The cost of a call that took so long, of which the `tail` came after the engine's wait.
    pub fn cost(&self, waiter: &Waiter, waited: Duration, tail: Duration) -> Cost {
        let (before, now) = (self.0, totals(waiter));
        let since = Totals {
            latency: now.latency - before.latency,
            latency_bound: now.latency_bound - before.latency_bound,
            sleep_cpu: now.sleep_cpu - before.sleep_cpu,
            timed_blocks: now.timed_blocks - before.timed_blocks,
        };
        cost(since, IDLE.take(), waited.as_secs_f64(), tail.as_secs_f64())
    }
}

fn cost(engine: Totals, idle: Idle, waited: f64, tail: f64) -> Cost {
    let in_block = Some(idle.blocked - idle.blocked_cpu).filter(|&time| time >= LEAST_BLOCK);
    let block_late = in_block
        .map_or(0.0, |time| (LATE_PER_CPU * idle.blocked_cpu).min(time).min(LATEST_BLOCK.0));
    let (late, latest) = match in_block {
        Some(_) if engine.timed_blocks == 0 => (block_late, idle.blocked.min(LATEST_BLOCK.1)),
        Some(_) => (0.0, 0.0),
        None => (tail.min(REAL_CALL), tail.min(REAL_CALL)),
    };
    let added = engine.latency / 1e6 + late;
    let off_core = (idle.slept - engine.sleep_cpu / 1e6).max(0.0) + in_block.unwrap_or(0.0);
    let cpu = waited - off_core + block_late / LATE_PER_CPU;
    let added_bound = engine.latency_bound / 1e6 + latest;
    Cost { waited, cpu, saved: waited - added - cpu, added, added_bound }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// CPU, saving, time added and its bound, in whole microseconds.
    fn micros(engine: Totals, [slept, blocked, blocked_cpu]: [f64; 3], waited: f64) -> [f64; 4] {
        let idle =
            Idle { slept: slept / 1e6, blocked: blocked / 1e6, blocked_cpu: blocked_cpu / 1e6 };
        let Cost { cpu, saved, added, added_bound, .. } = cost(engine, idle, waited / 1e6, 0.0);
        [cpu, saved, added, added_bound].map(|seconds| (seconds * 1e6).round())
    }

    #[test]
    fn an_oversleep_is_time_added_and_no_saving() {
        let engine =
            Totals { latency: 8000.0, latency_bound: 9000.0, sleep_cpu: 50.0, timed_blocks: 0 };
        assert_eq!(micros(engine, [9990.0, 0.0, 0.0], 10_000.0), [60.0, 1940.0, 8000.0, 9000.0]);
    }

    #[test]
    fn a_block_is_as_late_as_it_was_timed_or_else_as_its_cpu_suggests() {
        let timed =
            Totals { latency: 300.0, latency_bound: 310.0, timed_blocks: 1, ..Totals::default() };
        let idle = [0.0, 10_000.0, 100.0];
        assert_eq!(micros(timed, idle, 10_000.0), [200.0, 9500.0, 300.0, 310.0]);
        assert_eq!(micros(Totals::default(), idle, 10_000.0), [200.0, 9600.0, 200.0, 1000.0]);
    }

    #[test]
    fn a_call_that_works_under_the_blocking_flag_saves_nothing() {
        assert_eq!(
            micros(Totals::default(), [0.0, 5000.0, 4999.0], 5000.0),
            [5000.0, 0.0, 0.0, 0.0]
        );
    }
}
