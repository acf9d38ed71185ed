//! How much of its core the thread has lately used, as the machine under a guest sees it.
//!
//! On H100 hosts, a thread that used little woke from any long sleep late and cold. One that used more woke from
//! the same sleep almost as from a nap. The constants were fitted to sleeps after bursts of 0.5 to 32 ms of spinning,
//! and to sleeps of 1.5 to 50 ms between runs of naps.

/// The time over which use is averaged, which is Linux's own.
const MEMORY: f64 = 46e3;

/// The core is *busy* above this share, and for this long afterwards.
const BUSY: (f64, f64) = (0.14, 80e3);

#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    share: f64,
    /// When the thread last got the core back.
    since: f64,
    busy_until: f64,
}

impl Load {
    /// Whether the core counts as busy for an absence of this length, which begins now.
    pub fn is_busy(&self, now: f64, length: f64) -> bool {
        self.after(now, length).busy_until > now
    }

    /// The load after such an absence.
    pub fn after(self, now: f64, length: f64) -> Self {
        let share = 1.0 - (1.0 - self.share) * ((self.since - now).min(0.0) / MEMORY).exp();
        let halfway = (-0.5 * length / MEMORY).exp();
        let busy_until = if share * halfway >= BUSY.0 { now + BUSY.1 } else { self.busy_until };
        Self { share: share * halfway * halfway, since: now + length, busy_until }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For how many of 300 sleeps of 1 ms the core is busy, after a burst.
    fn busy_sleeps(burst: f64) -> usize {
        let mut load = Load::default();
        let is_busy = |sleep: &u32| {
            let now = burst + f64::from(*sleep) * 1e3;
            let is_busy = load.is_busy(now, 990.0);
            load = load.after(now, 990.0);
            is_busy
        };
        (0..300).filter(is_busy).count()
    }

    #[test]
    fn a_burst_of_8_ms_lasts_about_100_ms_and_one_of_4_ms_does_nothing() {
        assert_eq!(busy_sleeps(4e3), 0);
        assert!((80..130).contains(&busy_sleeps(8e3)));
        assert!((110..190).contains(&busy_sleeps(1e6)));
    }
}
