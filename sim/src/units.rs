//! Microseconds, the simulator's unit.

use std::time::Duration;

/// A duration in the simulator's unit.
pub fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}

/// The inverse of [`micros`], to the nearest nanosecond. It saturates.
pub fn duration(micros: f64) -> Duration {
    Duration::from_nanos((micros * 1e3 + 0.5) as u64)
}
