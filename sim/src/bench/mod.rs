//! The measurements behind `gpunap bench` and `gpunap calibrate`, on any [`Rig`].
//!
//! This module serves the command-line tool and the tests. It is not part of the stable interface.

mod calibrate;
mod loops;
mod measure;
mod peers;
mod rig;
pub mod shapes;
mod strategy;

pub use calibrate::calibrate;
pub use measure::{Figures, Plan, measure};
pub use rig::{Rig, SimRig};
pub use strategy::Strategy;
