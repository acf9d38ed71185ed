//! Waits that are too brief for a sleep to pay. Planning one takes a few microseconds, in which it may end.

/// A nap within this long saves next to no CPU, and blocking takes about as much.
const BRIEF: f64 = 50.0;

/// Whether the last wait was brief, for each of 64 classes of keys.
pub struct Brief(u64);

impl Brief {
    pub const NONE: Self = Self(0);

    /// How long to leave a wait alone.
    pub fn delay(&self, key: u64) -> f64 {
        if self.0 & bit(key) == 0 { 0.0 } else { BRIEF }
    }

    pub fn note(&mut self, key: u64, length: f64) {
        self.0 = if length < BRIEF { self.0 | bit(key) } else { self.0 & !bit(key) };
    }
}

fn bit(key: u64) -> u64 {
    1 << (key >> 58)
}
