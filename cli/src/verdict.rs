//! Whether gpunap is worth it, as far as the benchmark's figures show.

use gpunap::internals::ALWAYS_BRIEF;
use gpunap_bench::{Figures, PRICE, ROUNDS, Strategy};
use gpunap_trace::{Profile, Row, Run};

/// A saving is worth having from this share of a core, as in `gpunap compare`.
const WORTHWHILE_CPU: f64 = 0.05;

/// Blocking is prompt enough if it adds at most this share more to the time than gpunap does.
const WORTHWHILE_TIME: f64 = 0.01;

/// Student's t at 95% for five rounds, over the root of five. It turns their spread into a margin for their mean.
const MARGIN: f64 = 1.242;
const _: () = assert!(ROUNDS == 5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Advice {
    Gpunap,
    Block,
    NoGain,
    SmallShare,
    TooShort,
    TooFew,
}

impl Advice {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gpunap => "gpunap",
            Self::Block => "block",
            Self::NoGain => "no-gain",
            Self::SmallShare => "small-share",
            Self::TooShort => "too-short",
            Self::TooFew => "too-few",
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub mean: f64,
    margin: f64,
}

impl Estimate {
    fn add(&mut self, mean: f64, spread: f64, weight: f64) {
        self.mean += weight * mean;
        self.margin += weight * MARGIN * spread;
    }

    /// Whether it is more than the other by over `least`, and by more than the noise.
    fn exceeds(self, other: Self, least: f64) -> bool {
        self.mean - other.mean > least.max(self.margin.hypot(other.margin))
    }

    /// Its size, or zero if that lies within the noise or is negative.
    pub fn clear(self) -> f64 {
        if self.exceeds(Self::default(), 0.0) { self.mean } else { 0.0 }
    }
}

/// What a strategy changes, against spinning.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effect {
    /// As a share of the CPU that spinning takes.
    pub saved: Estimate,
    /// As a share of the time.
    pub added: Estimate,
}

impl Effect {
    /// Counts a workload that has this share of the waiting, where each microsecond of latency adds `per_micro`.
    fn add(&mut self, own: &Figures, spin: &Figures, share: f64, per_micro: f64) {
        // Spinning's CPU is the length of the kernels, so its spread is theirs and no noise.
        let per_cpu = share / spin.cpu_us.max(f64::MIN_POSITIVE);
        self.saved.add(spin.cpu_us - own.cpu_us, own.cpu_spread_us, per_cpu);
        self.added.add(own.latency_us, own.latency_spread_us, per_micro);
    }
}

/// The answer for a workload, or for a profile as a whole.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub subject: String,
    pub advice: Advice,
    pub block: Effect,
    pub gpunap: Effect,
    /// A profile's share of time in waits.
    pub wait_share: Option<f64>,
}

/// The time in waits of at least this length.
fn time(rows: &[Row], least: f64) -> f64 {
    rows.iter().map(|row| row.micros).filter(|&it| it >= least).sum()
}

fn replayed(profile: &Profile, least: f64) -> f64 {
    profile.workloads.iter().map(|it| time(it.rows(), least)).sum()
}

/// The share of a profile's waiting that `gpunap run` does not sleep in.
pub fn brief_share(profile: &Profile) -> f64 {
    1.0 - replayed(profile, ALWAYS_BRIEF) / replayed(profile, 0.0).max(f64::MIN_POSITIVE)
}

/// With fewer waits than rounds, the noise is not known.
fn has_every_round(row: &Figures) -> bool {
    row.iterations >= ROUNDS as u64
}

/// The rows of spinning, blocking and gpunap, if all three ran.
fn three(rows: &[Figures]) -> Option<[&Figures; 3]> {
    let row = |strategy| rows.iter().find(|row| row.strategy == strategy);
    Some([row(Strategy::Spin)?, row(Strategy::Block)?, row(Strategy::Gpunap)?])
}

/// The choice between the three, where spinning takes this many cores.
fn choose(block: Effect, gpunap: Effect, cores: f64) -> Advice {
    let least_saved = WORTHWHILE_CPU / cores;
    let saves = |it: Effect| it.saved.exceeds(Estimate::default(), least_saved);
    let gain = |it: Effect| cores * it.saved.mean - PRICE * it.added.mean.max(0.0);
    let is_better = (block.added.exceeds(gpunap.added, WORTHWHILE_TIME)
        || gpunap.saved.exceeds(block.saved, least_saved))
        && gain(gpunap) > gain(block);
    match [block, gpunap].map(|it| saves(it) && gain(it) > 0.0) {
        [pays, true] if is_better || !pays => Advice::Gpunap,
        [true, _] => Advice::Block,
        _ => Advice::NoGain,
    }
}

