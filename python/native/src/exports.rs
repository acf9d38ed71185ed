//! What the package calls.
//!
//! Each returns zero or a [`Failure`]'s code, and leaves any text for [`gpunap_python_text`].

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use gpunap_protocol::{Control, Mode, Settings, Tuning};

use crate::failure::Failure;
use crate::waits::{Waits, Work};
use crate::{front, preload};

const TOO_LATE: &str = "the mode \"block\" must be enabled before CUDA is loaded: before importing torch, cupy \
    or any other CUDA package (in a notebook, restart the kernel first). The mode \"nap\" works at any time";

thread_local! {
    static TEXT: RefCell<CString> = RefCell::default();
}

fn leave(text: String) {
    let _ = TEXT.try_with(|place| place.replace(CString::new(text).unwrap_or_default()));
}

fn status(body: impl FnOnce() -> Result<(), Failure>) -> c_int {
    let panicked = |_| Err(Failure::Other("an internal error in gpunap".into()));
    let (code, text) = match catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked) {
        Ok(()) => return 0,
        Err(Failure::Running) => return 1,
        Err(Failure::Reset) => return 4,
        Err(Failure::Empty) => return 5,
        Err(Failure::Value(text)) => (2, text),
        Err(Failure::Other(text)) => (3, text),
    };
    leave(text);
    code
}

/// A time that is given in seconds. One that is not a number is none.
fn time(name: &str, seconds: f64) -> Result<Option<Duration>, Failure> {
    let invalid = |_| Failure::Value(format!("{name} is {seconds}, which is no number of seconds"));
    (!seconds.is_nan()).then(|| Duration::try_from_secs_f64(seconds).map_err(invalid)).transpose()
}

/// This thread's last text, which is good until its next call.
#[unsafe(no_mangle)]
extern "C" fn gpunap_python_text() -> *const c_char {
    TEXT.try_with(|text| text.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Gives this library the preload library's controls. It comes before any other call.
#[unsafe(no_mangle)]
extern "C" fn gpunap_python_connect(control: &'static Control) {
    preload::connect(control);
}

/// Turns the preload library on, with the fronts that are in a folder. If it `only_checks`, it does not.
///
/// # Safety
/// The strings must be terminated.
#[unsafe(no_mangle)]
unsafe extern "C" fn gpunap_python_enable(
    target_latency: f64,
    max_latency: f64,
    target_percentile: Option<&f64>,
    mode: *const c_char,
    folder: *const c_char,
    only_checks: bool,
) -> c_int {
    // SAFETY: as required of the caller.
    let (mode, folder) =
        unsafe { (CStr::from_ptr(mode).to_string_lossy(), CStr::from_ptr(folder)) };
    status(|| {
        let given = preload::settings()?;
        let settings = Settings {
            target_latency: time("target_latency", target_latency)?.or(given.target_latency),
            target_percentile: target_percentile.copied().or(given.target_percentile),
            max_latency: time("max_latency", max_latency)?.or(given.max_latency),
            mode: mode.parse().map_err(|why| Failure::Value(format!("mode is {mode:?}: {why}")))?,
            ..given
        };
        settings.check()?;
        if only_checks || settings.off {
            return Ok(());
        }
        let control = preload::control()?;
        let enable = || (control.enable)(Tuning::of(&settings));
        match front::is_too_late() {
            true if settings.mode == Mode::Block => return Err(Failure::Other(TOO_LATE.into())),
            true => enable(),
            false => front::install(folder, enable).map_err(Failure::Other)?,
        }
        Ok(())
    })
}

/// Leaves the job's report so far, as a line of JSON and then its text.
#[unsafe(no_mangle)]
extern "C" fn gpunap_python_report() -> c_int {
    extern "C" fn take(text: *const c_char) {
        // SAFETY: the preload library lends a terminated string.
        leave(unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned());
    }
    status(|| preload::control().map(|control| (control.report)(take)))
}

/// Says whether this thread's calls are left to spin.
#[unsafe(no_mangle)]
extern "C" fn gpunap_python_pause(is_paused: bool) {
    let _ = preload::control().map(|control| (control.pause)(is_paused));
}

/// Makes a set of waits. It is never freed, since its events may die with their context first.
#[unsafe(no_mangle)]
extern "C" fn gpunap_python_new(place: &mut Option<&'static Waits>) -> c_int {
    status(|| {
        *place = Some(Box::leak(Box::new(preload::unwatched(Waits::new)?)));
        Ok(())
    })
}

/// Adds any `work`. Unless the time is not a number, it then waits that long for some work to end, and writes
/// its token. A fault has a token too.
#[unsafe(no_mangle)]
extern "C" fn gpunap_python_wait(
    waits: &Waits,
    work: Option<&Work>,
    seconds: f64,
    token: &mut u64,
) -> c_int {
    *token = 0;
    status(|| {
        preload::unwatched(|| {
            work.map(|work| waits.add(work)).transpose()?;
            let Some(timeout) = time("timeout", seconds)? else { return Ok(()) };
            let finished = waits.next(timeout)?.ok_or(Failure::Empty)?;
            *token = finished.owner;
            Ok(finished.result?)
        })
    })
}

/// Stops waiting for some work, and says whether that was still running.
#[unsafe(no_mangle)]
extern "C" fn gpunap_python_remove(waits: &Waits, token: u64) -> c_int {
    status(
        || if preload::unwatched(|| waits.remove(token)) { Err(Failure::Running) } else { Ok(()) },
    )
}
