//! How a call waited, and what that cost.

use gpunap::internals::{Totals, Work};
use gpunap_report::{Cost, Kind, Way};

/// A block's lateness cannot be seen, but grows with the CPU that it takes on this thread. For each microsecond of
/// that, PyTorch, JAX and CuPy programs lost the first of these in time, their own cold code included, and took the
/// second in further CPU, mostly on a thread of the driver's. A bare C loop loses about two thirds as much.
const BLOCK_PER_CPU: (f64, f64) = (7.5, 2.5);

/// The CPU that a synchronize and a small copy take in any mode, which is no part of their block.
const OWN_WORK: (f64, f64) = (3.0, 7.0);

/// CPU beyond this is the call's own work, and says nothing of its block.
const MOST_FOR_BLOCK: f64 = 65.0;

/// A call that was off the core for less than this did not block.
const LEAST_BLOCK: f64 = 10.0;

/// No block takes this much CPU.
const LEAST_SPIN: f64 = 500.0;

pub const SECONDS: f64 = 1e-6;

/// A call or a wait that is over.
#[derive(Clone, Copy, Debug)]
pub struct Waited {
    pub kind: Kind,
    pub way: Way,
    pub cost: Cost,
    pub work: Work,
    pub began: f64,
    pub ended: f64,
    /// The seconds by which a sleep or a block made it late.
    pub lateness: Option<f64>,
}

/// The sums of one or more waits with misses.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub waited: f64,
    pub asleep: f64,
    pub engine: Totals,
    /// That of the last one with a sleep.
    pub lateness: Option<f64>,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.waited += other.waited;
        self.asleep += other.asleep;
        self.lateness = self.lateness.or(other.lateness);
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
    /// If it did nothing but wait, it spun unseen. On a crowded host, a spin gets little of a core, but never sleeps.
    pub fn spun(self, has_slept: impl FnOnce() -> bool) -> Option<(Way, Cost)> {
        let has_spun = self.cpu > LEAST_SPIN && (self.cpu > self.length / 2.0 || !has_slept());
        has_spun.then(|| (Way::NotCovered, Cost::spinning(self.cpu * SECONDS)))
    }

    /// Only a block that the mode has caused is a saving.
    pub fn blocked(self, kind: Kind, way: Way) -> Option<(Way, Cost)> {
        let off_core = Some(self.length - self.cpu).filter(|&time| time >= LEAST_BLOCK)?;
        let own_work = if kind == Kind::Copy { OWN_WORK.1 } else { OWN_WORK.0 };
        let cpu = self.cpu.clamp(own_work, MOST_FOR_BLOCK) - own_work;
        let [waited, off_core, added, bound] =
            [self.length, off_core - BLOCK_PER_CPU.1 * cpu, BLOCK_PER_CPU.0 * cpu, self.length]
                .map(|time| time * SECONDS);
        let own = Cost { waited, ..Cost::default() };
        Some((
            way,
            if way == Way::Blocked { Cost::sleeping(waited, off_core, added, bound) } else { own },
        ))
    }
}
