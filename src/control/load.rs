//! How the thread has lately used its core, which decides what the next sleep costs.

/// A sleep that is over within this long is a *nap*. KVM and Linux's guests poll through that much by default, and no
/// processor goes into deep sleep for it, so a nap is cheap and leaves the core warm.
pub(crate) const NAP: f64 = 200.0;

/// The time over which the load is averaged, which is Linux's own.
const MEMORY: f64 = 46e3;

/// A thread that runs or naps for this share of its time is *loaded*. Some hosts wake such a thread from a long sleep
/// almost as from a nap. Whether this one does is learned.
const LOADED: f64 = 1.0 / 6.0;

#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    share: f64,
    /// How often KVM has halved the time that it polls for. It does so after each long sleep, and doubles it again after
    /// each nap that it has only just missed.
    halvings: u8,
    /// The time since the last wait ended that the caller may have spent off the core.
    away: f64,
    /// The longest sleep since the caller's code last ran, and whether it was under load. It has left the core *cold*.
    pub cooled_by: Option<(f64, bool)>,
    /// Whether a warm-up has followed the last long sleep.
    pub is_warmed: bool,
}

impl Load {
    /// Notes `count` sleeps or a block, of which the last ended `late`, or early if that is negative.
    pub fn slept(&mut self, length: f64, late: f64, count: f64) {
        let (lasted, length) = (length + late, length + late.min(0.0));
        self.halvings = match lasted / NAP {
            ..0.4 => self.halvings,
            ..1.06 => self.halvings.saturating_sub(1),
            _ => (self.halvings + 1).min(5),
        };
        if length <= NAP {
            self.share += (1.0 - self.share) * count * lasted.clamp(0.0, NAP) / MEMORY;
            return;
        }
        if self.cooled_by.is_none_or(|(longest, _)| length > longest) {
            self.cooled_by = Some((length, self.is_loaded(length)));
        }
        self.share *= (-lasted / MEMORY).exp();
        self.is_warmed = false;
    }

    /// Notes that the caller is back, after this long.
    pub fn caller_ran(&mut self, time: f64) {
        self.share *= (-time / MEMORY).exp();
        (self.away, self.cooled_by, self.is_warmed) = (self.away + time, None, false);
    }

    pub fn wait_ended(&mut self) {
        self.away = 0.0;
    }

    /// Whether the thread is loaded for a sleep of this length.
    pub fn is_loaded(self, length: f64) -> bool {
        if length <= NAP { self.halvings == 0 } else { length <= self.longest_loaded() }
    }

    /// The longest sleep in the middle of which it still is.
    pub(super) fn longest_loaded(self) -> f64 {
        if self.share > LOADED { 2.0 * MEMORY * (self.share / LOADED).ln() } else { 0.0 }
    }

    /// The time in naps that keeps it loaded, for each wait of this length.
    pub(super) fn upkeep(self, length: f64) -> f64 {
        (LOADED * (length + self.away)).min(length)
    }
}
