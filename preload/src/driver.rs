//! The calls that this library makes on its own account. They go straight to the driver, past every
//! hook. `None` is any failure, a missing function included.
//!
//! A handle is either our own, or an argument of the program's call that is in progress.

use crate::symbol::{Address, Symbol};

pub type Status = u32;

pub const SUCCESS: Status = 0;
pub const NOT_INITIALIZED: Status = 3;
const NOT_READY: Status = 600;

const CAPTURE_MODE_RELAXED: u32 = 2;
const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_UNTIMED: u32 = 2;
const POINTER_MEMORY_TYPE: u32 = 2;
const POINTER_IS_MANAGED: u32 = 8;

/// A context, stream, event, kernel or graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Self = Self(0);
    pub const LEGACY: Self = Self(1);
    pub const PER_THREAD: Self = Self(2);
}

/// Calls a function by name. Arguments that the driver writes to are references.
macro_rules! call {
    ($name:ident($($argument:expr => $type:ty),*)) => {{
        static SYMBOL: Symbol = Symbol::new(concat!(stringify!($name), "\0"));
        // SAFETY: the type is that of the function's declaration in `cuda.h`, handles are live by the
        // module's rule, and references are valid.
        SYMBOL.in_driver().map_or(NOT_INITIALIZED, |address| unsafe {
            std::mem::transmute::<Address, unsafe extern "C" fn($($type),*) -> Status>(address)(
                $($argument),*
            )
        })
    }};
}

fn fetch<T: Default>(call: impl FnOnce(&mut T) -> Status) -> Option<T> {
    let mut value = T::default();
    (call(&mut value) == SUCCESS).then_some(value)
}

fn is_done(status: Status) -> Option<bool> {
    matches!(status, SUCCESS | NOT_READY).then_some(status == SUCCESS)
}

pub fn is_stream_done(stream: Handle) -> Option<bool> {
    is_done(call!(cuStreamQuery(stream => Handle)))
}

pub fn is_event_done(event: Handle) -> Option<bool> {
    is_done(call!(cuEventQuery(event => Handle)))
}

pub fn is_capturing(stream: Handle) -> Option<bool> {
    fetch(|status| call!(cuStreamIsCapturing(stream => Handle, status => &mut u32)))
        .map(|status| status != 0)
}

/// Whether the stream's new work waits for the legacy stream's.
pub fn follows_legacy(stream: Handle) -> Option<bool> {
    fetch(|flags| call!(cuStreamGetFlags(stream => Handle, flags => &mut u32)))
        .map(|flags| flags & STREAM_NON_BLOCKING == 0)
}

pub fn current_context() -> Option<Handle> {
    fetch(|context| call!(cuCtxGetCurrent(context => &mut Handle)))
}

pub fn context_of(stream: Handle) -> Option<Handle> {
    fetch(|context| call!(cuStreamGetCtx(stream => Handle, context => &mut Handle)))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Pageable,
    /// Pinned or managed.
    Shared,
    Device,
}

pub fn memory_at(address: usize) -> Option<Memory> {
    let (mut memory_type, mut is_managed) = (0, 0);
    let status = call!(cuPointerGetAttributes(
        2 => u32,
        &[POINTER_MEMORY_TYPE, POINTER_IS_MANAGED] => &[u32; 2],
        &mut [&mut memory_type, &mut is_managed] => &mut [&mut u32; 2],
        address => usize
    ));
    (status == SUCCESS).then_some(match (memory_type, is_managed) {
        (0, _) => Memory::Pageable,
        (2, 0) => Memory::Device,
        _ => Memory::Shared,
    })
}

/// An event of ours. None outlives its wait, so none can outlive its context or cross a `fork`.
pub struct Event(Handle);

impl Event {
    pub fn new(context: Handle) -> Option<Self> {
        let is_other = current_context()? != context;
        if is_other && call!(cuCtxPushCurrent_v2(context => Handle)) != SUCCESS {
            return None;
        }
        let event = fetch(|event| call!(cuEventCreate(event => &mut Handle, EVENT_UNTIMED => u32)));
        if is_other {
            fetch(|popped| call!(cuCtxPopCurrent_v2(popped => &mut Handle)));
        }
        event.map(Self)
    }

    pub fn record(&self, stream: Handle) -> Option<()> {
        (call!(cuEventRecord(self.0 => Handle, stream => Handle)) == SUCCESS).then_some(())
    }

    /// Records it behind all the work in a context. Drivers have this from CUDA 12.5 on.
    pub fn record_all(&self, context: Handle) -> Option<()> {
        (call!(cuCtxRecordEvent(context => Handle, self.0 => Handle)) == SUCCESS).then_some(())
    }

    pub fn is_done(&self) -> Option<bool> {
        is_event_done(self.0)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _ = call!(cuEventDestroy_v2(self.0 => Handle));
    }
}

/// While this lives, the thread's calls do not destroy a capture that another thread begins.
pub struct Relaxed(u32);

impl Relaxed {
    pub fn enter() -> Option<Self> {
        let mut mode = CAPTURE_MODE_RELAXED;
        (exchange_capture_mode(&mut mode) == SUCCESS).then(|| Self(mode))
    }
}

impl Drop for Relaxed {
    fn drop(&mut self) {
        exchange_capture_mode(&mut self.0);
    }
}

fn exchange_capture_mode(mode: &mut u32) -> Status {
    call!(cuThreadExchangeStreamCaptureMode(mode => &mut u32))
}
