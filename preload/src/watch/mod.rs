//! What a thread does about its waits. Times are microseconds, and are given.
//!
//! - `thread` follows one thread's calls and looks, and asks the engine for each sleep.
//! - `looks` tells a wait from the driver's other reads of the clock.
//! - `brief` keeps the briefest waits from the engine.
//! - `backlog` is the rule for a full queue.
//! - `pool` has the engines, which threads share.
//! - `cost` says how a call waited, and what that cost.
//! - `usage` counts the time in which a thread uses the GPU, and that in which it works.

mod backlog;
mod brief;
mod cost;
mod looks;
mod pool;
mod thread;
mod usage;

pub use cost::Waited;
pub use looks::Look;
pub use pool::{Pool, Seat};
pub use thread::{Job, Thread};
