//! Finding the library's thread-locals without the loader, which may allocate for that.
//!
//! On x86-64 the linker sends every such question here. On aarch64 the loader does not allocate for a library that the
//! program was started with.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

static IS_SAME_IN_EACH_THREAD: AtomicBool = AtomicBool::new(false);

/// How far they lie from a thread's own address, or zero if the loader has to be asked.
static OFFSET: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" {
    fn __real___tls_get_addr(question: &[usize; 2]) -> usize;
}

std::arch::global_asm!(
    ".pushsection .text",
    ".globl __wrap___tls_get_addr",
    ".hidden __wrap___tls_get_addr",
    "__wrap___tls_get_addr: jmp {}",
    ".popsection",
    sym find,
);

/// Asks the loader for the last time.
///
/// # Safety
/// The program must have been started with this library.
pub unsafe fn fix() {
    thread_local!(static ANY: u8 = const { 0 });
    IS_SAME_IN_EACH_THREAD.store(true, Relaxed);
    // Called through a pointer, the question cannot be moved ahead of that.
    black_box::<fn()>(|| ANY.with(|it| _ = black_box(it)))();
}

/// The question is the library's number, and a place among its thread-locals.
extern "C" fn find(question: &[usize; 2]) -> usize {
    let thread: usize;
    // SAFETY: this reads the thread pointer, which the platform's ABI defines.
    unsafe { std::arch::asm!("mov {}, fs:0", out(reg) thread, options(nostack, readonly)) };
    let (place, offset) = (thread.wrapping_add(question[1]), OFFSET.load(Relaxed));
    if offset != 0 {
        return place.wrapping_add(offset);
    }
    // SAFETY: this is the function that was meant, with its own argument.
    let found = unsafe { __real___tls_get_addr(question) };
    if IS_SAME_IN_EACH_THREAD.load(Relaxed) {
        OFFSET.store(found.wrapping_sub(place), Relaxed);
    }
    found
}
