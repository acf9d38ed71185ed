//! The driver's functions, as safe calls on handles.
//!
//! They are looked up here and not through cudarc, whose bindings panic on a missing symbol, name
//! some functions differently in each CUDA version, and return an enum for which a newer driver's
//! code is undefined behaviour. All but `cuCtxGetId` exist from CUDA 11.0 on.
//!
//! Every call relies on one invariant of this module's parent: a [`Handle`] is live when it is
//! used. It is borrowed from cudarc, vouched for by the maker of a `RawHandle`, or our own.

use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Error;

const NO_DEVICE: u32 = 100;
const NOT_READY: u32 = 600;
const NOT_SUPPORTED: u32 = 801;
/// The legacy stream cannot be used, because a stream that it would wait for is capturing.
const CAPTURE_IMPLICIT: u32 = 906;
const CAPTURE_MODE_RELAXED: u32 = 2;
const STREAM_NON_BLOCKING: u32 = 1;
const CONCURRENT_MANAGED_ACCESS: u32 = 89;
const POINTER_BUFFER_ID: u32 = 7;

/// Whether the driver may keep what is submitted in a batch, which starts only when it is queried or
/// waited for. Whatever is left to run, during a sleep or by the caller, must be flushed first.
pub(super) const BATCHES: bool = cfg!(windows);

/// The flags that an event is made with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Timed = 0,
    Plain = 2,
    /// Untimed, and slept on by a synchronize.
    Blocking = 3,
}

/// A context, stream or event. It is never dereferenced here, and any thread may use it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Self = Self(0);
    pub const LEGACY: Self = Self(1);
    pub const PER_THREAD: Self = Self(2);

    pub fn new<T>(pointer: *mut T) -> Self {
        Self(pointer.expose_provenance())
    }
}

/// Declares each function once, and derives from that the table and a safe method. Arguments that
/// the driver writes to are references.
macro_rules! functions {
    ($($method:ident = $symbol:literal ($($argument:ident: $type:ty),*);)*) => {
        pub struct Driver {
            $($method: Option<unsafe extern "system" fn($($type),*) -> u32>,)*
        }

        impl Driver {
            /// A function that is not found fails when it is called.
            ///
            /// # Safety
            /// `find` must give null or the driver's function of that name, which stays loaded.
            pub unsafe fn new(find: impl Fn(&CStr) -> *mut c_void) -> Self {
                Self {
                    // SAFETY: the type is that of the function's declaration in `cuda.h`.
                    $($method: unsafe {
                        std::mem::transmute::<*mut c_void, Option<unsafe extern "system" fn($($type),*) -> u32>>(find($symbol))
                    },)*
                }
            }

            $(fn $method(&self, $($argument: $type),*) -> u32 {
                // SAFETY: handles are live by the module's invariant, and references are valid.
                self.$method.map_or(NOT_SUPPORTED, |function| unsafe { function($($argument),*) })
            })*
        }
    };
}

