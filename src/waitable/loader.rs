//! Loading the driver's library.

use std::ffi::c_void;
use std::sync::OnceLock;

use libloading::Library;

use crate::Error;
use crate::cuda::Driver;

const NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// The driver, which the first call loads.
///
/// # Errors
/// [`Error::NoDriver`].
pub fn driver() -> Result<&'static Driver, Error> {
    static LOADED: OnceLock<Option<(Driver, Library)>> = OnceLock::new();
    // SAFETY: loading the driver runs only its own initialisers, as in any CUDA program. The addresses
    // are those of its functions, and it is never unloaded.
    let loaded = LOADED.get_or_init(|| unsafe {
        let library = Library::new(NAME).ok()?;
        let find = |name: &_| {
            library.get::<*mut c_void>(name).map_or(std::ptr::null_mut(), |found| *found)
        };
        Some((Driver::new(find), library))
    });
    loaded
        .as_ref()
        .map(|loaded| &loaded.0)
        .ok_or_else(|| Error::NoDriver(format!("{NAME} could not be loaded")))
}

/// Checks that there is an NVIDIA driver and a GPU.
///
/// Call it before cudarc, which panics on a machine without the driver.
///
/// # Errors
/// [`Error::NoDriver`], [`Error::NoDevice`], or [`Error::Cuda`] if the driver cannot start.
pub fn probe_cuda() -> Result<(), Error> {
    driver()?.probe()
}
