//! The measurements behind `gpunap bench` and `gpunap calibrate`, on any [`Rig`], and the gate that
//! a change to the engine must pass in the simulator.
//!
//! This crate serves the command-line tool and the tests. It has no stable interface.

mod calibrate;
#[cfg(windows)]
#[allow(unsafe_code)]
mod cycles;
#[cfg(feature = "gate")]
pub mod gate;
#[allow(unsafe_code)]
mod gpu;
mod hosts;
mod loops;
mod measure;
mod oracle;
mod peers;
mod plan;
mod rig;
pub mod shapes;
mod sim_rig;
mod strategy;
mod told;
mod waiting;

pub use calibrate::calibrate;
pub use gpu::Gpu;
pub use hosts::{HOST_NAMES, parse_host};
pub use measure::{Figures, ROUNDS, measure};
pub use plan::Plan;
pub use rig::Rig;
pub use sim_rig::SimRig;
pub use strategy::Strategy;
