//! How long a warm-up takes, which also tells how cold the launch path had become.

use super::{ENOUGH, Host, MIN_MEMORY, band_of};
use crate::control::recent::Recent;

/// What a warm-up takes when nothing is cold. Whatever it takes beyond that, the next launch would
/// have taken without it, and it cures this share of that. Both as measured on an H100's host.
const WARM_WARM_UP: f64 = 7.0;
const WARM_UP_CURE: f64 = 0.8;

#[derive(Default)]
pub(super) struct Band {
    times: Recent<8>,
    expires: f64,
}

/// How late a cold launch makes the caller, where a warm-up would take `warm_up_time`.
pub(crate) fn cold_launch(warm_up_time: f64, warmed: bool) -> f64 {
    let cold = (warm_up_time - WARM_WARM_UP).max(0.0);
    if warmed { (1.0 - WARM_UP_CURE) * cold } else { cold }
}

impl Host {
    /// The time to allow for a warm-up after a sleep of this length.
    pub fn warm_up_time(&self, slept: f64) -> f64 {
        // A longer sleep's figure errs on the early side.
        let is_known = |band: &&Band| band.times.len() >= ENOUGH && self.paid < band.expires;
        let known = self.warm_ups[band_of(slept)..].iter().find(is_known);
        known.map_or((slept / 100.0).clamp(12.0, 60.0), |band| band.times.quantile(0.7))
    }

    /// How late a cold launch made the caller after such a sleep, or zero if that was never measured.
    pub fn measured_cold_launch(&self, slept: f64, warmed: bool) -> f64 {
        let times = &self.warm_ups[band_of(slept)].times;
        if times.len() >= ENOUGH { cold_launch(times.quantile(0.5), warmed) } else { 0.0 }
    }

    pub fn warmed(&mut self, slept: f64, took: f64) {
        let band = &mut self.warm_ups[band_of(slept)];
        band.times.push(took);
        band.expires = self.paid + MIN_MEMORY;
    }
}
