//! What a measurement is to cover.

use std::time::Duration;

use crate::strategy::Strategy;

/// What to measure.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The strategies to report. `spin` runs whether or not it is among them.
    pub strategies: Vec<Strategy>,
    /// The target of [`Strategy::Gpunap`].
    pub target_latency: Option<Duration>,
    /// The percentile that every target is for, if not the mean.
    pub target_percentile: Option<f64>,
    /// A cap on each strategy's measured time.
    pub time_limit: Option<Duration>,
    /// The most waits that the warm-up takes.
    pub warm_up_waits: usize,
    /// Whether to launch the kernels. Without them, every wait finds the stream idle.
    pub launches: bool,
    /// The number of launches in flight, under the strategies that [can](Strategy::can_go_deep).
    pub depth: usize,
    /// The number of streams. With several, the depth is 1.
    pub streams: usize,
}

impl Plan {
    /// Replays a whole workload under these strategies.
    pub fn new(strategies: Vec<Strategy>) -> Self {
        Self {
            strategies,
            target_latency: None,
            target_percentile: None,
            time_limit: None,
            warm_up_waits: 100,
            launches: true,
            depth: 1,
            streams: 1,
        }
    }
}
