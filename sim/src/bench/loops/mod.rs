//! The launch-and-wait loops that are measured.

mod deep;
mod single;
mod streams;

use std::ops::Add;

use gpunap::{Error, Pipeline, Waiter};
use hdrhistogram::Histogram;

use super::strategy::Waiting;
use super::{Plan, Rig, Strategy};
use crate::workload::Row;

/// A loop under one strategy, which keeps what it has learned from one run to the next.
pub(super) trait Loop<R> {
    /// Replays rows for at most `limit` microseconds, and leaves the device idle.
    fn run(
        &mut self,
        rig: &mut R,
        rows: &[Row],
        limit: f64,
        overheads: &mut Overheads,
    ) -> Result<Totals, Error>;

    fn waiter(&self) -> Option<&Waiter>;
}

pub(super) fn new<R: Rig>(
    strategy: Strategy,
    plan: &Plan,
    rig: &R,
) -> Result<Box<dyn Loop<R>>, Error> {
    let waiter = || strategy.waiter(plan.target_latency, rig);
    let waiting = |rig: &R| Waiting::new(strategy, plan.target_latency, rig);
    Ok(match (strategy, plan.streams, plan.depth) {
        (Strategy::Gpunap | Strategy::GpunapAt(_), 2.., _) => {
            Box::new(streams::OneSet::new(rig.streams(plan.streams, false)?, waiter()?))
        }
        (_, 2.., _) => Box::new(streams::Threads::new(rig.streams(plan.streams, true)?, waiting)?),
        (Strategy::Gpunap | Strategy::GpunapAt(_), _, 2..) => {
            let flight = Pipeline::new(waiter()?, std::iter::repeat_n((), plan.depth))?;
            Box::new(deep::Deep { flight, depth: plan.depth })
        }
        (Strategy::SpinDeep | Strategy::Block | Strategy::Poll100, _, 2..) => {
            Box::new(deep::Deep { flight: deep::Events::new(strategy), depth: plan.depth })
        }
        _ => Box::new(single::Single { waiting: waiting(rig)?, launches: plan.launches }),
    })
}

/// Sums over some iterations, in microseconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub iterations: f64,
    /// The time of the iterations, and that of their kernels.
    pub wall: f64,
    pub kernel: f64,
    pub cpu: f64,
    /// The time by the clock, which is less than `wall` where streams run side by side.
    pub elapsed: f64,
    /// The iterations that the streams would make in that time if none stopped before the others.
    pub throughput: f64,
}

impl Totals {
    /// Counts an iteration of a single stream.
    fn count(&mut self, row: Row, wall: f64, overheads: &mut Overheads) {
        overheads.0.saturating_record(((wall - row.micros) * 1e3) as u64);
        *self = *self
            + Self {
                iterations: 1.0,
                wall,
                kernel: row.micros,
                cpu: 0.0,
                elapsed: wall,
                throughput: 1.0,
            };
    }

    pub fn overhead(&self) -> f64 {
        (self.wall - self.kernel) / self.iterations
    }

    pub fn cpu(&self) -> f64 {
        self.cpu / self.iterations
    }
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            iterations: self.iterations + other.iterations,
            wall: self.wall + other.wall,
            kernel: self.kernel + other.kernel,
            cpu: self.cpu + other.cpu,
            elapsed: self.elapsed + other.elapsed,
            throughput: self.throughput + other.throughput,
        }
    }
}

/// Each iteration's time less its kernel's, in nanoseconds.
pub(super) struct Overheads(Histogram<u64>);

impl Default for Overheads {
    fn default() -> Self {
        Self(Histogram::new_with_max(3_600_000_000_000, 3).expect("valid constants"))
    }
}

impl Overheads {
    pub fn p99(&self) -> f64 {
        self.0.value_at_quantile(0.99) as f64 / 1e3
    }
}

/// Reads a rig's clock, and gives the microseconds since the last reading.
struct Laps(std::time::Duration);

impl Laps {
    fn lap(&mut self, rig: &impl Rig) -> f64 {
        let now = rig.now();
        crate::micros(now.saturating_sub(std::mem::replace(&mut self.0, now)))
    }
}
