//! The ways in which a program can use gpunap.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A way of using gpunap. Spinning and blocking are run in the same form. A thread that must stay
/// free for other things cannot block, so there the rival is woken by a host function.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    /// One launch at a time
    #[default]
    Waiter,
    /// Two launches in flight, against a ring of events
    Pipeline,
    /// Four streams, each with a quarter of the workload, against a host function and a thread for each
    Set,
    /// One launch at a time, awaited, against a host function that wakes the task
    Future,
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Waiter => "waiter",
            Self::Pipeline => "pipeline",
            Self::Set => "set",
            Self::Future => "future",
        })
    }
}
