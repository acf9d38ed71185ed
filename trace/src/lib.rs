//! Traces of kernels' run times: CSV files with a `duration_us` column and, optionally, a `key`.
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
mod reader;
mod row;
mod workload;

pub use error::TraceError;
pub use row::Row;
pub use workload::Workload;
