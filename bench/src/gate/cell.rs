//! The figures for one host, workload and form.

use serde::{Deserialize, Serialize};

use super::form::Form;
use crate::measure::cost;

/// Means over the seeds, in microseconds an iteration. Latency is relative to uncontended spinning in the
/// same form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    /// The host's name.
    pub host: String,
    /// The workload's name.
    pub workload: String,
    /// How gpunap was used.
    pub form: Form,
    /// The number of waits in each run.
    pub waits: usize,
    /// gpunap's true mean latency.
    pub latency: f64,
    /// The worst iteration's time less its kernel's, less spinning's mean of the same. In a pipeline,
    /// the next iteration may make up for it.
    pub worst_wait: f64,
    /// gpunap's CPU time.
    pub cpu: f64,
    /// Blocking's mean latency.
    pub block_latency: f64,
    /// Blocking's worst iteration.
    pub block_worst_wait: f64,
    /// Blocking's CPU time.
    pub block_cpu: f64,
    /// What spinning itself loses to the host's other threads.
    #[serde(default)]
    pub host_delay: f64,
    /// The mean latency by the waiter's own statistics, over all waits.
    pub estimate: f64,
    /// The waiter's own upper bound on that mean.
    pub bound: f64,
    /// The share of waits that were handed to the driver.
    pub blocked_share: f64,
}

impl Cell {
    /// gpunap's CPU plus three times any positive latency.
    pub fn cost(&self) -> f64 {
        cost(self.cpu, self.latency)
    }

    /// The same for blocking.
    pub fn block_cost(&self) -> f64 {
        cost(self.block_cpu, self.block_latency)
    }

    /// What cells of two runs must share to be compared.
    pub(super) fn identity(&self) -> (&str, &str, Form, usize) {
        (&self.host, &self.workload, self.form, self.waits)
    }
}
