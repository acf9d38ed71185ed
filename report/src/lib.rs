//! The counters that a job's processes share, and the report that is made of them.

#![cfg(target_os = "linux")]

mod call;
mod ledger;
mod report;
#[allow(unsafe_code)]
mod shared;
#[allow(unsafe_code)]
mod usage;

pub use call::{Cost, Kind, Way};
pub use ledger::{Ledger, Page, Process};
pub use report::{Report, Seconds};
pub use shared::SharedLedger;
pub use usage::{children_cpu, own_cpu};