functions! {
    init = c"cuInit"(flags: u32);
    device_get_count = c"cuDeviceGetCount"(count: &mut i32);
    device_get_attribute = c"cuDeviceGetAttribute"(value: &mut i32, attribute: u32, device: i32);
    get_error_name = c"cuGetErrorName"(code: u32, name: &mut *const c_char);
    ctx_get_current = c"cuCtxGetCurrent"(context: &mut Handle);
    ctx_push_current = c"cuCtxPushCurrent_v2"(context: Handle);
    ctx_pop_current = c"cuCtxPopCurrent_v2"(context: &mut Handle);
    ctx_get_device = c"cuCtxGetDevice"(device: &mut i32);
    primary_ctx_get_state = c"cuDevicePrimaryCtxGetState"(device: i32, flags: &mut u32, is_active: &mut i32);
    primary_ctx_retain = c"cuDevicePrimaryCtxRetain"(context: &mut Handle, device: i32);
    primary_ctx_release = c"cuDevicePrimaryCtxRelease_v2"(device: i32);
    ctx_get_id = c"cuCtxGetId"(context: Handle, id: &mut u64);
    launch_host_func = c"cuLaunchHostFunc"(stream: Handle, function: extern "system" fn(*mut c_void), data: *mut c_void);
    stream_add_callback = c"cuStreamAddCallback"(
        stream: Handle, function: extern "system" fn(Handle, u32, *mut c_void), data: *mut c_void, flags: u32);
    stream_get_flags = c"cuStreamGetFlags"(stream: Handle, flags: &mut u32);
    exchange_capture_mode = c"cuThreadExchangeStreamCaptureMode"(mode: &mut u32);
    stream_create = c"cuStreamCreate"(stream: &mut Handle, flags: u32);
    stream_destroy = c"cuStreamDestroy_v2"(stream: Handle);
    stream_get_ctx = c"cuStreamGetCtx"(stream: Handle, context: &mut Handle);
    stream_is_capturing = c"cuStreamIsCapturing"(stream: Handle, status: &mut u32);
    stream_query = c"cuStreamQuery"(stream: Handle);
    stream_synchronize = c"cuStreamSynchronize"(stream: Handle);
    stream_wait_event = c"cuStreamWaitEvent"(stream: Handle, event: Handle, flags: u32);
    event_create = c"cuEventCreate"(event: &mut Handle, flags: u32);
    event_destroy = c"cuEventDestroy_v2"(event: Handle);
    event_record = c"cuEventRecord"(event: Handle, stream: Handle);
    event_query = c"cuEventQuery"(event: Handle);
    event_synchronize = c"cuEventSynchronize"(event: Handle);
    event_elapsed_time = c"cuEventElapsedTime"(millis: &mut f32, start: Handle, end: Handle);
    mem_alloc = c"cuMemAlloc_v2"(address: &mut u64, bytes: usize);
    pointer_get_attribute = c"cuPointerGetAttribute"(value: &mut u64, attribute: u32, address: u64);
    memset_2d = c"cuMemsetD2D32Async"(
        address: u64, pitch: usize, value: u32, width: usize, height: usize, stream: Handle);
}

