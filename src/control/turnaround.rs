//! What a long sleep does to the caller's own code.
//!
//! The *turnaround* is the time from one wait's successful poll to the next launch mark or wait.
//! Where it is longer after long sleeps than after naps, the difference is the *chill*: latency
//! that no poll can see. Each style is tried now and then while the other is in use.

use super::Outcome;
use super::host::{Host, NAP};
use super::recent::Recent;

/// Each style is tried this many times before the two are compared.
const ENOUGH: usize = 4;

/// A chill outlasts the sleep that caused it: on an H100's host, one wait of naps among long sleeps
/// left the caller as cold as they did. Naps count as warm only once they have gone on for this long.
const SETTLING: f64 = 30e3;

/// After the first, a trial is made each time waiting has cost this many times what the trial may.
const PATIENCE: f64 = 100.0;

/// Shorter waits never go cold, and may be followed by different code in the caller.
const MIN_RUN_TIME: f64 = 3.0 * NAP;

/// A cost that rules going cold out, and is still finite when multiplied by a chance of zero.
const FORBIDDING: f64 = 1e12;

#[derive(Default)]
pub(super) struct Turnaround {
    warm: Recent<8>,
    cold: Recent<8>,
    /// How long the waits since the last cold one have lasted together.
    warm_for: f64,
    /// How many more waits the trial of naps goes on for.
    trial_left: u32,
    last_trial: Option<f64>,
}

impl Turnaround {
    pub fn observe(&mut self, outcome: &Outcome, run_time: f64) {
        let Some(turnaround) = outcome.turnaround.filter(|_| run_time >= MIN_RUN_TIME) else {
            return;
        };
        if outcome.pace.went_cold() {
            self.cold.push(turnaround);
            self.warm_for = 0.0;
        } else {
            if self.warm_for >= SETTLING {
                self.warm.push(turnaround);
            }
            self.warm_for += run_time;
        }
    }

    /// Comparing the usual cold one with the slowest of the warm keeps a caller whose own work
    /// varies from looking chilled.
    pub fn chill(&self) -> f64 {
        if self.warm.len().min(self.cold.len()) < ENOUGH {
            return 0.0;
        }
        (self.cold.quantile(0.5) - self.warm.quantile(0.85)).max(0.0)
    }

    /// The cost that this wait should put on going cold: the chill's, or for a trial nothing or
    /// more than it could save.
    pub fn cost_of_going_cold(&mut self, remaining: f64, price: f64, host: &Host) -> f64 {
        // A slow caller both burns CPU and is late.
        let cost = |time: f64| (1.0 + price) * time;
        let known = cost(self.chill());
        if remaining < MIN_RUN_TIME || self.cold.len() < ENOUGH {
            return known;
        }
        if host.is_coarse() && cost(self.cold.quantile(0.5)) < remaining {
            // A trial that began before the timer was found coarse would now be spun through.
            self.trial_left = 0;
        }
        if self.trial_left > 0 {
            self.trial_left -= 1;
            return FORBIDDING;
        }
        if self.warm_for > 0.0 {
            return if known > 0.0 && self.begins_trial(known, host) { 0.0 } else { known };
        }
        let (naps, nap) = host.naps(remaining, 0);
        let staying_warm = if nap.cost.is_short() { naps * nap.cost.cpu } else { remaining };
        let extra = staying_warm - host.sleep_cost(remaining, 0).cpu;
        let waits = (SETTLING / remaining).ceil() + ENOUGH as f64;
        // The chill cannot exceed the whole turnaround.
        let could_pay = cost(self.cold.quantile(0.5)) > extra;
        if could_pay && self.begins_trial(waits * extra.max(nap.cost.cpu), host) {
            self.trial_left = waits as u32 - 1;
            return FORBIDDING;
        }
        known
    }

    /// Begins a trial that may cost `stake`, if one is due.
    fn begins_trial(&mut self, stake: f64, host: &Host) -> bool {
        let is_due = self.last_trial.is_none_or(|last| host.paid() - last >= PATIENCE * stake);
        if is_due {
            self.last_trial = Some(host.paid());
        }
        is_due
    }
}
