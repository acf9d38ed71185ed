//! CUDA streams and events as work to wait for. It holds the only binding of the driver, which the C
//! and Python libraries use too.

mod driver;
mod fence;
mod lanes;
mod resources;
mod scratch;

pub use driver::{Driver, Handle};
pub(crate) use fence::{Fence, Target};
pub(crate) use resources::Resources;
