//! CUDA streams and events as work to wait for. The only code that knows cudarc or the driver.

mod driver;
mod fence;
mod kit;
mod scratch;
mod work;

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream};

use crate::completion::sealed::{Backends, Sealed, Wait};
use crate::held::Held;
use crate::{Error, Waitable};
use driver::{Driver, Handle};
use work::Target;

pub(crate) use fence::Fence;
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
    /// The handle must be a valid event during every wait on it, and for as long as a pipeline, a set
    /// or a future holds it.
    pub unsafe fn event(event: *mut c_void) -> Self {
        Self(Target::Event(Handle::new(event)))
    }
}

/// Makes types waitable, given the target and the cudarc context of one.
macro_rules! waitable {
    ($($type:ty),+ => |$work:ident| $parts:expr) => {$(
        impl Waitable for $type {}
        impl Sealed for $type {
            fn lend(self, backends: &mut Backends, wait: Wait<'_>) -> Result<(), Error> {
                let $work = self;
                let (target, owner) = $parts;
                work::lend(target, owner, &mut backends.cuda, wait)
            }

            fn hold<'a>(self, backends: &mut Backends) -> Result<Held<'a>, Error>
            where
                Self: 'a,
            {
                let $work = self;
                let (target, owner) = $parts;
                Fence::new(target, owner, &mut backends.cuda).map(Held::Cuda)
            }
        }
    )+};
}

waitable!(RawHandle => |raw| (raw.0, None));
waitable!(&CudaStream, &Arc<CudaStream>, Arc<CudaStream> => |stream| {
    (Target::Stream(Handle::new(stream.cu_stream())), Some(stream.context()))
});
waitable!(&CudaEvent => |event| (Target::Event(Handle::new(event.cu_event())), Some(event.context())));

impl Waitable for CudaEvent {}
impl Sealed for CudaEvent {
    fn lend(self, backends: &mut Backends, wait: Wait<'_>) -> Result<(), Error> {
        (&self).lend(backends, wait)
    }

    fn hold<'a>(self, backends: &mut Backends) -> Result<Held<'a>, Error>
    where
        Self: 'a,
    {
        let target = Target::Event(Handle::new(self.cu_event()));
        let fence = Fence::new(target, Some(self.context()), &mut backends.cuda)?;
        Ok(Held::Cuda(fence.keeping(self)))
    }
}
