//! What the preload library has in common with the command and the Python package: settings and controls on the
//! way in, and files on the way out.

#![cfg(target_os = "linux")]

#[allow(unsafe_code)]
mod batch;
mod control;
#[allow(unsafe_code)]
mod output;
mod settings;
#[allow(unsafe_code)]
mod trace;

pub use batch::Batches;
pub use control::{Control, Tuning};
pub use gpunap_report::Mode;
pub use output::{complain, note_standard_error, report_path, say, without_signals, write_report};
pub use settings::{Settings, variable};
pub use trace::{Row, Trace};
