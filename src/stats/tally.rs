//! The running counts behind the statistics, for one key or for a whole waiter.

use super::series::Series;

/// The number of waits over which "recent" latency is averaged. Fewer, and one oversleep flips the
/// verdict on the target; more, and the verdict lags a change by seconds.
const RECENT_WAITS: u64 = 256;

/// How waits spent their time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Activity {
    pub polls: u64,
    pub blocks: u64,
    pub asleep: f64,
    pub awake: f64,
}

/// What a finished wait is believed to have been.
#[derive(Clone, Copy)]
pub(crate) struct Measurement {
    pub run_time: f64,
    pub latency: f64,
    pub latency_bound: f64,
    pub is_estimate: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Tally {
    pub already_done: u64,
    pub activity: Activity,
    pub run_time: Series,
    pub latency: Series,
    pub latency_bounds: f64,
    pub recent_latency: f64,
    /// The number of waits whose latency was inferred rather than seen.
    pub estimated: u64,
}

impl Default for Tally {
    /// The two histograms take 13 and 11 KiB.
    fn default() -> Self {
        Self {
            already_done: 0,
            activity: Activity::default(),
            run_time: Series::new(1.0, 3600e6),
            latency: Series::new(0.1, 10e6),
            latency_bounds: 0.0,
            recent_latency: 0.0,
            estimated: 0,
        }
    }
}

impl Tally {
    /// One that will never allocate again.
    pub fn reserved() -> Self {
        let mut tally = Self::default();
        tally.run_time.reserve();
        tally.latency.reserve();
        tally
    }

    /// Counts a wait, which has a measurement if it succeeded.
    pub fn add(&mut self, activity: Activity, wait: Option<Measurement>) {
        self.activity.polls += activity.polls;
        self.activity.blocks += activity.blocks;
        self.activity.asleep += activity.asleep;
        self.activity.awake += activity.awake;
        let Some(wait) = wait else { return };
        self.run_time.record(wait.run_time);
        self.latency.record(wait.latency);
        self.latency_bounds += wait.latency_bound;
        self.estimated += u64::from(wait.is_estimate);
        let span = self.latency.count().min(RECENT_WAITS) as f64;
        self.recent_latency += (wait.latency - self.recent_latency) / span;
    }
}
