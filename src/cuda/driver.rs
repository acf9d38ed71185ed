//! The driver's functions, as safe calls on handles.
//!
//! They are looked up here and not through cudarc, whose bindings panic on a missing symbol, name
//! some functions differently in each CUDA version, and return an enum for which a newer driver's
//! code is undefined behaviour. All of them exist from CUDA 11.0 on.
//!
//! Every call relies on one invariant of this module's parent: a [`Handle`] is live when it is
//! used. It is borrowed from cudarc, vouched for by the maker of a `RawHandle`, or owned by a kit.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use libloading::Library;

use crate::Error;

const NO_DEVICE: u32 = 100;
const NOT_READY: u32 = 600;
/// The legacy stream cannot be used, because a stream that it would wait for is capturing.
const CAPTURE_IMPLICIT: u32 = 906;
const CAPTURE_MODE_RELAXED: u32 = 2;
const STREAM_NON_BLOCKING: u32 = 1;
const POINTER_BUFFER_ID: u32 = 7;

pub(super) const EVENT_TIMED: u32 = 0;
pub(super) const EVENT_BLOCKING: u32 = 1;
pub(super) const EVENT_UNTIMED: u32 = 2;

/// A context, stream or event. It is never dereferenced here, and any thread may use it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Handle(pub usize);

impl Handle {
    pub fn new<T>(pointer: *mut T) -> Self {
        Self(pointer.expose_provenance())
    }
}

/// Declares each function once, and derives from that the table and a safe method. Arguments that
/// the driver writes to are references.
macro_rules! functions {
    ($($method:ident = $symbol:literal ($($argument:ident: $type:ty),*);)*) => {
        pub(super) struct Driver {
            $($method: unsafe extern "system" fn($($type),*) -> u32,)*
            _library: Library,
        }

        impl Driver {
            fn resolve(library: Library) -> Result<Self, String> {
                Ok(Self {
                    // SAFETY: the type is that of the function's declaration in `cuda.h`, and the
                    // pointer does not outlive the library, which is stored beside it.
                    $($method: *unsafe { library.get($symbol) }
                        .map_err(|_| format!("the driver lacks {}", $symbol))?,)*
                    _library: library,
                })
            }

            $(fn $method(&self, $($argument: $type),*) -> u32 {
                // SAFETY: handles are live by the module's invariant, and references are valid.
                unsafe { (self.$method)($($argument),*) }
            })*
        }
    };
}

functions! {
    init = "cuInit"(flags: u32);
    device_get_count = "cuDeviceGetCount"(count: &mut i32);
    get_error_name = "cuGetErrorName"(code: u32, name: &mut *const c_char);
    ctx_get_current = "cuCtxGetCurrent"(context: &mut Handle);
    ctx_push_current = "cuCtxPushCurrent_v2"(context: Handle);
    ctx_pop_current = "cuCtxPopCurrent_v2"(context: &mut Handle);
    exchange_capture_mode = "cuThreadExchangeStreamCaptureMode"(mode: &mut u32);
    stream_create = "cuStreamCreate"(stream: &mut Handle, flags: u32);
    stream_destroy = "cuStreamDestroy_v2"(stream: Handle);
    stream_get_ctx = "cuStreamGetCtx"(stream: Handle, context: &mut Handle);
    stream_is_capturing = "cuStreamIsCapturing"(stream: Handle, status: &mut u32);
    stream_query = "cuStreamQuery"(stream: Handle);
    stream_wait_event = "cuStreamWaitEvent"(stream: Handle, event: Handle, flags: u32);
    event_create = "cuEventCreate"(event: &mut Handle, flags: u32);
    event_destroy = "cuEventDestroy_v2"(event: Handle);
    event_record = "cuEventRecord"(event: Handle, stream: Handle);
    event_query = "cuEventQuery"(event: Handle);
    event_synchronize = "cuEventSynchronize"(event: Handle);
    event_elapsed_time = "cuEventElapsedTime"(millis: &mut f32, start: Handle, end: Handle);
    mem_alloc = "cuMemAlloc_v2"(address: &mut u64, bytes: usize);
    pointer_get_attribute = "cuPointerGetAttribute"(value: &mut u64, attribute: u32, address: u64);
    memset_2d = "cuMemsetD2D32Async"(
        address: u64, pitch: usize, value: u32, width: usize, height: usize, stream: Handle);
}

