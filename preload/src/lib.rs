//! The library that `gpunap run` loads into other programs.
//!
//! It stands between a program and the CUDA driver. Before a call that would spin, it waits with the
//! controller until the call has nothing left to wait for, and then makes it. Wherever that might
//! change what the program sees, it *steps aside*: it makes the call at once.
//!
//! - `lookup` gets `hooks` into the program, however that finds the driver's functions.
//! - `copy` says which copies block.
//! - `thread` is what a thread does at a launch and at a wait, by its `history`.
//! - `watch` polls the work, and `hazards` knows what other threads do meanwhile.
//! - `process` has the settings and the output.

#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]

mod copy;
#[allow(unsafe_code)]
mod driver;
#[allow(unsafe_code)]
mod glibc;
mod hazards;
mod history;
#[allow(unsafe_code)]
mod hooks;
#[allow(unsafe_code)]
mod lookup;
mod meter;
#[allow(unsafe_code)]
mod process;
#[allow(unsafe_code)]
mod symbol;
mod thread;
mod watch;
