//! The running counts behind the statistics, for one key or for a whole waiter.

use super::series::Series;
use crate::control::Target;

/// The number of waits over which "recent" latency is averaged. Fewer, and one oversleep flips the
/// verdict on the target; more, and the verdict lags a change by seconds.
const RECENT_WAITS: f64 = 256.0;

/// A target counts as held up to this factor above it.
const TOLERANCE: f64 = 1.25;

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
    /// How far either way the latency is uncertain.
    pub spread: f64,
    pub is_estimate: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Tally {
    pub already_done: u64,
    pub activity: Activity,
    pub run_time: Series,
    pub latency: Series,
    pub latency_bounds: f64,
    /// How much recent waits used of what the target allows, and how many there have been under it.
    pub recent_usage: (f64, f64),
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
            recent_usage: (0.0, 0.0),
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
    pub fn add(&mut self, activity: Activity, wait: Option<Measurement>, target: Option<Target>) {
        self.activity.polls += activity.polls;
        self.activity.blocks += activity.blocks;
        self.activity.asleep += activity.asleep;
        self.activity.awake += activity.awake;
        let Some(wait) = wait else { return };
        self.run_time.record(wait.run_time);
        self.latency.record(wait.latency);
        self.latency_bounds += wait.latency_bound;
        self.estimated += u64::from(wait.is_estimate);
        if let Some(target) = target {
            // A percentile takes enough waits for ten to lie past it.
            let most = target.tail.map_or(RECENT_WAITS, |tail| RECENT_WAITS.max(10.0 / tail));
            let (usage, count) = &mut self.recent_usage;
            *count = most.min(*count + 1.0);
            *usage += (target.usage(TOLERANCE, wait.latency, wait.spread) - *usage) / *count;
        }
    }
}