impl Driver {
    pub fn get() -> Result<&'static Self, Error> {
        static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();
        let driver = DRIVER.get_or_init(|| {
            let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
            // SAFETY: loading the driver runs only its own initialisers, as in any CUDA program.
            let library = unsafe { Library::new(name) };
            Self::resolve(library.map_err(|_| format!("{name} could not be loaded"))?)
        });
        driver.as_ref().map_err(|reason| Error::NoDriver(reason.clone()))
    }

    fn check(&self, code: u32) -> Result<(), Error> {
        if code == 0 {
            return Ok(());
        }
        let mut name = std::ptr::null();
        if self.get_error_name(code, &mut name) != 0 || name.is_null() {
            return Err(Error::cuda(code, "unknown to the driver"));
        }
        // SAFETY: on success the driver has given a static, terminated string.
        Err(Error::cuda(code, unsafe { CStr::from_ptr(name) }.to_string_lossy()))
    }

    /// Makes a call that writes one value, and returns that value.
    fn fetch<T: Default>(&self, call: impl FnOnce(&mut T) -> u32) -> Result<T, Error> {
        let mut value = T::default();
        self.check(call(&mut value)).map(|()| value)
    }

    fn is_done(&self, code: u32) -> Result<bool, Error> {
        if code == NOT_READY { Ok(false) } else { self.check(code).map(|()| true) }
    }

    pub fn probe(&self) -> Result<(), Error> {
        match self.init(0) {
            NO_DEVICE => return Err(Error::NoDevice),
            code => self.check(code)?,
        }
        let count = self.fetch(|count| self.device_get_count(count))?;
        if count > 0 { Ok(()) } else { Err(Error::NoDevice) }
    }

    /// Sets the thread up for calls on our own account, in `context` if one is given.
    pub fn enter(&'static self, context: Option<Handle>) -> Result<Scope, Error> {
        // In any other mode, a query here would destroy a capture on another thread.
        let mut mode = CAPTURE_MODE_RELAXED;
        self.check(self.exchange_capture_mode(&mut mode))?;
        let mut scope = Scope { driver: self, mode, pushed: false };
        if let Some(context) = context
            && self.fetch(|current| self.ctx_get_current(current))? != context
        {
            self.check(self.ctx_push_current(context))?;
            scope.pushed = true;
        }
        Ok(scope)
    }

    pub fn context_of(&self, stream: Handle) -> Result<Handle, Error> {
        self.fetch(|context| self.stream_get_ctx(stream, context))
    }

    pub fn refuse_capture(&self, stream: Handle) -> Result<(), Error> {
        let mut status = 0;
        match self.stream_is_capturing(stream, &mut status) {
            code if code == CAPTURE_IMPLICIT || status != 0 => Err(Error::Capturing),
            code => self.check(code),
        }
    }

    pub fn is_stream_done(&self, stream: Handle) -> Result<bool, Error> {
        self.is_done(self.stream_query(stream))
    }

    pub fn is_event_done(&self, event: Handle) -> Result<bool, Error> {
        self.is_done(self.event_query(event))
    }

    pub fn new_stream(&self) -> Result<Handle, Error> {
        self.fetch(|stream| self.stream_create(stream, STREAM_NON_BLOCKING))
    }

    pub fn new_event(&self, flags: u32) -> Result<Handle, Error> {
        self.fetch(|event| self.event_create(event, flags))
    }

    /// Neither of the two destructors waits for work, and a failure leaves nothing to be done.
    pub fn drop_stream(&self, stream: Handle) {
        self.stream_destroy(stream);
    }

    pub fn drop_event(&self, event: Handle) {
        self.event_destroy(event);
    }

    pub fn record(&self, event: Handle, stream: Handle) -> Result<(), Error> {
        self.check(self.event_record(event, stream))
    }

    /// Holds a stream's later work back until an event is done.
    pub fn hold_back(&self, stream: Handle, event: Handle) -> Result<(), Error> {
        self.check(self.stream_wait_event(stream, event, 0))
    }

    pub fn synchronize(&self, event: Handle) -> Result<(), Error> {
        self.check(self.event_synchronize(event))
    }

    pub fn millis_between(&self, start: Handle, end: Handle) -> Result<f32, Error> {
        self.fetch(|millis| self.event_elapsed_time(millis, start, end))
    }

    pub fn allocate(&self, bytes: usize) -> Result<u64, Error> {
        self.fetch(|address| self.mem_alloc(address, bytes))
    }

    /// The id of the allocation at this address. No two in a process's life have the same.
    pub fn buffer_id(&self, address: u64) -> Result<u64, Error> {
        self.fetch(|id| self.pointer_get_attribute(id, POINTER_BUFFER_ID, address))
    }

    /// Sets the first three words of two rows, `pitch` bytes apart.
    ///
    /// # Safety
    /// Both rows must lie in live device memory that nothing else uses.
    pub unsafe fn fill(&self, address: u64, pitch: usize, stream: Handle) -> Result<(), Error> {
        self.check(self.memset_2d(address, pitch, 7, 3, 2, stream))
    }
}

/// Puts the thread's context and capture mode back when dropped.
pub(super) struct Scope {
    driver: &'static Driver,
    mode: u32,
    pushed: bool,
}

impl Drop for Scope {
    fn drop(&mut self) {
        if self.pushed {
            self.driver.ctx_pop_current(&mut Handle::default());
        }
        self.driver.exchange_capture_mode(&mut self.mode);
    }
}
