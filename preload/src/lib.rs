//! The library that `gpunap run` loads into other programs.
//!
//! **The program's call is made at once, unchanged. In the modes `nap` and `spin`, this library makes no driver call
//! of its own and changes no flag. It only decides how long the thread sleeps between two of the driver's own looks.**
//!
//! Each module uses only those below it:
//!
//! - `control` is what the Python package calls.
//! - `loader` gets in: between the program and the driver, and between the driver and the C library.
//! - `current` runs the calling thread's part, with the real clock and real sleeps.
//! - `process` has the settings and the output.
//! - `watch` decides. It is safe code that is given the time: misses in, sleeps out.
//! - `calls` says what each of the driver's functions means.

#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]

mod calls;
#[allow(unsafe_code)]
mod control;
#[allow(unsafe_code)]
mod current;
#[allow(unsafe_code)]
mod loader;
#[allow(unsafe_code)]
mod process;
mod watch;
