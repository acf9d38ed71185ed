//! What the thread's last sleeps have done to its core.

use super::bands::NAP;

/// For this many naps after a longer sleep the core is *drowsy*: the hypervisor's polling has shrunk,
/// and a nap wakes several times later until that has doubled its way back from 10 µs.
const DROWSY_NAPS: u8 = 6;

/// A nap that lasts this much longer than a full one was not polled through, and leaves the core drowsy.
const WAKING: f64 = 12.0;

/// A shorter nap does not rest a drowsy core, since the polling grows no longer than the naps that it misses.
pub(super) const RESTING: f64 = NAP / 2.5;

#[derive(Clone, Copy, Default)]
pub(crate) struct Core {
    /// The longest sleep since the caller's code last ran, or zero if there were only naps.
    pub cooled_by: f64,
    /// Whether a warm-up has followed the last long sleep.
    pub is_warmed: bool,
    drowsy_naps: u8,
}

impl Core {
    /// A core that has just slept for long.
    pub(super) const DROWSY: Self =
        Self { cooled_by: 0.0, is_warmed: false, drowsy_naps: DROWSY_NAPS };

    /// Notes a sleep or a block that ended `late`, or early if that is negative.
    pub fn slept(&mut self, length: f64, late: f64) {
        let (lasted, length) = (length + late, length + late.min(0.0));
        if length > NAP {
            self.drowsy_naps = DROWSY_NAPS;
            self.cooled_by = self.cooled_by.max(length);
            self.is_warmed = false;
        } else if lasted > NAP + WAKING {
            self.drowsy_naps = DROWSY_NAPS;
        } else if lasted > RESTING {
            self.drowsy_naps = self.drowsy_naps.saturating_sub(1);
        }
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
