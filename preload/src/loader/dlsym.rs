//! A `dlsym` that hands out hooks in place of the driver's functions, and passes everything else on.

use std::ffi::{CStr, c_char, c_void};

use super::hooks::{HOOKS, Hook};
use super::icd;
use super::setup::start;
use super::symbol::{self, Dlsym, gpunap_find_next, in_same_library, next_dlsym};
use crate::process;

/// The real `dlsym` searches from its caller's library, so it has to be jumped to, not called.
#[cfg(target_arch = "x86_64")]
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
        "mov rdx, [rsp + 24]",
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

/// The same. A jump through `x16` may land on any function's entry under branch protection.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "hint #34",
        "stp x29, x30, [sp, #-32]!",
        ".cfi_def_cfa_offset 32",
        ".cfi_offset x29, -32",
        ".cfi_offset x30, -24",
        "mov x29, sp",
        "stp x0, x1, [sp, #16]",
        "mov x2, x30",
        "bl {route}",
        "mov x16, x0",
        "ldp x0, x1, [sp, #16]",
        "ldp x29, x30, [sp], #32",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "br x16",
        ".cfi_endproc",
        route = sym route,
    )
}

/// Chooses the function that serves a call of `dlsym`.
unsafe extern "C" fn route(
    library: *mut c_void,
    name: *const c_char,
    caller: *const c_void,
) -> Dlsym {
    // SAFETY: `dlsym` takes a terminated name.
    let (hook, opencl) = unsafe { (hook_named(name), beginning_with(b"cl", name)) };
    if opencl.is_some_and(icd::is_entry)
        && ![libc::RTLD_DEFAULT, libc::RTLD_NEXT].contains(&library)
    {
        return find_in_vendor;
    }
    let Some(hook) = hook else { return next_dlsym() };
    // A library that our hooks call must not be sent back to them.
    let is_caller = |address| in_same_library(caller, address);
    if !symbol::is_first_copy() || is_caller(next_dlsym() as _) {
        return next_dlsym();
    }
    match hook.symbol.next() {
        Some(next) if library == libc::RTLD_NEXT || is_caller(next.as_ptr()) => next_dlsym(),
        _ => find_hooked,
    }
}

/// # Safety
/// The name must be null or terminated.
unsafe fn beginning_with<'a>(start: &[u8; 2], name: *const c_char) -> Option<&'a CStr> {
    // SAFETY: as required of the caller. A byte is read only after one that is not the last.
    unsafe {
        // Not even `strlen` works while a sanitizer is looking up the real one.
        let does = !name.is_null() && *name as u8 == start[0] && *name.add(1) as u8 == start[1];
        does.then(|| CStr::from_ptr(name))
    }
}

/// # Safety
/// As above.
unsafe fn hook_named(name: *const c_char) -> Option<&'static Hook> {
    // SAFETY: as required of the caller.
    let name = unsafe { beginning_with(b"cu", name) }?;
    HOOKS.iter().copied().find(|hook| hook.symbol.name == name)
}

/// `dlsym`, for an entry to an OpenCL driver.
unsafe extern "C" fn find_in_vendor(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the arguments are those of a call of `dlsym`, whose result for a handle does not depend on its caller.
    unsafe { icd::substitute(CStr::from_ptr(name), next_dlsym()(library, name)) }
}

/// `dlsym`, for the name of a hook. The search on the program's behalf comes last, so that `dlerror`
/// tells of that one.
unsafe extern "C" fn find_hooked(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the arguments are those of a call of `dlsym`.
    unsafe {
        let Some(hook) = hook_named(name) else { return next_dlsym()(library, name) };
        start();
        let (in_driver, exists) = (hook.symbol.in_driver(), hook.symbol.next().is_some());
        let found = next_dlsym()(library, name);
        if !exists && (found == (hook.export)() || library == libc::RTLD_NEXT) {
            // Our export must not make a program believe that there is a driver. This search fails.
            return gpunap_find_next(name);
        }
        let is_drivers = in_driver.is_some_and(|address| address.as_ptr() == found);
        if is_drivers && process::running().is_some() { (hook.stand_in)() } else { found }
    }
}
