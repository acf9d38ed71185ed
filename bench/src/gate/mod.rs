//! The gate: gpunap against blocking in the simulator, on every host and workload, in every form.
//!
//! A [`Cell`] is one host, workload and [`Form`], averaged over seeds, and must keep every [`Rule`].
//! Each run is a plain loop over the whole workload in a fresh simulation, and every wait counts.

mod args;
mod cell;
mod command;
mod form;
mod grid;
mod replay;
mod report;
mod rule;
mod saved;
mod suite;

pub use args::Args;
pub use cell::Cell;
pub use command::run;
pub use form::Form;
pub use report::report;
pub use rule::Rule;
