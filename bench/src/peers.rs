//! Other projects' rules for sleeping through a kernel, re-implemented from their descriptions.
//!
//! Each keeps its state per key, and sleeps with the ordinary timer slack, as its original does.

use std::collections::HashMap;

use gpunap::Error;
use gpunap_sim::internals::{duration, micros};

use crate::rig::Rig;

/// One key's state under one rule. Times are microseconds.
pub(crate) trait Rule: Default {
    fn wait(&mut self, rig: &mut impl Rig) -> Result<(), Error>;
}

fn now(rig: &impl Rig) -> f64 {
    micros(rig.now())
}

/// The usual workaround: query, sleep 100 µs, repeat.
pub(crate) fn poll100<R: Rig>(
    rig: &mut R,
    query: impl Fn(&mut R) -> Result<bool, Error>,
) -> Result<(), Error> {
    while !query(rig)? {
        rig.sleep(duration(100.0));
    }
    Ok(())
}

/// The least of the last `N` samples.
struct Least<const N: usize> {
    samples: [f64; N],
    count: usize,
}

impl<const N: usize> Default for Least<N> {
    fn default() -> Self {
        Self { samples: [0.0; N], count: 0 }
    }
}

impl<const N: usize> Least<N> {
    fn push(&mut self, sample: f64) {
        self.samples[self.count % N] = sample;
        self.count += 1;
    }

    /// Zero while there are none.
    fn get(&self) -> f64 {
        self.samples[..self.count.min(N)].iter().copied().reduce(f64::min).unwrap_or(0.0)
    }
}

/// CudaMiner and ccminer: sleep 95% of a running mean, then spin.
#[derive(Default)]
pub(crate) struct CudaMiner {
    estimate: Option<f64>,
}

impl Rule for CudaMiner {
    fn wait(&mut self, rig: &mut impl Rig) -> Result<(), Error> {
        let (estimate, gain) = self.estimate.map_or((0.0, 0.5), |estimate| (estimate, 0.05));
        let (sleep, mut spun) = (0.95 * estimate, 0.0);
        if !rig.query()? {
            if sleep > 0.0 {
                rig.sleep(duration(sleep));
            }
            let woke = now(rig);
            rig.spin()?;
            spun = now(rig) - woke;
        }
        self.estimate = Some((1.0 - gain) * estimate + gain * (sleep + spun));
        Ok(())
    }
}

/// John the Ripper: sleep just under the least of the last 20 times, if that is 1 ms or more.
pub(crate) struct John(Least<20>);

impl Default for John {
    /// Its samples start as zeros.
    fn default() -> Self {
        Self(Least { samples: [0.0; 20], count: 20 })
    }
}

impl Rule for John {
    fn wait(&mut self, rig: &mut impl Rig) -> Result<(), Error> {
        let (start, least) = (now(rig), self.0.get());
        if least / 1.024 >= 1000.0 {
            rig.sleep(duration(least / 1.024));
        }
        rig.spin()?;
        let time = now(rig) - start;
        self.0.push(if time < least / 1.012 { time * 7.0 / 8.0 } else { time });
        Ok(())
    }
}

/// gpu-async-reactor 0.1.1: sleep until 150 µs before the least of the last 8 times.
#[derive(Default)]
pub(crate) struct Reactor(Least<8>);

impl Rule for Reactor {
    fn wait(&mut self, rig: &mut impl Rig) -> Result<(), Error> {
        let (start, least) = (now(rig), self.0.get());
        if !rig.query()? {
            if least - 150.0 >= 20.0 {
                rig.sleep(duration(least - 150.0));
                if rig.query()? {
                    self.0.push((now(rig) - start).min(least) / 2.0);
                    return Ok(());
                }
            }
            rig.spin()?;
        }
        self.0.push(now(rig) - start);
        Ok(())
    }
}

/// SILENTARMY: sleep 60% of the time left to a running mean, again and again, then spin.
#[derive(Default)]
pub(crate) struct SilentArmy {
    estimate: f64,
}

impl Rule for SilentArmy {
    fn wait(&mut self, rig: &mut impl Rig) -> Result<(), Error> {
        let start = now(rig);
        while !rig.query()? {
            let left = self.estimate - (now(rig) - start);
            if left <= 0.0 {
                rig.spin()?;
                break;
            }
            rig.sleep(duration(0.6 * left));
        }
        self.estimate = 0.995 * (0.6 * self.estimate + 0.4 * (now(rig) - start));
        Ok(())
    }
}

/// The most keys that a rule remembers, which take up to 12 MB. Its original serves a few kernels.
const MAX_KEYS: usize = 50_000;

/// A rule's state for each of the first [`MAX_KEYS`] keys that it meets. Any other is always new to it.
#[derive(Default)]
pub(crate) struct PerKey<R>(HashMap<u32, R>);

impl<R: Rule> PerKey<R> {
    pub fn wait(&mut self, key: u32, rig: &mut impl Rig) -> Result<(), Error> {
        if self.0.len() < MAX_KEYS || self.0.contains_key(&key) {
            self.0.entry(key).or_default().wait(rig)
        } else {
            R::default().wait(rig)
        }
    }
}

#[cfg(test)]
mod tests {
    use gpunap_sim::Host;

    use super::*;
    use crate::sim_rig::SimRig;

    /// The share of a wait that the rule spins through, once it has seen `waits` like it.
    fn cpu_share<R: Rule>(run_time: f64, waits: usize) -> f64 {
        let (mut rig, mut rule) = (SimRig::new(Host::desktop(), 1), R::default());
        let mut share = 0.0;
        for _ in 0..=waits {
            rig.launch(duration(run_time)).unwrap();
            let cpu = rig.cpu_time();
            rule.wait(&mut rig).unwrap();
            share = micros(rig.cpu_time() - cpu) / run_time;
        }
        share
    }

    #[test]
    fn cudaminer_starts_at_half_and_settles_near_95_percent() {
        assert!((cpu_share::<CudaMiner>(50e3, 1) - 0.525).abs() < 0.01);
        assert!((cpu_share::<CudaMiner>(50e3, 200) - 0.05).abs() < 0.005);
    }

    #[test]
    fn john_spins_for_twenty_waits_and_under_a_millisecond() {
        assert!(cpu_share::<John>(50e3, 19) > 0.99);
        assert!((cpu_share::<John>(50e3, 20) - 0.022).abs() < 0.003);
        assert!(cpu_share::<John>(900.0, 50) > 0.99);
    }

    #[test]
    fn reactor_spins_only_the_last_150_microseconds() {
        assert!(cpu_share::<Reactor>(900.0, 1) < 150.0 / 900.0);
        assert!(cpu_share::<Reactor>(150.0, 20) > 0.99);
    }

    #[test]
    fn silentarmy_spins_about_one_percent() {
        assert!((cpu_share::<SilentArmy>(50e3, 50) - 0.012).abs() < 0.003);
    }
}
