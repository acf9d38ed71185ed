//! Running sums over all of an engine's waits, which are cheap enough to read after each one.

use super::outcome::Outcome;
use crate::control::Host;

/// Times are microseconds. The last wait counts by a rough figure, which the next one corrects.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// The estimated latency.
    pub latency: f64,
    /// The upper bound on it.
    pub latency_bound: f64,
    /// The CPU that timed sleeps took, by the host model.
    pub sleep_cpu: f64,
    /// The number of blocks that were timed on the device. The latency of any other is left out, since
    /// the call that blocked may have had work of its own to wait for.
    pub timed_blocks: u64,
}

impl Totals {
    pub(super) fn add(&mut self, wait: &Outcome, latency: f64, bound: f64) {
        let is_timed_block = wait.block_lateness(0.0).is_some();
        self.sleep_cpu += wait.sleep_cpu;
        self.timed_blocks += u64::from(is_timed_block);
        if is_timed_block || !wait.was_woken {
            self.latency += latency;
            self.latency_bound += bound;
        }
    }

    /// With a wait that has not been learned from yet.
    pub(super) fn with_unsettled(mut self, wait: &Outcome, host: &Host) -> Self {
        let sighting = wait.sighting(host);
        let end = (sighting.miss + sighting.hit) / 2.0;
        self.add(wait, wait.hit - end, wait.latency_bound(host));
        self
    }
}
