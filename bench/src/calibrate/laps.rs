//! A launch-and-wait loop whose every part is timed. All figures are microseconds.

use std::time::Duration;

use gpunap::{Clock, Error};
use gpunap_sim::internals::{SLEEP_QUANTILES, Sleep, duration, micros};

use crate::rig::Rig;

/// Two sleeps this long put a hypervisor off polling through the next one.
const LONG_SLEEP: f64 = 1e3;

/// How a loop waits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    /// For a kernel of the loop's length.
    Spin,
    Block,
    /// A sleep of that length, and a query that hits.
    Sleep,
    /// The same after long sleeps.
    DrowsyNap,
    /// A sleep of that length, and a query that misses.
    EarlyNap,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Lap {
    /// How late its sleep woke, that sleep's CPU, and the query after it.
    late: f64,
    sleep_cpu: f64,
    pub query: f64,
    /// The launch that followed.
    pub launch: f64,
    /// Its whole time, less the kernel's.
    pub overhead: f64,
}

pub(super) struct Laps {
    way: Way,
    pub length: f64,
    laps: Vec<Lap>,
    /// The CPU of the whole process, over all laps.
    cpu: Duration,
}

impl Laps {
    pub fn new(way: Way, length: f64) -> Self {
        Self { way, length, laps: Vec::new(), cpu: Duration::ZERO }
    }

    /// Adds laps for about this long, and at least two.
    pub fn run(&mut self, rig: &mut impl Rig, time: f64) -> Result<(), Error> {
        let kernel = match self.way {
            Way::Spin | Way::Block => self.length,
            Way::Sleep | Way::DrowsyNap => self.length / 2.0,
            Way::EarlyNap => self.length * 2.0,
        };
        let (mut clock, end) = (rig.clock(), rig.now() + duration(time));
        rig.launch(duration(kernel))?;
        let (cpu_from, mut from) = (rig.cpu_time(), rig.now());
        for count in 1.. {
            let mut lap = self.wait(rig, &mut clock)?;
            let before = rig.now();
            let is_last = count >= 2 && before >= end;
            // Spinning on a long last kernel would make the core busy.
            rig.launch(duration(if is_last { 0.0 } else { kernel }))?;
            let now = rig.now();
            (lap.launch, lap.overhead) = (micros(now - before), micros(now - from) - kernel);
            from = now;
            self.laps.push(lap);
            if is_last {
                break;
            }
        }
        self.cpu += rig.cpu_time().saturating_sub(cpu_from);
        clock.end_wait();
        rig.synchronize()
    }

    fn wait(&self, rig: &mut impl Rig, clock: &mut impl Clock) -> Result<Lap, Error> {
        match self.way {
            Way::Spin => return rig.synchronize().map(|()| Lap::default()),
            Way::Block => return rig.block().map(|()| Lap::default()),
            Way::DrowsyNap => (0..2).for_each(|_| clock.sleep(duration(LONG_SLEEP), None)),
            Way::Sleep | Way::EarlyNap => {}
        }
        // Reading the CPU time is a system call, which would add a tenth to a nap's.
        let (before, cpu_from, from) = (rig.cpu_time(), rig.cpu_time(), rig.now());
        let cpu_from = cpu_from + cpu_from.saturating_sub(before);
        clock.sleep(duration(self.length), None);
        let late = micros(rig.now() - from) - self.length;
        let (sleep_cpu, woke) = (micros(rig.cpu_time().saturating_sub(cpu_from)), rig.now());
        let is_done = rig.query()?;
        let query = micros(rig.now() - woke);
        if !is_done {
            rig.synchronize()?;
        }
        Ok(Lap { late, sleep_cpu, query, ..Lap::default() })
    }

    pub fn mean(&self, figure: fn(&Lap) -> f64) -> f64 {
        self.laps.iter().map(figure).sum::<f64>() / self.laps.len() as f64
    }

    fn all(&self, figure: fn(&Lap) -> f64) -> Vec<f64> {
        self.laps.iter().map(figure).collect()
    }

    pub fn median(&self, figure: fn(&Lap) -> f64) -> f64 {
        quantiles(self.all(figure), [0.5])[0]
    }

    /// The CPU of a whole lap.
    pub fn cpu(&self) -> f64 {
        micros(self.cpu) / self.laps.len() as f64
    }

    pub fn sleep(&self) -> Sleep {
        let late = quantiles(self.all(|lap| lap.late), SLEEP_QUANTILES);
        Sleep { late, cpu: self.mean(|lap| lap.sleep_cpu) }
    }
}

/// There must be a value.
pub(super) fn quantiles<const N: usize>(mut values: Vec<f64>, shares: [f64; N]) -> [f64; N] {
    values.sort_by(f64::total_cmp);
    shares.map(|share| values[((values.len() - 1) as f64 * share).round() as usize])
}
