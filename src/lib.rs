//! Wait for CUDA work about as promptly as spinning does, without burning a core.
//!
//! A [`Waiter`] learns how long each kind of work takes, sleeps through most of it, and polls
//! where the end is likely. It returns `Ok` only after the work has reported that it is done.
//!
//! ```no_run
//! # #[cfg(feature = "cuda")]
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! # let launch = |_| Ok::<(), gpunap::Error>(());
//! let mut waiter = gpunap::Waiter::new();
//! for _ in 0..1000 {
//!     launch(&stream)?;
//!     waiter.wait(&stream)?; // in place of stream.synchronize()
//! }
//! println!("{}", waiter.stats());
//! # Ok(()) }
//! # #[cfg(not(feature = "cuda"))] fn main() {}
//! ```
//!
//! Anything that can be polled will do in place of a stream: see [`from_fn`].
//!
//! A [`Pipeline`] keeps several launches in flight, and a [`Set`] waits for many streams from one
//! thread. With the `tokio` feature, `Waiter::wait_async` is the wait as a future.

mod builder;
mod cancel;
mod clock;
mod completion;
mod control;
#[cfg(feature = "cuda")]
#[allow(unsafe_code, missing_docs)]
mod cuda;
mod error;
#[cfg(feature = "tokio")]
mod future;
mod history;
#[doc(hidden)]
pub mod internals;
mod key;
mod options;
mod pending;
mod pipeline;
mod set;
mod stats;
#[allow(unsafe_code)]
mod sys;
#[cfg(feature = "tokio")]
mod task;
mod time;
mod wait;
mod waitable;
mod waiter;
mod watcher;

pub use builder::Builder;
pub use cancel::Canceller;
pub use clock::{Clock, ManualClock, SystemClock};
pub use completion::{Assist, Completion, from_fn, try_from_fn};
pub use error::Error;
pub use key::Key;
pub use options::{Mark, WaitOptions};
pub use pipeline::{Pipeline, Slot};
pub use set::{Finished, Set};
pub use stats::{Distribution, Stats, Summary};
pub use waitable::Waitable;
#[cfg(feature = "cuda")]
pub use waitable::{RawHandle, probe_cuda};
pub use waiter::Waiter;
