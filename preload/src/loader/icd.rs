//! Watching OpenCL's calls.
//!
//! Whichever loader a program links or opens, that asks the vendor's library for its platforms, and makes every later
//! call through the dispatch table that they point to. So hooks go into that table, as the platforms are handed over.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Acquire;

use gpunap_report::Kind;

use super::elf::find_library;
use super::{imports, symbol};
use crate::calls::Call;
use crate::calls::opencl::{is_driver, table};
use crate::{current, process};

type Find = unsafe extern "C" fn(*const c_char) -> *mut c_void;
type List = unsafe extern "C" fn(u32, *const *const *const AtomicUsize, *mut u32) -> i32;

const FIND: &CStr = c"clGetExtensionFunctionAddress";
const LIST: &CStr = c"clIcdGetPlatformIDsKHR";

/// The work items that count as much as one of CUDA's blocks.
const ITEMS_PER_BLOCK: usize = 64;

static REAL_FIND: AtomicUsize = AtomicUsize::new(0);
static REAL_LIST: AtomicUsize = AtomicUsize::new(0);

pub fn is_entry(name: &CStr) -> bool {
    name == FIND || name == LIST
}

/// Notes the function that a hook is to call. It returns `false` if that is not the driver's, or not the one noted before.
fn note(real: &AtomicUsize, found: usize) -> bool {
    find_library(|library| library.holds(found).then(|| is_driver(library.path))) == Some(true)
        && symbol::set_once(real, found)
}

/// What to hand out in place of a function that was found by this name.
pub fn substitute(name: &CStr, found: *mut c_void) -> *mut c_void {
    let (real, ours) = if name == FIND {
        (&REAL_FIND, find as Find as _)
    } else {
        (&REAL_LIST, list as List as _)
    };
    if is_entry(name) && process::running().is_some() && note(real, found as usize) {
        ours
    } else {
        found
    }
}

unsafe extern "C" fn find(name: *const c_char) -> *mut c_void {
    // SAFETY: this is the function that was asked for, and a name that it has found is terminated.
    unsafe {
        let found = transmute::<usize, Find>(REAL_FIND.load(Acquire))(name);
        if found.is_null() { found } else { substitute(CStr::from_ptr(name), found) }
    }
}

unsafe extern "C" fn list(
    room: u32,
    platforms: *const *const *const AtomicUsize,
    count: *mut u32,
) -> i32 {
    // SAFETY: this is the function that was asked for. If it succeeds, there is a platform, which begins with a pointer
    // to a table of at least OpenCL 1.0's functions.
    unsafe {
        let status = transmute::<usize, List>(REAL_LIST.load(Acquire))(room, platforms, count);
        if status == 0 && room > 0 && !platforms.is_null() {
            imports::redirect();
            for &(place, real, ours) in HOOKS {
                let slot = &*(**platforms).add(place);
                if note(real, slot.load(Acquire)) {
                    find_library(|library| {
                        is_driver(library.path).then(|| library.replace(slot, ours()))
                    });
                }
            }
        }
        status
    }
}

fn copy(bytes: usize) -> Call {
    Call { kind: Kind::OpenCl, ..Call::copy(Some(bytes)) }
}

fn launch(kernel: usize, dimensions: usize, sizes: usize) -> Call {
    let count =
        Some(dimensions as u32 as usize).filter(|&count| count <= 3 && sizes != 0).unwrap_or(0);
    // SAFETY: the program passes a size for each dimension.
    let items = (0..count)
        .map(|index| unsafe { *(sizes as *const usize).add(index) })
        .fold(1, usize::saturating_mul);
    Call::launch(kernel, [items.div_ceil(ITEMS_PER_BLOCK).try_into().unwrap_or(u32::MAX), 1, 1])
}

/// Each parameter, and the result, is passed on as a whole register.
macro_rules! hooks {
    ($($place:literal $name:ident($($argument:ident),*) => $call:expr;)*) => {
        static HOOKS: &[(usize, &AtomicUsize, fn() -> usize)] = &[$({
            static REAL: AtomicUsize = AtomicUsize::new(0);
            extern "C" fn $name($($argument: usize),*) -> usize {
                type Real = unsafe extern "C" fn($($argument: usize),*) -> usize;
                // SAFETY: this is the function that was in the table, with the program's own arguments.
                current::watch($call, || unsafe { transmute::<usize, Real>(REAL.load(Acquire))($($argument),*) })
            }
            ($place, &REAL, || $name as *const () as usize)
        }),*];
    };
}

table!(hooks);
