//! CUDA streams and events as work to wait for. It holds the only binding of the driver, which the C
//! and preload libraries use too.

mod driver;
mod fence;
mod lanes;
mod resources;
mod scratch;

pub use driver::{Driver, EventKind, Handle, Memory, Scope};
pub use fence::{Fence, Target};
pub use resources::Resources;
