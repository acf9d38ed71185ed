//! What the functions return.

use std::ffi::{c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use gpunap::Error;

/// A pointer that may not be null was.
pub const GPUNAP_ERROR_NULL: c_int = -1;
/// An option is out of range.
pub const GPUNAP_ERROR_OPTION: c_int = -2;
/// A structure's `size` is not one that this version of the library knows.
pub const GPUNAP_ERROR_SIZE: c_int = -3;
/// The key is not UTF-8.
pub const GPUNAP_ERROR_KEY: c_int = -4;
/// The timeout passed. The work is still running, and can be waited for again.
pub const GPUNAP_ERROR_TIMED_OUT: c_int = -5;
/// The stream is being captured into a graph. The capture is intact.
pub const GPUNAP_ERROR_CAPTURING: c_int = -6;
/// The NVIDIA driver could not be loaded.
pub const GPUNAP_ERROR_NO_DRIVER: c_int = -7;
/// A bug in gpunap. The work may still be running.
pub const GPUNAP_ERROR_INTERNAL: c_int = -8;

/// A description of a return value, which is never null and need not be freed.
#[unsafe(no_mangle)]
pub extern "C" fn gpunap_error_string(code: c_int) -> *const c_char {
    let text = match code {
        0 => c"success",
        1.. => c"a CUDA error; cuGetErrorString describes it",
        GPUNAP_ERROR_NULL => c"a pointer that may not be null was null",
        GPUNAP_ERROR_OPTION => c"an option is out of range; gpunap.h gives the ranges",
        GPUNAP_ERROR_SIZE => c"a structure has an unknown size; start from its _INIT",
        GPUNAP_ERROR_KEY => c"the key is not UTF-8",
        GPUNAP_ERROR_TIMED_OUT => c"the wait timed out; the work is still running",
        GPUNAP_ERROR_CAPTURING => c"the stream is being captured into a graph",
        GPUNAP_ERROR_NO_DRIVER => c"no usable NVIDIA driver was found",
        GPUNAP_ERROR_INTERNAL => c"an internal error in gpunap",
        _ => c"an unknown error",
    };
    text.as_ptr()
}

pub(crate) fn code_of(error: Error) -> c_int {
    match error {
        Error::Cuda { code, .. } => c_int::try_from(code).unwrap_or(GPUNAP_ERROR_INTERNAL),
        Error::Setting { .. } => GPUNAP_ERROR_OPTION,
        Error::TimedOut { .. } => GPUNAP_ERROR_TIMED_OUT,
        Error::Capturing => GPUNAP_ERROR_CAPTURING,
        Error::NoDriver(_) => GPUNAP_ERROR_NO_DRIVER,
        _ => GPUNAP_ERROR_INTERNAL,
    }
}

/// Runs the body of an exported function, which must not unwind into C.
pub(crate) fn guarded(body: impl FnOnce() -> Result<(), c_int>) -> c_int {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(GPUNAP_ERROR_INTERNAL)).err().unwrap_or(0)
}

#[test]
fn a_panic_becomes_an_error_code() {
    assert_eq!(guarded(|| panic!("on purpose")), GPUNAP_ERROR_INTERNAL);
}
