//! The calling thread's part, with the real clock and real sleeps.
//!
//! It runs inside the driver, which may hold its locks. So it waits for no other thread, and leaves `errno` and the
//! timer slack as they were.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use gpunap::internals::{Sleep, sleep, thread_cpu};
use gpunap_report::Kind;

use crate::calls::Call;
use crate::process::{self, IS_IN_YIELD, Process, clock};
use crate::watch::{Look, Thread};

struct Current {
    thread: RefCell<ManuallyDrop<Thread>>,
    is_aside: Cell<bool>,
    will_be_told_of_exit: Cell<bool>,
}

thread_local! {
    /// It has no destructor. Registering one takes the loader's lock, and whoever holds that may be waiting for this
    /// thread.
    static CURRENT: Current = const {
        Current {
            thread: RefCell::new(ManuallyDrop::new(Thread::new())),
            is_aside: Cell::new(false),
            will_be_told_of_exit: Cell::new(false),
        }
    };
}

/// glibc allocates for the value of any later key.
const FIRST_KEYS: libc::pthread_key_t = 32;

/// The key whose destructor ends a thread's last wait, or a negative number.
static EXIT_KEY: AtomicI64 = AtomicI64::new(-1);

pub fn prepare_for_exits() {
    unsafe extern "C" fn at_exit(_: *mut c_void) {
        stop_looking();
        CURRENT.with(|current| current.will_be_told_of_exit.set(false));
    }
    let mut key = 0;
    // SAFETY: the call writes one key, and this library is never unloaded.
    if unsafe { libc::pthread_key_create(&mut key, Some(at_exit)) } == 0 {
        EXIT_KEY.store(key.into(), Relaxed);
    }
}

/// Gives `None` if the library is off, and within our own code, as in a signal handler.
#[inline(always)]
fn with_thread<T>(act: impl FnOnce(&mut Thread, &'static Process) -> T) -> Option<T> {
    let process = process::running()?;
    CURRENT.with(|current| {
        let mut thread =
            current.thread.try_borrow_mut().ok().filter(|_| !current.is_aside.get())?;
        // SAFETY: `errno` is this thread's own, and the key's value is only a mark.
        unsafe {
            let errno = libc::__errno_location();
            let before = *errno;
            if !current.will_be_told_of_exit.get()
                && let Ok(key) = EXIT_KEY.load(Relaxed).try_into()
                && (key < FIRST_KEYS || !IS_IN_YIELD.get())
            {
                current.will_be_told_of_exit.set(true);
                libc::pthread_setspecific(key, NonNull::dangling().as_ptr());
            }
            let result = process::guarded(|| act(&mut thread, process));
            *errno = before;
            result
        }
    })
}

/// Makes a call of the program's.
#[inline]
pub fn watch<T>(call: Call, real: impl FnOnce() -> T) -> T {
    if process::is_suspended() {
        return real();
    }
    let has_entered = with_thread(|thread, process| thread.enter(process, call));
    let result = real();
    if has_entered == Some(true) {
        with_thread(|thread, process| thread.leave(process));
    }
    result
}

/// Makes a query of the program's. One that finds the work running is a miss.
pub fn query<T: Copy>(real: impl FnOnce() -> T, is_running: impl FnOnce(T) -> bool) -> T {
    let (entered, was_aside) = (clock::now(), step_aside(true));
    let result = real();
    step_aside(was_aside);
    if is_running(result) {
        look(Look::Query, Kind::Query, entered);
    } else {
        stop_looking();
    }
    result
}

/// Notes what may be a miss, and sleeps if that is called for. Returns whether it did. Outside a hook, a wait
/// is of this kind.
#[inline]
pub fn look(look: Look, kind: Kind, at: f64) -> bool {
    let act = |thread: &mut Thread, process: &Process| {
        let was_planning = thread.has_engine();
        let planned = thread.look(process, look, kind, at);
        if let Some(planned) = planned {
            take(thread, process, planned);
        }
        if was_planning || thread.has_engine() || !matches!(look, Look::Clock(_)) {
            thread.resumed(clock::now());
        }
        planned.is_some()
    };
    !process::is_suspended() && with_thread(act) == Some(true)
}

#[inline(never)]
fn take(thread: &mut Thread, process: &Process, planned: Sleep) {
    let cpu = planned.wants_cpu_time.then(thread_cpu).flatten();
    let from = clock::now();
    sleep(planned.until - from);
    let woke = clock::now();
    thread.slept(process, planned, from, woke, cpu.and_then(|before| Some(thread_cpu()? - before)));
}

/// Ends a wait that no hook has seen the end of.
pub fn stop_looking() {
    with_thread(|thread, process| thread.stop_looking(process));
}

pub fn pause(is_paused: bool) {
    with_thread(|thread, process| {
        thread.stop_looking(process);
        thread.is_paused = is_paused;
    });
}

/// Says whether this thread's calls and looks are to be passed over, and returns whether they were.
pub fn step_aside(is_aside: bool) -> bool {
    CURRENT.with(|current| current.is_aside.replace(is_aside))
}
