//! What a loop counts.

use std::ops::Add;
use std::time::Duration;

use gpunap_sim::internals::micros;
use gpunap_trace::Row;
use hdrhistogram::Histogram;

use crate::rig::Rig;

/// Sums over some iterations, in microseconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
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
    pub fn count(&mut self, row: Row, wall: f64, overheads: &mut Overheads) {
        overheads.record(wall - row.micros);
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

/// Each iteration's time less its kernel's.
pub(crate) struct Overheads {
    nanos: Histogram<u64>,
    /// The greatest, exactly, in microseconds.
    max: f64,
}

impl Default for Overheads {
    fn default() -> Self {
        let nanos = Histogram::new_with_max(3_600_000_000_000, 3).expect("valid constants");
        Self { nanos, max: 0.0 }
    }
}

impl Overheads {
    fn record(&mut self, micros: f64) {
        self.nanos.saturating_record((micros * 1e3) as u64);
        self.max = self.max.max(micros);
    }

    /// Adds another's iterations to this one.
    pub fn absorb(&mut self, other: &Self) {
        self.nanos += &other.nanos;
        self.max = self.max.max(other.max);
    }

    pub fn p99(&self) -> f64 {
        self.nanos.value_at_quantile(0.99) as f64 / 1e3
    }

    pub fn max(&self) -> f64 {
        self.max
    }
}

/// Reads a rig's clock, and gives the microseconds since the last reading.
pub(crate) struct Laps(pub Duration);

impl Laps {
    pub fn lap(&mut self, rig: &impl Rig) -> f64 {
        let now = rig.now();
        micros(now.saturating_sub(std::mem::replace(&mut self.0, now)))
    }
}
