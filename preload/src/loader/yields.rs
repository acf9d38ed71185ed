//! The program's own calls of `sched_yield`.
//!
//! One may come from an allocator, from a signal handler, or from a thread that can be cancelled at any instruction. So
//! our part calls neither the allocator nor the loader, is not entered twice, and puts such a cancel off.

use std::ffi::c_int;
use std::mem::transmute;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use gpunap_report::Kind;

use super::symbol;
use crate::current;
use crate::process::{IS_COUNTING, IS_IN_YIELD, clock};
use crate::watch::Look;

type Yield = unsafe extern "C-unwind" fn() -> c_int;

const DEFERRED: c_int = 0;

unsafe extern "C-unwind" {
    fn pthread_setcanceltype(kind: c_int, before: *mut c_int) -> c_int;
    fn syscall(number: libc::c_long, ...) -> libc::c_long;
}

/// The yield that the program would call without us.
static NEXT: AtomicUsize = AtomicUsize::new(0);

pub fn find_next() {
    // SAFETY: the name is terminated.
    NEXT.store(unsafe { symbol::gpunap_find_next(c"sched_yield".as_ptr()) } as usize, Release);
}

/// The function itself or, if it is our yield, the next.
pub fn past_ours(function: usize) -> usize {
    if function == sched_yield as Yield as usize { NEXT.load(Acquire) } else { function }
}

/// A cancel unwinds through this frame, which must therefore have nothing to drop or to catch.
#[unsafe(no_mangle)]
extern "C-unwind" fn sched_yield() -> c_int {
    let next = NEXT.load(Acquire);
    // SAFETY: this is the function that the program meant to call or, before that is known, what that does.
    let real = || unsafe {
        if next == 0 {
            syscall(libc::SYS_sched_yield) as c_int
        } else {
            transmute::<usize, Yield>(next)()
        }
    };
    if next == 0 || !IS_COUNTING.load(Acquire) {
        return real();
    }
    let mut kind = DEFERRED;
    // SAFETY: each call writes one integer.
    unsafe {
        pthread_setcanceltype(DEFERRED, &mut kind);
        let missed = aside(clock::now);
        let result = real();
        missed.inspect(|&at| _ = aside(|| look(at)));
        if kind != DEFERRED {
            pthread_setcanceltype(kind, &mut kind);
        }
        result
    }
}

/// Runs our part, unless the yield has come from within that.
#[inline(always)]
fn aside<T>(part: impl FnOnce() -> T) -> Option<T> {
    IS_IN_YIELD.with(|is_in| {
        let result = (!is_in.replace(true)).then(part)?;
        is_in.set(false);
        Some(result)
    })
}

#[inline(never)]
fn look(at: f64) {
    current::look(Look::OwnYield, Kind::Query, at);
}
