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

mod alarms;
mod checked;
mod costs;
mod crowd;
mod handle;
mod host;
#[doc(hidden)]
pub mod internals;
mod load;
mod queue;
mod sim;
mod stream;
mod units;
mod world;

pub use host::Host;
pub use sim::Sim;
pub use stream::{Event, Stream};

/// The manual's Rust examples, as tests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
#[doc = include_str!("../../docs/loops.md")]
#[doc = include_str!("../../docs/simulator.md")]
#[doc = include_str!("../../README.md")]
struct Manual;