impl Verdict {
    /// Whether blocking adds more to the time than gpunap does, by more than the noise.
    pub fn is_prompter(&self) -> bool {
        self.block.added.exceeds(self.gpunap.added, 0.0)
    }

    /// The same for the CPU that blocking takes.
    pub fn is_cheaper(&self) -> bool {
        self.gpunap.saved.exceeds(self.block.saved, 0.0)
    }

    pub fn of_workload(rows: &[Figures]) -> Option<Self> {
        let [spin, block, gpunap] = three(rows)?;
        let iteration = 1e6 * spin.streams as f64 / spin.kernels_per_second;
        let [block, gpunap] = [block, gpunap].map(|own| {
            let mut effect = Effect::default();
            effect.add(own, spin, 1.0, iteration.recip());
            effect
        });
        let advice = match choose(block, gpunap, 1.0) {
            _ if !has_every_round(spin) => Advice::TooFew,
            Advice::NoGain if iteration - spin.overhead_us < ALWAYS_BRIEF => Advice::TooShort,
            advice => advice,
        };
        Some(Self { subject: spin.workload.clone(), advice, block, gpunap, wait_share: None })
    }

    /// `results` has the rows of each of the profile's workloads.
    pub fn of_profile(profile: &Profile, run: &Run, results: &[Vec<Figures>]) -> Option<Self> {
        let (total, share) = (replayed(profile, 0.0).max(f64::MIN_POSITIVE), run.wait_share());
        let (mut effects, mut measured) = ([Effect::default(); 2], 0.0);
        for (workload, rows) in profile.workloads.iter().zip(results) {
            let [spin, block, gpunap] = three(rows)?;
            if has_every_round(spin) {
                let part = time(workload.rows(), 0.0) / total;
                // The waits fill `share` of the run, and grow by their latency.
                let per_micro = share * workload.rows().len() as f64 / total;
                effects[0].add(block, spin, part, per_micro);
                effects[1].add(gpunap, spin, part, per_micro);
                measured += part;
            }
        }
        let waited: f64 = run.calls.iter().map(|calls| calls.time.as_secs_f64()).sum();
        let cores = waited / run.length.as_secs_f64().max(f64::MIN_POSITIVE);
        let [block, gpunap] = effects;
        let advice = match () {
            _ if cores < WORTHWHILE_CPU => Advice::SmallShare,
            _ if cores * replayed(profile, ALWAYS_BRIEF) / total < WORTHWHILE_CPU => {
                Advice::TooShort
            }
            _ if measured < 0.5 => Advice::TooFew,
            _ => choose(block, gpunap, cores),
        };
        Some(Self { subject: profile.name.clone(), advice, block, gpunap, wait_share: Some(share) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of CPU saved and of time added, each with this margin.
    fn effect((saved, added): (f64, f64), margin: f64) -> Effect {
        Effect { saved: Estimate { mean: saved, margin }, added: Estimate { mean: added, margin } }
    }

    #[test]
    fn gpunap_is_advised_only_for_a_gain_that_matters_and_lies_outside_the_noise() {
        for (block, gpunap, margin, advice) in [
            ((0.9, 0.10), (0.9, 0.0), 0.001, Advice::Gpunap),
            ((0.7, 0.00), (0.9, 0.0), 0.001, Advice::Gpunap),
            ((-0.4, 1.5), (0.5, 0.0), 0.001, Advice::Gpunap),
            ((0.9, 0.10), (0.9, 0.0), 0.1, Advice::Block),
            ((0.9, 0.005), (0.92, 0.0), 0.001, Advice::Block),
            ((0.9, 0.02), (0.5, 0.0), 0.001, Advice::Block),
            ((0.2, 0.50), (0.0, 0.0), 0.001, Advice::NoGain),
            ((0.2, 0.00), (0.3, 0.0), 0.4, Advice::NoGain),
        ] {
            let chosen = choose(effect(block, margin), effect(gpunap, margin), 1.0);
            assert_eq!(chosen, advice, "{block:?} {gpunap:?} {margin}");
        }
    }
}
