//! Other threads that keep waking on the simulated thread's core. Times are microseconds.
//!
//! Free gaps of random length alternate with bursts, in which a neighbour has the core. A neighbour
//! always wins it, and keeps it to the end of its burst. All figures are assumed.

use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const MEAN_GAP: f64 = 200.0;
const SHORT_BURST: Range<f64> = 5.0..20.0;
const LONG_BURST: Range<f64> = 200.0..1000.0;
const LONG_SHARE: f64 = 0.01;
const MEAN_BURST: f64 = (1.0 - LONG_SHARE) * (SHORT_BURST.start + SHORT_BURST.end) / 2.0
    + LONG_SHARE * (LONG_BURST.start + LONG_BURST.end) / 2.0;

/// Only this much at the end of a stretch is played burst by burst. The rest is taken at the mean,
/// so that a virtual hour takes no longer to simulate than this.
const PLAYED: f64 = 100e3;

/// What the neighbours did during a stretch of time.
pub(crate) struct Bursts {
    pub count: u64,
    /// Their whole length.
    pub time: f64,
    /// How far the last ran past the stretch's end.
    pub overrun: f64,
}

pub(crate) struct Crowd {
    /// Its own, so that the neighbours leave the simulation's other draws as they are.
    rng: Xoshiro256PlusPlus,
    /// What is left of the current gap.
    gap: f64,
}

impl Crowd {
    pub fn new(seed: u64) -> Self {
        Self { rng: Xoshiro256PlusPlus::seed_from_u64(!seed), gap: MEAN_GAP }
    }

    /// The bursts that interrupt this much CPU time.
    pub fn during_work(&mut self, cpu: f64) -> Bursts {
        self.play(cpu, false)
    }

    /// The bursts that begin within this much wall time.
    pub fn within(&mut self, wall: f64) -> Bursts {
        self.play(wall, true)
    }

    fn play(&mut self, length: f64, bursts_use_it_up: bool) -> Bursts {
        let mut left = length.clamp(0.0, PLAYED);
        let period = if bursts_use_it_up { MEAN_GAP + MEAN_BURST } else { MEAN_GAP };
        let skipped = (length - PLAYED).max(0.0) / period;
        let (mut count, mut time) = (skipped as u64, skipped * MEAN_BURST);
        while self.gap < left {
            let lengths = if self.rng.random_bool(LONG_SHARE) { LONG_BURST } else { SHORT_BURST };
            let burst = self.rng.random_range(lengths);
            left -= if bursts_use_it_up { self.gap + burst } else { self.gap };
            (count, time) = (count.saturating_add(1), time + burst);
            self.gap = -MEAN_GAP * (1.0 - self.rng.random::<f64>()).ln();
        }
        self.gap -= left.max(0.0);
        Bursts { count, time, overrun: (-left).max(0.0) }
    }
}
