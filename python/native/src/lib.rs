//! The native half of the Python package. Only that package relies on its functions.
//!
//! - `exports` is what the package calls, and `failure` what can come back.
//! - `waits` serves `gpunap.wait` with the library's sets, and `meter` says what those gained.
//! - `front` lets the preload library see a program's calls, and `preload` drives that library.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

#[allow(unsafe_code)]
mod exports;
mod failure;
#[allow(unsafe_code)]
mod front;
mod meter;
mod preload;
#[allow(unsafe_code)]
mod waits;
