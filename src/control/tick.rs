//! The timer's tick, on a host where sleeps end only at multiples of one.
//!
//! A clock should report it, since finding it out costs a few late waits.

use super::bands::{NAP, PATIENCE};

/// Each sleep that wakes far too late counts for a tick, and each other one against. This much shows a tick.
const SHOWN: i8 = 3;

/// The count's range. On a busy host a fifth of the sleeps wake that late, often several in a row, so a timer
/// that has been fine takes more convincing.
const EVIDENCE: (i8, i8) = (-8, 2 * SHOWN);

/// Twice the coarsest tick in use. A sleep that wakes later shows only that the process was stopped.
const STOPPED: f64 = 32e3;

#[derive(Default)]
pub(super) struct Tick {
    reported: f64,
    /// The latest that any of the late sleeps woke, and the count.
    latest: f64,
    evidence: i8,
    lapses: f64,
    has_lapsed: bool,
}

impl Tick {
    pub fn report(&mut self, tick: f64) {
        self.reported = tick;
    }

    /// Zero if the timer is fine.
    pub fn length(&self) -> f64 {
        let found =
            if self.evidence >= SHOWN && !self.has_lapsed { 1.25 * self.latest } else { 0.0 };
        self.reported.max(found)
    }

    /// Leaves it to the next sleep to confirm a tick that was found. A wait that spins because of one would
    /// never learn better.
    pub fn age(&mut self, paid: f64) {
        self.has_lapsed |= paid >= self.lapses;
    }

    /// Weighs a sleep that woke `late` where up to `usual` is normal. Returns whether it tells of
    /// sleeps of its length, and not of the timer or a stall.
    pub fn observe(&mut self, late: f64, usual: f64, paid: f64) -> bool {
        let (was_fine, is_excessive) = (self.length() == 0.0, late > NAP + 3.0 * usual);
        if is_excessive && late < STOPPED {
            self.latest = if self.evidence <= 0 { late } else { self.latest.max(late) };
            self.evidence = (self.evidence + 1).min(EVIDENCE.1);
            self.lapses = paid + PATIENCE * self.latest;
            self.has_lapsed = false;
        } else if !is_excessive {
            self.evidence = (self.evidence - 1).max(EVIDENCE.0);
        }
        was_fine && !is_excessive
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(lateness: &[f64]) -> Tick {
        let mut tick = Tick::default();
        lateness.iter().for_each(|&late| _ = tick.observe(late, 5.0, 0.0));
        tick
    }

    #[test]
    fn neither_hiccups_nor_being_stopped_pass_for_a_tick() {
        assert_eq!(
            after(&[5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 9e2, 9e2, 9e2, 9e2].repeat(10)).length(),
            0.0
        );
        assert_eq!(after(&[90e3; 10]).length(), 0.0);
    }

    #[test]
    fn a_run_of_late_sleeps_is_a_tick_until_that_lapses() {
        let mut tick = after(&[3e3, 9e3, 5e3]);
        assert!(tick.length() >= 9e3);
        tick.age(1e9);
        assert_eq!(tick.length(), 0.0);
    }
}
