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

/// After that, a trial is made each time waiting has cost this many times what the trial may.
const PATIENCE: f64 = 100.0;

/// Shorter waits never go cold, and may be followed by different code in the caller.
const MIN_RUN_TIME: f64 = 3.0 * NAP;

/// A cost that rules going cold out, and is still finite when multiplied by a chance of zero.
const FORBIDDING: f64 = 1e12;

#[derive(Default)]
pub(super) struct Turnaround {
    warm: Recent<8>,
    cold: Recent<8>,
    last_went_cold: bool,
    last_trial: f64,
}

impl Turnaround {
    pub fn observe(&mut self, outcome: &Outcome, run_time: f64) {
        if let Some(turnaround) = outcome.turnaround.filter(|_| run_time >= MIN_RUN_TIME) {
            self.last_went_cold = outcome.pace.went_cold();
            if outcome.pace.went_cold() { &mut self.cold } else { &mut self.warm }.push(turnaround);
        }
    }

    /// Comparing the quickest of the cold with the slowest of the warm keeps a caller whose own
    /// work varies from looking chilled.
    pub fn chill(&self) -> f64 {
        if self.warm.len().min(self.cold.len()) < ENOUGH {
            return 0.0;
        }
        (self.cold.quantile(0.15) - self.warm.quantile(0.85)).max(0.0)
    }

    /// The cost that this wait should put on going cold: the chill's, or for a trial nothing or
    /// more than it could save.
    pub fn cost_of_going_cold(&mut self, remaining: f64, price: f64, host: &Host) -> f64 {
        // A slow caller both burns CPU and is late.
        let cost = |time: f64| (1.0 + price) * time;
        let known = cost(self.chill());
        if remaining < MIN_RUN_TIME || (!self.last_went_cold && known == 0.0) {
            return known;
        }
        let (naps, nap) = host.naps(remaining, 0);
        let staying_warm = if nap.cost.is_short() { naps * nap.cost.cpu } else { remaining };
        let napping = staying_warm - host.sleep_cost(remaining, 0).cpu;
        let is_due = |stake: f64| host.paid() - self.last_trial >= PATIENCE * stake;
        let trial = if self.last_went_cold {
            // The chill cannot exceed the whole turnaround.
            let could_pay = self.cold.len() >= ENOUGH && cost(self.cold.quantile(0.15)) > napping;
            (could_pay && (self.warm.len() < ENOUGH || is_due(staying_warm))).then_some(FORBIDDING)
        } else {
            (known > 0.0 && is_due(known)).then_some(0.0)
        };
        if trial.is_some() {
            self.last_trial = host.paid();
        }
        trial.unwrap_or(known)
    }
}
