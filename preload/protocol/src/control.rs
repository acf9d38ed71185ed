//! How the Python package drives the preload library. The two may come from different installations.

use std::ffi::c_char;
use std::time::Duration;

use gpunap_report::{Cost, Kind, Mode, Way};

use crate::settings::Settings;

/// The library exports this as `gpunap_control_2`. Any change to it, or to a type in it, needs a new number.
#[repr(C)]
pub struct Control {
    /// The settings in force.
    pub tuning: extern "C" fn() -> Tuning,
    /// Begins to sleep in the driver's waits, in a process that was started without the library. The settings must
    /// be in range.
    pub enable: extern "C" fn(Tuning),
    /// Says whether this thread's waits are left to spin.
    pub pause: extern "C" fn(bool),
    /// Says whether this thread's calls are gpunap's own, and so are neither slept in nor counted.
    pub step_aside: extern "C" fn(bool),
    /// Counts so many calls for the report.
    pub count: extern "C" fn(Kind, Way, u64, Cost),
    /// Lends the report so far, as a line of JSON and then its text.
    pub report: extern "C" fn(extern "C" fn(*const c_char)),
}

/// The settings that Python can change. Times are nanoseconds. A figure that is not set is zero.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Tuning {
    pub off: bool,
    pub mode: Mode,
    target_latency: u64,
    target_percentile: f64,
    max_latency: u64,
}

impl Tuning {
    /// That part of these settings.
    pub fn of(settings: &Settings) -> Self {
        let nanos = |time: Option<Duration>| {
            time.map_or(0, |time| time.as_nanos().try_into().unwrap_or(u64::MAX))
        };
        let [target_latency, max_latency] =
            [settings.target_latency, settings.max_latency].map(nanos);
        let target_percentile = settings.target_percentile.unwrap_or(0.0);
        Self {
            off: settings.off,
            mode: settings.mode,
            target_latency,
            target_percentile,
            max_latency,
        }
    }

    /// These settings, with this in place of that part.
    pub fn apply(self, settings: Settings) -> Settings {
        let time = |nanos| (nanos > 0).then(|| Duration::from_nanos(nanos));
        let [target_latency, max_latency] = [self.target_latency, self.max_latency].map(time);
        let target_percentile = Some(self.target_percentile).filter(|&it| it > 0.0);
        Settings {
            off: self.off,
            mode: self.mode,
            target_latency,
            target_percentile,
            max_latency,
            ..settings
        }
    }
}
