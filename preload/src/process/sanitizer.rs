//! Letting a program start that was built with AddressSanitizer.

use std::ffi::c_char;

/// The sanitizer refuses to run behind another library, which might hide its `malloc`. This one hides
/// nothing of the kind. `ASAN_OPTIONS` is read after these defaults, so it keeps its effect.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
