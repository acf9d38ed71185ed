//! The running counts behind the statistics, for one key or for a whole waiter.

use hdrhistogram::Histogram;

use crate::control::{Activity, Assessment};

/// The number of waits over which "recent" latency is averaged. Fewer, and one oversleep flips
/// the verdict on the target; more, and the verdict lags a change by seconds.
const RECENT_WAITS: u64 = 256;

/// A histogram of times in microseconds, with their exact sum.
#[derive(Clone, Debug)]
pub(crate) struct Series {
    histogram: Histogram<u64>,
    /// Histogram units per microsecond.
    scale: f64,
    sum: f64,
}

impl Series {
    /// Two significant digits from `unit` up to `highest`, above which values saturate.
    fn new(unit: f64, highest: f64) -> Self {
        let histogram = Histogram::new_with_bounds(1, (highest / unit) as u64, 2)
            .expect("the bounds are constants, and valid");
        Self { histogram, scale: unit.recip(), sum: 0.0 }
    }

    fn record(&mut self, micros: f64) {
        self.histogram.saturating_record((micros * self.scale + 0.5) as u64);
        self.sum += micros;
    }

    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.count().max(1) as f64
    }

    pub fn quantile(&self, quantile: f64) -> f64 {
        self.histogram.value_at_quantile(quantile) as f64 / self.scale
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Tally {
    pub already_done: u64,
    pub activity: Activity,
    pub run_time: Series,
    pub latency: Series,
    pub recent_latency: f64,
    /// The number of waits whose latency was inferred rather than seen.
    pub estimated: u64,
}

impl Default for Tally {
    /// The two ranges take 26 and 21 KiB, which leaves room for the forecast in a key's 64 KiB.
    fn default() -> Self {
        Self {
            already_done: 0,
            activity: Activity::default(),
            run_time: Series::new(1.0, 3600e6),
            latency: Series::new(0.1, 10e6),
            recent_latency: 0.0,
            estimated: 0,
        }
    }
}

impl Tally {
    pub fn record(&mut self, wait: &Assessment) {
        self.run_time.record(wait.run_time);
        self.latency.record(wait.latency);
        self.estimated += u64::from(wait.is_estimate);
        let span = self.latency.count().min(RECENT_WAITS) as f64;
        self.recent_latency += (wait.latency - self.recent_latency) / span;
    }
}
