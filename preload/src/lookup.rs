//! The ways in which a program finds the driver's functions at run time, made to find our hooks.
//!
//! A hook is handed out only in place of the very address that the driver exports under the hook's
//! name. So a version of a function that is unknown here is left alone.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;

use crate::hooks::{HOOKS, Hook};
use crate::process;
use crate::symbol::{Dlsym, next_dlsym};

/// The real `dlsym` searches from its caller's library, so it has to be jumped to, not called.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "endbr64",
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "call {route}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "jmp rax",
        ".cfi_endproc",
        route = sym route,
    )
}

/// Chooses the function that serves a call of `dlsym`.
unsafe extern "C" fn route(library: *mut c_void, name: *const c_char) -> Dlsym {
    // SAFETY: `dlsym` takes a terminated name.
    match unsafe { hook_named(name) } {
        Some(hook) if library != libc::RTLD_NEXT || hook.symbol.next().is_none() => find_hooked,
        _ => next_dlsym(),
    }
}

/// # Safety
/// The name must be null or terminated.
unsafe fn hook_named(name: *const c_char) -> Option<&'static Hook> {
    // SAFETY: as required of the caller.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?;
    name.to_bytes()
        .starts_with(b"cu")
        .then(|| HOOKS.iter().copied().find(|hook| hook.symbol.name == name))?
}

/// `dlsym`, for the name of a hook. The search on the program's behalf comes last, so that `dlerror`
/// tells of that one.
unsafe extern "C" fn find_hooked(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the arguments are those of a call of `dlsym`.
    unsafe {
        let Some(hook) = hook_named(name) else { return next_dlsym()(library, name) };
        let (in_driver, exists) = (hook.symbol.in_driver(), hook.symbol.next().is_some());
        let found = next_dlsym()(library, name);
        if found == (hook.export)() && !exists {
            // Our export must not make a program believe that there is a driver. This search fails.
            return std::hint::black_box(next_dlsym()(libc::RTLD_NEXT, name));
        }
        let is_drivers = in_driver.is_some_and(|address| address.as_ptr() == found);
        if is_drivers && process::is_on() { (hook.stand_in)() } else { found }
    }
}

/// Replaces what a successful `cuGetProcAddress` has found for `name`, if there is a hook for it.
///
/// # Safety
/// The arguments must be those of that call.
pub unsafe fn substitute(name: *const c_char, place: *mut *mut c_void) {
    // SAFETY: the driver has just read the one and written the other.
    let (name, place) = unsafe { (CStr::from_ptr(name).to_bytes(), &mut *place) };
    let Some(found) = NonNull::new(*place) else { return };
    let mut forms = HOOKS.iter().filter(|hook| hook.symbol.name.to_bytes().starts_with(name));
    if let Some(hook) = forms.find(|hook| hook.symbol.in_driver() == Some(found)) {
        *place = (hook.stand_in)();
    }
}
