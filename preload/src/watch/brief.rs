//! Waits that are too brief for a sleep to pay, and are kept from the engine.
//!
//! Planning takes a few microseconds, in which such a wait may end. And even a nap slows the program's own code after
//! it: Python loops lost up to three times the nap's CPU.

use gpunap::internals::ALWAYS_BRIEF;

/// The slowing of the program's code, in naps' CPU.
const SLOWING: f64 = 3.0;

/// No longer wait is brief. It has room for a long sleep, whose slowing the engine measures and weighs itself.
const NEVER_BRIEF: f64 = 400.0;

/// After brief waits of this long in all, one goes to the engine anyway, which keeps the cost of a nap up to date.
const RECHECK: f64 = 10e3;

pub struct Brief {
    /// Whether the last wait was brief, for each of 64 classes of keys.
    classes: u64,
    /// What a nap's CPU would cost if it were latency.
    pub nap_as_latency: f64,
    last_ended: f64,
    unchecked: f64,
}

impl Brief {
    pub const NONE: Self =
        Self { classes: 0, nap_as_latency: 0.0, last_ended: 0.0, unchecked: 0.0 };

    /// How long to leave a wait alone.
    pub fn delay(&self, key: u64, is_event: bool, began: f64) -> f64 {
        if self.classes & bit(key) == 0 || self.unchecked > RECHECK {
            0.0
        } else {
            self.limit(is_event, began)
        }
    }

    pub fn note(&mut self, key: u64, is_event: bool, began: f64, ended: f64) {
        let is_brief = ended - began < self.limit(is_event, began);
        self.classes = if is_brief { self.classes | bit(key) } else { self.classes & !bit(key) };
        let spun = if is_brief { ended - began } else { 0.0 };
        self.unchecked = if self.unchecked > RECHECK { 0.0 } else { self.unchecked + spun };
        self.last_ended = ended;
    }

    /// A thread that runs little code between its waits has little to slow. An event usually has more work behind
    /// it, which hides the slowing.
    fn limit(&self, is_event: bool, began: f64) -> f64 {
        let slowing = if is_event { 0.0 } else { SLOWING * self.nap_as_latency };
        slowing.min(began - self.last_ended).clamp(ALWAYS_BRIEF, NEVER_BRIEF)
    }
}

fn bit(key: u64) -> u64 {
    1 << (key >> 58)
}
