//! A GPU and its host in virtual time, for testing loops that wait with [`gpunap`].
//!
//! The real wait loop runs on the simulator's clock and polls its streams. Sleeps wake late and
//! cost CPU, and a core goes cold, as the [`Host`] says. The same seed gives the same run.
//!
//! ```
//! use std::time::Duration;
//!
//! let sim = gpunap_sim::Sim::new(1);
//! let stream = sim.stream();
//! let mut waiter = sim.waiter().build()?;
//! for _ in 0..100 {
//!     stream.launch(Duration::from_millis(10));
//!     waiter.wait(&stream)?;
//! }
//! assert!(sim.cpu_time() < sim.now() / 20);
//! # Ok::<(), gpunap::Error>(())
//! ```

#[doc(hidden)]
pub mod bench;
mod host;
mod queue;
mod sim;
mod stream;
mod trace;
mod workload;
mod world;

pub use host::Host;
pub use sim::Sim;
pub use stream::{Event, Stream};
pub use trace::TraceError;
pub use workload::Workload;

use std::time::Duration;

/// A duration in the simulator's unit.
fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}

/// The inverse of [`micros`], to the nearest nanosecond. It saturates.
fn duration(micros: f64) -> Duration {
    Duration::from_nanos((micros * 1e3 + 0.5) as u64)
}

/// The manual's Rust examples, as tests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
#[doc = include_str!("../../docs/loops.md")]
#[doc = include_str!("../../docs/simulator.md")]
#[doc = include_str!("../../README.md")]
struct Manual;