impl Driver {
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
        if self.device_count()? > 0 { Ok(()) } else { Err(Error::NoDevice) }
    }

    pub fn device_count(&self) -> Result<i32, Error> {
        self.fetch(|count| self.device_get_count(count))
    }

    /// Sets the thread up for calls on our own account, in `context` if one is given.
    pub fn enter(&'static self, context: Option<Handle>) -> Result<Scope, Error> {
        // In any other mode, a query here would destroy a capture on another thread.
        let mut mode = CAPTURE_MODE_RELAXED;
        self.check(self.exchange_capture_mode(&mut mode))?;
        let mut scope = Scope { driver: self, mode, pushed: false };
        if let Some(context) = context
            && self.current_context()? != context
        {
            self.check(self.ctx_push_current(context))?;
            scope.pushed = true;
        }
        Ok(scope)
    }

    pub fn current_context(&self) -> Result<Handle, Error> {
        self.fetch(|context| self.ctx_get_current(context))
    }

    pub fn current_device(&self) -> Result<i32, Error> {
        self.fetch(|device| self.ctx_get_device(device))
    }

    pub fn is_primary_active(&self, device: i32) -> Result<bool, Error> {
        Ok(self.fetch(|is_active| self.primary_ctx_get_state(device, &mut 0, is_active))? != 0)
    }

    /// A device's primary context, if something else keeps it alive.
    pub fn primary_context(&self, device: i32) -> Result<Option<Handle>, Error> {
        if !self.is_primary_active(device)? {
            return Ok(None);
        }
        let context = self.fetch(|context| self.primary_ctx_retain(context, device))?;
        self.check(self.primary_ctx_release(device)).map(|()| Some(context))
    }

    /// No two contexts in a process's life have the same id.
    pub fn context_id(&self, context: Handle) -> Result<u64, Error> {
        self.fetch(|id| self.ctx_get_id(context, id))
    }

    /// Whether what is submitted to a stream waits for the legacy stream's earlier work.
    pub fn follows_legacy(&self, stream: Handle) -> Result<bool, Error> {
        match stream {
            Handle::NULL | Handle::LEGACY => Ok(false),
            _ => Ok(self.fetch(|flags| self.stream_get_flags(stream, flags))?
                & STREAM_NON_BLOCKING
                == 0),
        }
    }

    /// Drivers for CUDA 12 do not tell that of a green context's stream.
    pub fn context_of(&self, stream: Handle) -> Result<Option<Handle>, Error> {
        let mut context = Handle::NULL;
        match self.stream_get_ctx(stream, &mut context) {
            NOT_SUPPORTED => Ok(None),
            code => self.check(code).map(|()| Some(context)),
        }
    }

    /// Whether the host may touch managed memory while a kernel runs on the current device.
    pub fn shares_managed_memory(&self) -> Result<bool, Error> {
        let device = self.current_device()?;
        Ok(self
            .fetch(|value| self.device_get_attribute(value, CONCURRENT_MANAGED_ACCESS, device))?
            != 0)
    }

    pub fn is_capturing(&self, stream: Handle) -> Result<bool, Error> {
        Ok(self.fetch(|status| self.stream_is_capturing(stream, status))? != 0)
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

    /// Starts a stream's batch. A fault is left for the next poll to report, here and for an event.
    pub fn flush_stream(&self, stream: Handle) {
        if BATCHES && self.refuse_capture(stream).is_ok() {
            self.stream_query(stream);
        }
    }

    /// Starts the batch that an event was recorded in.
    pub fn flush_event(&self, event: Handle) {
        if BATCHES {
            self.event_query(event);
        }
    }

    pub fn new_stream(&self, follows_legacy: bool) -> Result<Handle, Error> {
        self.fetch(|stream| {
            self.stream_create(stream, if follows_legacy { 0 } else { STREAM_NON_BLOCKING })
        })
    }

    pub fn new_event(&self, kind: EventKind) -> Result<Handle, Error> {
        self.fetch(|event| self.event_create(event, kind as u32))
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

    /// Has a thread of the driver's call a function once a stream gets there. The function must make no
    /// CUDA call.
    ///
    /// Only the older of the two ways also calls it after a fault, and NVIDIA means to remove that one.
    pub fn call_back<F: FnOnce() + Send + 'static>(
        &self,
        stream: Handle,
        function: F,
    ) -> Result<(), Error> {
        extern "system" fn call<F: FnOnce()>(data: *mut c_void) {
            // SAFETY: the driver passes the box from below, once.
            let function = unsafe { Box::from_raw(data.cast::<F>()) };
            let _ = catch_unwind(AssertUnwindSafe(function));
        }
        extern "system" fn call_with_status<F: FnOnce()>(_: Handle, _: u32, data: *mut c_void) {
            call::<F>(data);
        }
        let data = Box::into_raw(Box::new(function));
        // SAFETY: a call that fails has not taken the box.
        let take_back = |_: &Error| drop(unsafe { Box::from_raw(data) });
        let code = match self.stream_add_callback(stream, call_with_status::<F>, data.cast(), 0) {
            NOT_SUPPORTED => self.launch_host_func(stream, call::<F>, data.cast()),
            code => code,
        };
        self.check(code).inspect_err(take_back)
    }

    /// Holds a stream's later work back until an event is done.
    pub fn hold_back(&self, stream: Handle, event: Handle) -> Result<(), Error> {
        self.check(self.stream_wait_event(stream, event, 0))
    }

    pub fn synchronize(&self, event: Handle) -> Result<(), Error> {
        self.check(self.event_synchronize(event))
    }

    pub fn synchronize_stream(&self, stream: Handle) -> Result<(), Error> {
        self.check(self.stream_synchronize(stream))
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
pub struct Scope {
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
