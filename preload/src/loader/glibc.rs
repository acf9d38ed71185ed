//! Loading beside any C library, since every child of the program inherits `LD_PRELOAD`.
//!
//! Functions that Rust's runtime and the static unwinder call, and that an old glibc lacks, are supplied here. They are
//! hidden, so the program keeps glibc's own. Those that musl lacks are used only if they are there.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

use super::elf::find_library;

type Dlvsym = unsafe extern "C" fn(*mut c_void, *const c_char, *const c_char) -> *mut c_void;
type Handler = Option<extern "C" fn()>;
type AtFork = unsafe extern "C" fn(Handler, Handler, Handler, *mut c_void) -> c_int;

std::arch::global_asm!(
    ".pushsection .data.rel.ro, \"aw\"",
    ".balign 8",
    ".weak dlvsym, __register_atfork",
    ".globl gpunap_dlvsym, gpunap_at_fork",
    ".hidden gpunap_dlvsym, gpunap_at_fork",
    "gpunap_dlvsym: .quad dlvsym",
    "gpunap_at_fork: .quad __register_atfork",
    ".popsection",
);

unsafe extern "C" {
    safe static gpunap_dlvsym: Option<Dlvsym>;
    safe static gpunap_at_fork: Option<AtFork>;
}

/// Only glibc has it.
pub fn dlvsym() -> Option<Dlvsym> {
    gpunap_dlvsym
}

/// Has the child of each fork call a function, which must be safe there.
pub fn in_each_fork(handler: extern "C" fn()) {
    // SAFETY: this is what `pthread_atfork` calls. The library is never unloaded, so it gives no handle.
    gpunap_at_fork.map(|register| unsafe { register(None, None, Some(handler), null_mut()) });
}

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "b"
    };
}

macro_rules! supply {
    ($($name:literal = $function:ident,)*) => {$(
        std::arch::global_asm!(
            ".pushsection .text",
            ".balign 4",
            concat!(".globl ", $name),
            concat!(".hidden ", $name),
            concat!(".type ", $name, ", @function"),
            concat!($name, ": ", jump!(), " {}"),
            ".popsection",
            sym $function,
        );
    )*};
}

supply! {
    "stat64" = status_of_path,
    "fstat64" = status_of_descriptor,
    "_dl_find_object" = find_object,
}

unsafe extern "C" fn status_of_path(path: *const c_char, status: *mut libc::stat64) -> c_int {
    // SAFETY: on both architectures the system call fills in the same structure as the function.
    unsafe { libc::syscall(libc::SYS_newfstatat, libc::AT_FDCWD, path, status, 0) as c_int }
}

unsafe extern "C" fn status_of_descriptor(descriptor: c_int, status: *mut libc::stat64) -> c_int {
    // SAFETY: as above.
    unsafe { libc::syscall(libc::SYS_fstat, descriptor, status) as c_int }
}

/// The start of a `struct dl_find_object`.
#[repr(C)]
struct Object {
    flags: usize,
    code: [usize; 2],
    link_map: usize,
    unwind_table: usize,
}

/// Finds the unwind table of the code at an address, which is all that the unwinder reads.
unsafe extern "C" fn find_object(address: usize, place: *mut Object) -> c_int {
    let found = find_library(|library| {
        let code = library.ranges(libc::PT_LOAD).find(|it| it.contains(&address))?;
        let unwind_table = library.ranges(libc::PT_GNU_EH_FRAME).next().map_or(0, |it| it.start);
        Some(Object { flags: 0, code: [code.start, code.end], link_map: 0, unwind_table })
    });
    // SAFETY: the caller gives room for an object.
    found.map(|object| unsafe { place.write(object) }).map_or(-1, |()| 0)
}
