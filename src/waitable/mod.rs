//! Everything that can be waited for, at once or later.

mod any;
#[cfg(feature = "cuda")]
mod contexts;
#[cfg(feature = "cuda")]
#[allow(unsafe_code)]
mod cuda;
mod held;
#[cfg(feature = "cuda")]
#[allow(unsafe_code)]
mod loader;

pub use any::Waitable;
#[cfg(feature = "cuda")]
pub use cuda::RawHandle;
pub(crate) use held::{Backends, Held};
#[cfg(feature = "cuda")]
pub use loader::{driver, probe_cuda};
