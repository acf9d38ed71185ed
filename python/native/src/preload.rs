//! The preload library, which has the process's settings and its report.

use std::sync::OnceLock;

use gpunap_protocol::{Control, Settings};
use gpunap_report::{Cost, Kind, Way};

use crate::failure::Failure;

static CONTROL: OnceLock<&Control> = OnceLock::new();

pub fn connect(control: &'static Control) {
    let _ = CONTROL.set(control);
}

pub fn control() -> Result<&'static Control, Failure> {
    CONTROL.get().copied().ok_or_else(|| Failure::Other("the preload library is missing".into()))
}

pub fn settings() -> Result<Settings, Failure> {
    Ok((control()?.tuning)().apply(Settings::default()))
}

pub fn count(kind: Kind, way: Way, calls: u64, cost: Cost) {
    CONTROL.get().inspect(|control| (control.count)(kind, way, calls, cost));
}

/// Runs code whose calls of the driver are not the program's.
pub fn unwatched<T>(act: impl FnOnce() -> T) -> T {
    let step_aside = |is_aside| CONTROL.get().inspect(|control| (control.step_aside)(is_aside));
    step_aside(true);
    let result = act();
    step_aside(false);
    result
}
