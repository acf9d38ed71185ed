//! The counters that a job's processes share, the report that is made of them, and the one verdict that `run`,
//! `status`, `compare` and `bench` give.

mod estimate;
#[cfg(target_os = "linux")]
mod ledger;
#[cfg(target_os = "linux")]
mod report;
mod text;
mod verdict;

pub use estimate::{Estimate, Rate};
#[cfg(target_os = "linux")]
pub use ledger::{
    Cost, Identity, Inbox, Kind, Launches, Lease, Ledger, Mark, Mode, Page, Process, SharedLedger,
    Switches, Throttling, Trial, Way, children_cpu, command_name, cpu_of_process, own_command,
    own_cpu, tell_uncounted, thread_sleeps,
};
#[cfg(target_os = "linux")]
pub use report::Report;
pub use text::{Seconds, printable};
pub use verdict::{Choice, Effect, NOTABLE_CPU, PRICE, choose};
