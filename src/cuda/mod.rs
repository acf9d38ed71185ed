//! CUDA streams and events as work to wait for. The only code that knows cudarc or the driver.

mod driver;
mod kit;
mod scratch;
mod work;

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream};

use crate::completion::sealed::{Backends, Sealed, Wait};
use crate::{Error, Waitable};
use driver::{Driver, Handle};
use work::Target;

pub(crate) use kit::Kits;

/// Checks that there is an NVIDIA driver and a GPU.
///
/// Call it before cudarc, which panics on a machine without the driver.
///
/// # Errors
/// [`Error::NoDriver`], [`Error::NoDevice`], or [`Error::Cuda`] if the driver cannot start.
pub fn probe_cuda() -> Result<(), Error> {
    Driver::get()?.probe()
}

/// A `CUstream` or `CUevent` from outside cudarc, to be waited for.
///
/// The runtime API's `cudaStream_t` and `cudaEvent_t` are the same handles.
#[derive(Clone, Copy, Debug)]
pub struct RawHandle(Target);

impl RawHandle {
    /// A stream. Null is the legacy default stream of the calling thread's current context.
    ///
    /// # Safety
    /// The handle must be a valid stream during every wait on it. Its context must not be destroyed
    /// or reset before the waiter is dropped, since the waiter keeps events in that context.
    pub unsafe fn stream(stream: *mut c_void) -> Self {
        Self(Target::Stream(Handle::new(stream)))
    }

    /// An event. One that has never been recorded counts as done.
    ///
    /// # Safety
    /// The handle must be a valid event during every wait on it.
    pub unsafe fn event(event: *mut c_void) -> Self {
        Self(Target::Event(Handle::new(event)))
    }
}

impl Waitable for RawHandle {}
impl Sealed for RawHandle {
    fn lend(self, backends: &mut Backends, wait: Wait<'_>) -> Result<(), Error> {
        work::lend(self.0, None, &mut backends.cuda, wait)
    }
}

impl Waitable for &CudaStream {}
impl Sealed for &CudaStream {
    fn lend(self, backends: &mut Backends, wait: Wait<'_>) -> Result<(), Error> {
        let target = Target::Stream(Handle::new(self.cu_stream()));
        work::lend(target, Some(self.context()), &mut backends.cuda, wait)
    }
}

impl Waitable for &Arc<CudaStream> {}
impl Sealed for &Arc<CudaStream> {
    fn lend(self, backends: &mut Backends, wait: Wait<'_>) -> Result<(), Error> {
        self.as_ref().lend(backends, wait)
    }
}

impl Waitable for &CudaEvent {}
impl Sealed for &CudaEvent {
    fn lend(self, backends: &mut Backends, wait: Wait<'_>) -> Result<(), Error> {
        let target = Target::Event(Handle::new(self.cu_event()));
        work::lend(target, Some(self.context()), &mut backends.cuda, wait)
    }
}
