//! cudarc's streams and events, and raw handles, as work to wait for.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaEvent, CudaStream};

use super::any::{Borrower, Sealed, Waitable};
use super::held::{Backends, Held};
use super::loader::driver;
use crate::Error;
use crate::cuda::{Fence, Handle, Target};

/// A `CUstream` or `CUevent` from outside cudarc, to be waited for.
///
/// The runtime API's `cudaStream_t` and `cudaEvent_t` are the same handles.
#[derive(Clone, Copy, Debug)]
pub struct RawHandle(Target);

impl RawHandle {
    /// A stream. Null is the legacy default stream of the calling thread's current context.
    ///
    /// # Safety
    /// The handle must be a valid stream during every wait on it, which for a set or a future lasts
    /// until it comes back. Its context must not be destroyed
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

type Parts<'a> = (Target, Option<&'a Arc<CudaContext>>);

fn fence((target, owner): Parts<'_>) -> Result<Fence, Error> {
    let driver = driver()?;
    let context = match (owner, target) {
        (Some(owner), _) => Some(Handle::new(owner.cu_ctx())),
        (None, Target::Stream(stream)) => driver.context_of(stream)?,
        (None, Target::Event(_)) => None,
    };
    Ok(Fence::new(driver, target, context))
}

fn lend(parts: Parts<'_>, backends: &mut Backends, wait: Borrower<'_>) -> Result<(), Error> {
    let mut fence = fence(parts)?;
    let mut resources = backends.cuda.keeping(&fence, parts.1);
    let result = fence.lend(resources.as_deref_mut(), wait);
    fence.release(resources, false);
    result
}

fn hold(parts: Parts<'_>, backends: &mut Backends) -> Result<Fence, Error> {
    let mut fence = fence(parts)?;
    backends.cuda.keeping(&fence, parts.1);
    fence.keep(parts.1.map(|owner| owner.clone() as _));
    Ok(fence)
}

/// Makes types waitable, given the target and the cudarc context of one.
macro_rules! waitable {
    ($($type:ty),+ => |$work:ident| $parts:expr) => {$(
        impl Waitable for $type {}
        impl Sealed for $type {
            fn lend(self, backends: &mut Backends, wait: Borrower<'_>) -> Result<(), Error> {
                let $work = self;
                lend($parts, backends, wait)
            }

            fn hold<'a>(self, backends: &mut Backends) -> Result<Held<'a>, Error>
            where
                Self: 'a,
            {
                let $work = self;
                hold($parts, backends).map(Held::Cuda)
            }
        }
    )+};
}

waitable!(RawHandle => |raw| (raw.0, None));
waitable!(&CudaStream, &Arc<CudaStream>, Arc<CudaStream> => |stream| {
    (Target::Stream(Handle::new(stream.cu_stream())), Some(stream.context()))
});
waitable!(&CudaEvent => |event| parts_of(event));

fn parts_of(event: &CudaEvent) -> Parts<'_> {
    (Target::Event(Handle::new(event.cu_event())), Some(event.context()))
}

impl Waitable for CudaEvent {}
impl Sealed for CudaEvent {
    fn lend(self, backends: &mut Backends, wait: Borrower<'_>) -> Result<(), Error> {
        lend(parts_of(&self), backends, wait)
    }

    fn hold<'a>(self, backends: &mut Backends) -> Result<Held<'a>, Error>
    where
        Self: 'a,
    {
        let mut fence = hold(parts_of(&self), backends)?;
        fence.keep(Some(Arc::new(self)));
        Ok(Held::Cuda(fence))
    }
}
