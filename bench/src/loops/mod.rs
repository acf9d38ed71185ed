//! The launch-and-wait loops that are measured.

mod choose;
mod contract;
mod deep;
mod single;
mod streams;
mod totals;

pub(crate) use choose::choose;
pub(crate) use contract::Loop;
pub(crate) use totals::{Overheads, Totals};
