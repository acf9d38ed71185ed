//! The one state machine of a wait, and what it learns. It reads no clock and never sleeps.
//!
//! A [`Wait`] is begun once a first poll has missed. It is then asked for each [`Step`], told what came
//! of that, and ended. The [`Engine`] is what lasts from one wait to the next. A [`Watcher`] drives both
//! where the looks are the driver's own.

mod engine;
mod host;
mod machine;
mod models;
mod outcome;
mod totals;
mod watcher;

pub(crate) use engine::{Engine, Settings};
pub(crate) use machine::{Start, Step, Turn, Wait};
pub(crate) use models::KeyRef;
pub use totals::Totals;
pub use watcher::{Sleep, Watcher};
