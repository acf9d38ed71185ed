//! What a long sleep does to the caller's own code.
//!
//! The *turnaround* is the time from one wait's return to the next launch mark or wait. Where it is
//! longer after long sleeps than after naps, the difference is the *slowdown*: latency that no poll
//! can see. Whichever of the two is not known is taken to be nothing, so that it gets its trial.

use super::bands::{ENOUGH, PATIENCE};
use super::core::Core;
use super::recent::Recent;

/// No caller is taken to lose more than this to a cold core. Python loops lost up to half as much.
pub(crate) const MAX_SLOWDOWN: f64 = 500.0;

/// The cold outlasts the sleep that caused it: one wait of naps among long sleeps leaves the caller as
/// slow as they do. Naps count as warm only once they have gone on for this long.
const SETTLING: f64 = 30e3;

#[derive(Default)]
struct Times {
    recent: Recent<8>,
    lapses: f64,
}

impl Times {
    fn add(&mut self, time: f64, paid: f64, trial_cost: f64) {
        self.recent.push(time);
        self.lapses = paid + PATIENCE * trial_cost;
    }

    fn quantile(&self, share: f64, paid: f64) -> Option<f64> {
        (self.recent.len() >= ENOUGH && paid < self.lapses).then(|| self.recent.quantile(share))
    }
}

#[derive(Default)]
pub(crate) struct Turnaround {
    warm: Times,
    /// After long sleeps on an idle core, and on a busy one.
    cold: [Times; 2],
    /// How long the waits since the last cold one have lasted together.
    warm_for: f64,
}

impl Turnaround {
    pub fn observe(&mut self, turnaround: f64, run_time: f64, core: Core, paid: f64) {
        if core.is_cold() {
            self.cold[usize::from(core.is_busy())].add(turnaround, paid, MAX_SLOWDOWN);
            self.warm_for = 0.0;
        } else {
            if self.warm_for >= SETTLING {
                // Napping takes about a thirtieth of the time as CPU.
                self.warm.add(turnaround, paid, (SETTLING + run_time) / 30.0);
            }
            self.warm_for += run_time;
        }
    }

    /// The slowdown, if both kinds of wait have been seen. Comparing the usual cold one with the
    /// slowest of the warm keeps a caller whose own work varies from looking slowed.
    pub fn measured(&self, core: Core) -> Option<f64> {
        let cold = self.cold[usize::from(core.is_busy())].quantile(0.5, 0.0)?;
        Some((cold - self.warm.quantile(0.85, 0.0)?).clamp(0.0, MAX_SLOWDOWN))
    }

    /// The slowdown to plan with, on an idle core and on a busy one.
    pub fn feared(&self, paid: f64) -> [f64; 2] {
        let time = |times: &Times, share| times.quantile(share, paid).unwrap_or(0.0);
        let warm = time(&self.warm, 0.85);
        self.cold.each_ref().map(|cold| (time(cold, 0.5) - warm).clamp(0.0, MAX_SLOWDOWN))
    }
}
