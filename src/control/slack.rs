//! How long the device has other work for, after the work that is waited for. Lateness within that is free.

/// Two run times of the launch behind. Both are zero if there is none.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Slack {
    /// What nine in ten last at least, and what half do.
    pub short: f64,
    pub usual: f64,
}

impl Slack {
    pub(super) fn of(run_times: &mut [f32]) -> Self {
        run_times.sort_unstable_by_key(|time| time.to_bits());
        let at = |place: usize| run_times.get(place).map_or(0.0, |&time| time.into());
        Self { short: at(run_times.len() / 10), usual: at(run_times.len() / 2) }
    }

    /// The expected time for which a wait this late leaves the device idle.
    pub(super) fn idle_time(self, late: f64) -> f64 {
        ((late - self.short).max(0.0) + 2.0 * (late - self.usual).max(0.0)) / 3.0
    }
}
