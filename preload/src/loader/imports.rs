//! The driver's calls of `clock_gettime` and `sched_yield`. It makes one of them for each look of a spin.
//!
//! They are redirected in the driver's library alone, so the rest of the program never meets them. Each still does
//! what was asked, by whichever function the driver would have called.

use std::ffi::{CStr, c_int};
use std::mem::transmute;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Acquire;

use gpunap_report::Kind;

use super::elf::{Library, find_library};
use super::{symbol, yields};
use crate::calls::{cuda, opencl};
use crate::current;
use crate::process::clock;
use crate::watch::Look;

type ReadClock = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int;
type Yield = unsafe extern "C" fn() -> c_int;

/// Each is set before anything is redirected to the function that calls it.
static REAL_CLOCK: AtomicUsize = AtomicUsize::new(0);
static REAL_YIELD: AtomicUsize = AtomicUsize::new(0);

const fn kind(is_opencl: bool) -> Kind {
    if is_opencl { Kind::OpenCl } else { Kind::Other }
}

unsafe extern "C" fn read_clock<const IS_OPENCL: bool>(
    id: libc::clockid_t,
    time: *mut libc::timespec,
) -> c_int {
    // SAFETY: this is the function that the driver meant to call, with its own arguments.
    let read = || unsafe { transmute::<usize, ReadClock>(REAL_CLOCK.load(Acquire))(id, time) };
    let status = read();
    let is_ours = (status, id) == (0, clock::CLOCK);
    // SAFETY: a call that has succeeded has written the time.
    let at = if is_ours { clock::micros(unsafe { &*time }) } else { clock::now() };
    if current::look(Look::Clock(time as usize), kind(IS_OPENCL), at) { read() } else { status }
}

unsafe extern "C" fn give_way<const IS_OPENCL: bool>() -> c_int {
    let missed = clock::now();
    // SAFETY: this is the function that the driver meant to call.
    let result = unsafe { transmute::<usize, Yield>(REAL_YIELD.load(Acquire))() };
    current::look(Look::Yield, kind(IS_OPENCL), missed);
    result
}

/// Redirects both in each of the drivers' libraries that is loaded.
pub fn redirect() {
    redirect_in::<false>(cuda::is_driver);
    redirect_in::<true>(opencl::is_driver);
}

fn redirect_in<const IS_OPENCL: bool>(is_driver: fn(&CStr) -> bool) {
    if find_library(|library| is_driver(library.path).then_some(())).is_none() {
        return;
    }
    // The search takes a lock of the loader's that must come before that of the visit.
    let imports = [
        (c"clock_gettime", &REAL_CLOCK, read_clock::<IS_OPENCL> as ReadClock as usize),
        (c"sched_yield", &REAL_YIELD, give_way::<IS_OPENCL> as Yield as usize),
    ]
    .map(|(name, real, ours)| Import { name, real, ours, unbound: symbol::in_program(name) });
    find_library(|library| {
        imports
            .iter()
            .filter(|_| is_driver(library.path))
            .for_each(|import| import.redirect(library));
        None::<()>
    });
}

struct Import {
    name: &'static CStr,
    real: &'static AtomicUsize,
    ours: usize,
    /// What the loader will put in a slot that it has yet to bind.
    unbound: Option<usize>,
}

impl Import {
    fn redirect(&self, library: &Library) {
        for slot in library.imports(self.name) {
            // Until the first call, a slot leads back into its own library.
            let bound = Some(slot.load(Acquire)).filter(|&to| !library.holds(to)).or(self.unbound);
            let Some(real) = bound.filter(|&to| to != self.ours && to != 0) else { continue };
            let real = yields::past_ours(real);
            // A slot that leads elsewhere than the first did is another tool's, which may be calling ours.
            if real != 0 && symbol::set_once(self.real, real) {
                library.replace(slot, self.ours);
            }
        }
    }
}
