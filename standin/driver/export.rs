//! Exporting functions by name, and finding them as `cuGetProcAddress` does.

use std::ffi::{CStr, c_char};
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::device::Status;

const PER_THREAD_FORM: u64 = 2;

pub fn give<T>(place: &mut T, value: T) -> Status {
    *place = value;
    Ok(())
}

pub fn log(function: &str) {
    static LOG: LazyLock<Option<File>> = LazyLock::new(|| {
        File::options().append(true).create(true).open(std::env::var_os("STANDIN_LOG")?).ok()
    });
    if let Some(mut log) = LOG.as_ref().filter(|_| function.starts_with("cu")) {
        thread_local!(static NUMBER: u64 = THREADS.fetch_add(1, Relaxed));
        static THREADS: AtomicU64 = AtomicU64::new(0);
        let line = format!("{}.{} {function}\n", std::process::id(), NUMBER.with(|it| *it));
        let _ = log.write_all(line.as_bytes());
    }
}

/// Exports each function under its name, with its `Status` as a `CUresult`.
macro_rules! export {
    ($(fn $name:ident($($argument:tt: $type:ty),*) $body:block)*) => {
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $name($($argument: $type),*) -> u32 {
                crate::export::log(stringify!($name));
                #[allow(clippy::redundant_closure_call)]
                let status: Status = (|| $body)();
                status.err().unwrap_or(0)
            }
        )*
        pub(crate) const EXPORTS: &[(&str, *const ())] = &[$((stringify!($name), $name as _)),*];
    };
}

/// Treats the status of another export as this one's.
pub fn like(code: u32) -> Status {
    if code == 0 { Ok(()) } else { Err(code) }
}

/// What a stream's handle means in a per-thread form.
pub fn per_thread(stream: usize) -> usize {
    if stream == 0 { crate::device::PER_THREAD } else { stream }
}

/// The newest form of a function that a caller of this version knows, or null. From version 99000
/// there is a `_v9` of `cuStreamSynchronize`, as a later driver might have.
pub fn find(name: *const c_char, version: i32, flags: u64) -> *const () {
    // SAFETY: the caller passes a terminated string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let versions: &[&str] = match (&*name, version) {
        ("cuCtxSynchronize", ..13000) | ("cuGetProcAddress", ..12000) => &[""],
        (_, 99000..) => &["_v9", "_v2", ""],
        _ => &["_v2", ""],
    };
    let forms: &[&str] = if flags == PER_THREAD_FORM { &["_ptsz", "_ptds", ""] } else { &[""] };
    let exports = || crate::EXPORTS.iter().chain(crate::copies::EXPORTS);
    let mut names = versions.iter().flat_map(|v| forms.iter().map(move |form| (v, form)));
    names
        .find_map(|(v, form)| exports().find(|export| export.0 == format!("{name}{v}{form}")))
        .map_or(std::ptr::null(), |export| export.1)
}
