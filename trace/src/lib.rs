//! Traces of kernels' run times: CSV files with a `duration_us` column and, optionally, a `key` and a
//! `work_size`.
//!
//! ```no_run
//! let workload = gpunap_trace::Workload::read("run.csv")?;
//! for (key, run_time) in workload.kernels() {
//!     println!("{key}: {run_time:?}");
//! }
//! # Ok::<(), gpunap_trace::TraceError>(())
//! ```

mod error;
mod number;
mod profile;
mod reader;
mod recorder;
mod row;
mod sheet;
mod source;
mod text;
mod workload;

pub use error::TraceError;
/// What `gpunap bench` reads profiles with. It is not part of the stable interface.
#[doc(hidden)]
pub use profile::{Calls, Profile, Run};
pub use row::Row;
pub use workload::Workload;
