//! Durations as the engine has them: microseconds in `f64`.

use std::time::Duration;

pub(crate) fn micros(duration: Duration) -> f64 {
    duration.as_secs() as f64 * 1e6 + f64::from(duration.subsec_nanos()) * 1e-3
}

/// The inverse of [`micros`], saturating at zero and at some centuries.
pub(crate) fn duration(micros: f64) -> Duration {
    Duration::from_nanos((micros * 1e3) as u64)
}
