//! Why a call of the package's has no result.

use gpunap::Error;

pub enum Failure {
    /// The time ran out or the wait was interrupted, and no work has ended.
    Running,
    Value(String),
    Other(String),
    /// The set has events in a context that was reset since, so the work needs another.
    Reset,
    /// The set has no work.
    Empty,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Setting { .. } => Self::Value(error.to_string()),
            _ if error.is_still_running() => Self::Running,
            _ => Self::Other(error.to_string()),
        }
    }
}
