//! The one state machine of a wait, and what it learns. It reads no clock and never sleeps.
//!
//! A [`Wait`] is begun once a first poll has missed. It is then asked for each [`Step`], told what came
//! of that, and ended. The [`Engine`] is what lasts from one wait to the next.

mod engine;
mod machine;
mod models;
mod outcome;

pub(crate) use engine::{Engine, Settings};
pub(crate) use machine::{Start, Step, Turn, Wait};
pub(crate) use models::KeyRef;
