//! CUDA streams and events as work to wait for. It holds the only binding of the driver, which the C
//! and preload libraries use too.

mod driver;
#[cfg(feature = "cuda")]
mod fence;
#[cfg(feature = "cuda")]
mod lanes;
#[cfg(feature = "cuda")]
mod resources;
#[cfg(feature = "cuda")]
mod scratch;

pub use driver::{Driver, EventKind, Handle, Memory, SCHEDULING, Scope};
#[cfg(feature = "cuda")]
pub(crate) use fence::{Fence, Target};
#[cfg(feature = "cuda")]
pub(crate) use resources::Resources;
