//! One line of a trace.

use std::time::Duration;

/// One launch and its wait.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// Keys are numbered from zero in order of first appearance. After a file's first million keys, each
    /// further one has a hash of its name for a number.
    pub key: u32,
    /// The kernel's run time, in microseconds.
    pub micros: f64,
    /// The size of the work, in any unit, if that is known.
    pub work_size: Option<u64>,
}

impl Row {
    pub(crate) fn new(key: u32, run_time: Duration) -> Self {
        Self { key, micros: run_time.as_secs_f64() * 1e6, work_size: None }
    }

    /// The kernel's run time, to the nearest nanosecond.
    pub fn run_time(self) -> Duration {
        Duration::from_nanos((self.micros * 1e3 + 0.5) as u64)
    }
}
