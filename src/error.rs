//! Every way in which building a waiter, or waiting, can fail.

use std::fmt;
use std::time::Duration;

/// Why a waiter could not be built, or why a wait ended without the work being done.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range.
    #[non_exhaustive]
    Setting {
        /// The builder method or argument that took the value.
        name: &'static str,
        /// The value that was given.
        value: String,
        /// The values that are allowed.
        range: &'static str,
    },
    /// The timeout passed. The work is still running, and can be waited for again.
    #[non_exhaustive]
    TimedOut {
        /// The timeout that was given.
        timeout: Duration,
    },
    /// The wait was cancelled. The work is still running, and can be waited for again.
    Cancelled,
    /// The stream is being captured into a graph. The capture is intact.
    Capturing,
    /// The CUDA driver reported an error, such as a fault in a kernel.
    #[non_exhaustive]
    Cuda {
        /// The driver's `CUresult`.
        code: u32,
        /// The driver's name for it, such as `CUDA_ERROR_ILLEGAL_ADDRESS`.
        name: String,
    },
    /// The CUDA driver's library could not be loaded, for the reason given.
    NoDriver(String),
    /// The CUDA driver sees no GPU.
    NoDevice,
    /// The closure given to [`try_from_fn`](crate::try_from_fn) failed with this error.
    Poll(Box<dyn std::error::Error + Send + Sync>),
    /// A future could not set its timer, for the reason given. The work is still running.
    Timer(std::io::Error),
}

impl Error {
    /// A driver error, for a [`Completion`](crate::Completion) of your own to return.
    pub fn cuda(code: u32, name: impl Into<String>) -> Self {
        Self::Cuda { code, name: name.into() }
    }

    /// Whether the wait was given up, as by a timeout or a cancel, while the work goes on.
    ///
    /// Memory that the work uses must then stay alive until a later wait succeeds.
    pub fn is_still_running(&self) -> bool {
        matches!(self, Self::TimedOut { .. } | Self::Cancelled | Self::Timer(_))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setting { name, value, range } => {
                write!(f, "{name} is {value}, but must be {range}")
            }
            Self::TimedOut { timeout } => {
                write!(f, "the wait timed out after {timeout:?}; the work is still running")
            }
            Self::Cancelled => f.write_str("the wait was cancelled; the work is still running"),
            Self::Capturing => f.write_str(
                "the stream is being captured into a graph; end the capture before waiting",
            ),
            Self::Cuda { code, name } => write!(f, "CUDA error {code} ({name})"),
            Self::NoDriver(reason) => write!(f, "no usable NVIDIA driver was found ({reason})"),
            Self::NoDevice => f.write_str("the NVIDIA driver sees no GPU"),
            Self::Poll(error) => write!(f, "polling the work failed: {error}"),
            Self::Timer(error) => {
                write!(f, "no timer could be set ({error}); the work is still running")
            }
        }
    }
}

/// The message includes that of a wrapped error, so the chain goes on with that one's source.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Poll(error) => error.source(),
            Self::Timer(error) => error.source(),
            _ => None,
        }
    }
}

/// Fails with [`Error::Setting`] unless a value is in range.
pub(crate) fn require(
    holds: bool,
    name: &'static str,
    value: impl fmt::Debug,
    range: &'static str,
) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Setting { name, value: format!("{value:?}"), range }) }
}
