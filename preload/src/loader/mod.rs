//! Getting in.
//!
//! - `imports` takes over the driver's own calls of `clock_gettime` and `sched_yield`, which are its looks.
//! - `hooks` stand between the program and the driver, and `dlsym` hands them out to a program that is not linked to it.
//! - `icd` puts hooks into the dispatch table of NVIDIA's OpenCL.
//! - `yields` stands in for the program's own `sched_yield`, and `locals` keeps the loader out of that.
//! - `blocking` is what hooks change in the mode `block`.
//! - `symbol` and `elf` find things, and `glibc` lets the library load beside any C library.

mod blocking;
mod dlsym;
mod elf;
mod glibc;
mod hooks;
mod icd;
mod imports;
#[cfg(all(target_arch = "x86_64", not(test)))]
mod locals;
mod setup;
mod symbol;
mod yields;

use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use self::setup::start;
use crate::calls::opencl;
use crate::{current, process};

/// Whether to look out for the driver. A library that Python has loaded waits to be told.
static IS_LOOKING_OUT: AtomicBool = AtomicBool::new(false);

/// Runs before `main`, when the environment and the working directory are still as they were given.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = {
    extern "C" fn begin() {
        // SAFETY: `errno` is this thread's own.
        let (errno, before) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
        start();
        if process::running().is_some() && symbol::is_preloaded() {
            // SAFETY: a library that is opened later cannot be found in the program until after this.
            #[cfg(all(target_arch = "x86_64", not(test)))]
            unsafe {
                locals::fix()
            };
            IS_LOOKING_OUT.store(true, Relaxed);
        }
        yields::find_next();
        __gmon_start__();
        // SAFETY: as above.
        unsafe { *errno = before };
    }
    begin
};

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn finish() {
        current::stop_looking();
        process::guarded(|| start().finish());
    }
    finish
};

/// Every library calls this as it is loaded, if it is defined, for the sake of `gprof`. That is the one sign of the
/// driver that no way of loading it avoids, not even `RTLD_DEEPBIND`.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    if IS_LOOKING_OUT.load(Relaxed) {
        imports::redirect();
    }
}

/// For a process that was started without this library.
pub fn enter_loaded_driver() {
    symbol::keep_driver();
    // Such a process gives no sign when it loads a library.
    symbol::load(opencl::LIBRARY);
    imports::redirect();
}

/// AddressSanitizer refuses to run behind another library, which might hide its `malloc`. This one hides nothing of
/// the kind. `ASAN_OPTIONS` is read after these defaults, so it keeps its effect.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
