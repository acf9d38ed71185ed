//! Waits that are too brief for a sleep to pay, and are kept from the engine.
//!
//! Planning takes a few microseconds, in which such a wait may end. And even a nap slows the program's own code after
//! it: Python loops lost up to three times the nap's CPU.

use gpunap::internals::ALWAYS_BRIEF;

/// The slowing of the program's code, in naps' CPU.
const SLOWING: f64 = 3.0;

pub struct Brief {
    /// Whether the last wait was brief, for each of 64 classes of keys.
    classes: u64,
    /// What a nap's CPU would cost if it were latency.
    pub nap_as_latency: f64,
    last_ended: f64,
    /// One wait in 256 goes to the engine anyway, which keeps the cost of a nap up to date.
    waits: u8,
}

impl Brief {
    pub const NONE: Self = Self { classes: 0, nap_as_latency: 0.0, last_ended: 0.0, waits: 0 };

    /// How long to leave a wait alone.
    pub fn delay(&self, key: u64, began: f64) -> f64 {
        if self.classes & bit(key) == 0 || self.waits == 0 { 0.0 } else { self.limit(began) }
    }

    pub fn note(&mut self, key: u64, began: f64, ended: f64) {
        let is_brief = ended - began < self.limit(began);
        self.classes = if is_brief { self.classes | bit(key) } else { self.classes & !bit(key) };
        (self.last_ended, self.waits) = (ended, self.waits.wrapping_add(1));
    }

    /// A thread that runs little code between its waits has little to slow.
    fn limit(&self, began: f64) -> f64 {
        (SLOWING * self.nap_as_latency).min(began - self.last_ended).max(ALWAYS_BRIEF)
    }
}

fn bit(key: u64) -> u64 {
    1 << (key >> 58)
}
