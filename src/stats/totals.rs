//! Running sums over all of an engine's waits, which are cheap enough to read after each one.

/// Times are microseconds. The last wait counts by a rough figure, which the next one corrects.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// The estimated latency.
    pub latency: f64,
    /// The upper bound on it.
    pub latency_bound: f64,
    /// The CPU that timed sleeps took, by the host model.
    pub sleep_cpu: f64,
}

impl Totals {
    /// The sums of both.
    pub fn plus(self, other: Self) -> Self {
        self.since(Self::default().since(other))
    }

    /// What has been added since an earlier reading.
    pub fn since(self, before: Self) -> Self {
        Self {
            latency: self.latency - before.latency,
            latency_bound: self.latency_bound - before.latency_bound,
            sleep_cpu: self.sleep_cpu - before.sleep_cpu,
        }
    }
}
