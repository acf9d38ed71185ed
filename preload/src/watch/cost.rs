//! How a call waited, and what that cost.

use gpunap::internals::{Totals, Work};
use gpunap_report::{Cost, Kind, Way};

/// A block is taken to be this many times as late as the CPU that it took on this thread. About as much again is
/// spent on a thread of the driver's, and the two add up to about the lateness.
const LATE_PER_CPU: f64 = 2.0;

/// No host's blocks were later than the first on average. The second is taken as the bound.
const LATEST_BLOCK: (f64, f64) = (600.0, 1e3);

/// A call that was off the core for less than this did not block.
const LEAST_BLOCK: f64 = 10.0;

/// No block takes this much CPU.
const LEAST_SPIN: f64 = 500.0;

const SECONDS: f64 = 1e-6;

/// A call or a wait that is over.
#[derive(Clone, Copy, Debug)]
pub struct Waited {
    pub kind: Kind,
    pub way: Way,
    pub cost: Cost,
    pub work: Work,
    pub began: f64,
    pub ended: f64,
}

/// The sums of one or more waits with misses.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub waited: f64,
    pub asleep: f64,
    pub engine: Totals,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.waited += other.waited;
        self.asleep += other.asleep;
        self.engine = self.engine.plus(other.engine);
    }

    /// Without a sleep, it spun for this reason.
    pub fn outcome(self, reason: Way) -> (Way, Cost) {
        if self.asleep == 0.0 {
            return (reason, Cost::spinning(self.waited * SECONDS));
        }
        let Totals { latency, latency_bound, sleep_cpu } = self.engine;
        let [waited, off_core, added, bound] =
            [self.waited, (self.asleep - sleep_cpu).max(0.0), latency, latency_bound]
                .map(|time| time * SECONDS);
        (Way::Polled, Cost::sleeping(waited, off_core, added, bound))
    }
}

/// A long call that showed no miss, and the CPU that it took.
#[derive(Clone, Copy)]
pub struct Silent {
    pub length: f64,
    pub cpu: f64,
}

impl Silent {
    /// If it did nothing but wait, it spun unseen.
    pub fn spun(self) -> Option<(Way, Cost)> {
        let kept_its_core = self.cpu > LEAST_SPIN.max(self.length / 2.0);
        kept_its_core.then(|| (Way::NotCovered, Cost::spinning(self.cpu * SECONDS)))
    }

    /// Only a block that the mode has caused is a saving.
    pub fn blocked(self, way: Way) -> Option<(Way, Cost)> {
        let off_core = Some(self.length - self.cpu).filter(|&time| time >= LEAST_BLOCK)?;
        let late = (LATE_PER_CPU * self.cpu).min(off_core).min(LATEST_BLOCK.0);
        let [waited, off_core, added, bound] =
            [self.length, off_core - late / LATE_PER_CPU, late, self.length.min(LATEST_BLOCK.1)]
                .map(|time| time * SECONDS);
        let own = Cost { waited, ..Cost::default() };
        Some((
            way,
            if way == Way::Blocked { Cost::sleeping(waited, off_core, added, bound) } else { own },
        ))
    }
}
