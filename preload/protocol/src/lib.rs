//! What `gpunap run` and the library that it preloads tell each other: settings on the way in, and
//! counts and a trace on the way out.

#![cfg(target_os = "linux")]

mod ledger;
mod settings;
#[allow(unsafe_code)]
mod shared;
#[allow(unsafe_code)]
mod trace;

pub use ledger::{Kind, Ledger, Nap, Way};
pub use settings::{Mode, Settings, variable};
pub use trace::Trace;
