//! What the thread's last sleeps have done to its core.

use super::bands::NAP;

/// For this many naps after a longer sleep the core is *drowsy*: the hypervisor's polling has shrunk,
/// and a nap wakes several times later until that has doubled its way back from 10 µs.
const DROWSY_NAPS: u8 = 6;

/// A nap that lasts this much longer than a full one was not polled through, and leaves the core drowsy.
const WAKING: f64 = 12.0;

/// A shorter nap does not rest a drowsy core, since the polling grows no longer than the naps that it misses.
pub(super) const RESTING: f64 = NAP / 2.5;

/// A hypervisor may treat a thread that naps or runs for part of its time as *busy*, and wake it from a long sleep
/// almost as from a nap. On H100 hosts a seventh of the time was enough, and some naps do not count.
const BUSY_SHARE: f64 = 0.2;

/// The time in long sleeps that naps have made up for. The core is busy above the first, and is kept at the second,
/// which takes the 8 ms that made those hosts treat it so. More than the third is forgotten.
const RESERVE: (f64, f64, f64) = (15e3, 35e3, 80e3);

#[derive(Clone, Copy, Default)]
pub(crate) struct Core {
    /// The longest sleep since the caller's code last ran, or zero if there were only naps.
    pub cooled_by: f64,
    /// Whether a warm-up has followed the last long sleep.
    pub is_warmed: bool,
    drowsy_naps: u8,
    reserve: f64,
    /// What the caller has taken from it since the last wait ended.
    away: f64,
    /// Whether it was busy before the first long sleep since the caller's code last ran.
    was_busy: bool,
}

impl Core {
    /// A core that has just slept for long.
    pub(super) const DROWSY: Self = Self {
        cooled_by: 0.0,
        is_warmed: false,
        drowsy_naps: DROWSY_NAPS,
        reserve: 0.0,
        away: 0.0,
        was_busy: false,
    };

    /// A core that is kept busy.
    pub(super) const BUSY: Self = Self { drowsy_naps: 0, reserve: RESERVE.1, ..Self::DROWSY };

    /// Notes a sleep or a block that ended `late`, or early if that is negative. It was the last of `count` like it.
    pub fn slept(&mut self, length: f64, late: f64, count: f64) {
        let (lasted, length) = (length + late, length + late.min(0.0));
        if length > NAP {
            self.was_busy = self.is_busy();
            self.reserve = (self.reserve - count * lasted).max(0.0);
            self.drowsy_naps = DROWSY_NAPS;
            self.cooled_by = self.cooled_by.max(length);
            self.is_warmed = false;
            return;
        }
        let napped = count * lasted.clamp(0.0, NAP + WAKING);
        self.reserve = (self.reserve + napped * (1.0 - BUSY_SHARE) / BUSY_SHARE).min(RESERVE.2);
        if lasted > NAP + WAKING {
            self.drowsy_naps = DROWSY_NAPS;
        } else if lasted > RESTING {
            self.drowsy_naps = self.drowsy_naps.saturating_sub(1);
        }
    }

    /// Notes time that may not have been spent on the core. A caller that does use it makes an idle core's sleeps
    /// as cheap as a busy one's, which is then learned.
    pub fn was_away(&mut self, time: f64) {
        self.reserve = (self.reserve - time).max(0.0);
        self.away = (self.away + time).min(RESERVE.1);
    }

    pub fn wait_ended(&mut self) {
        self.away = 0.0;
    }

    /// The time in naps that keeps it busy, for each wait of this length.
    pub(super) fn upkeep(self, length: f64) -> f64 {
        BUSY_SHARE * (length + self.away)
    }

    /// The same core, once it has been made busy.
    pub(super) fn kept_busy(self) -> Self {
        Self { reserve: self.reserve.max(RESERVE.1), was_busy: true, ..self }
    }

    /// The longest sleep that keeps it busy, if the rest of the distance is napped through.
    pub(super) fn busy_sleep(self, distance: f64) -> f64 {
        let spare = (self.reserve - RESERVE.1) * BUSY_SHARE;
        let is_busy = self.is_busy() || self.reserve > RESERVE.0;
        if is_busy { (1.0 - BUSY_SHARE) * distance + spare } else { 0.0 }
    }

    pub fn is_busy(self) -> bool {
        if self.is_cold() { self.was_busy } else { self.reserve > RESERVE.0 }
    }

    pub fn caller_ran(&mut self) {
        (self.cooled_by, self.is_warmed) = (0.0, false);
    }

    pub fn is_cold(self) -> bool {
        self.cooled_by > 0.0
    }

    pub fn is_drowsy(self) -> bool {
        self.drowsy_naps > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn naps_make_a_core_busy_until_it_has_been_away_for_long() {
        let mut core = Core::default();
        core.slept(190.0, 5.0, 45.0);
        assert!(core.is_busy() && (8e3..8.1e3).contains(&core.busy_sleep(10e3)));
        core.was_away(25e3);
        assert!(!core.is_busy() && core.busy_sleep(10e3) == 0.0);
    }

    #[test]
    fn a_nap_that_is_held_up_does_not() {
        let mut core = Core::default();
        core.slept(190.0, 50e3, 1.0);
        assert!(!core.is_busy());
    }

    #[test]
    fn naps_after_a_long_sleep_allow_another_before_the_caller_has_run() {
        let mut core = Core::default();
        core.slept(10e3, 100.0, 1.0);
        core.slept(190.0, 5.0, 45.0);
        assert!(core.busy_sleep(10e3) > 7e3);
    }
}
