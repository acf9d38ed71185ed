//! Whether gpunap is worth it, as far as the benchmark's figures show.

use gpunap::internals::ALWAYS_BRIEF;
use gpunap_bench::{Figures, ROUNDS, Strategy};
use gpunap_report::{Choice, Effect, Estimate, NOTABLE_CPU, choose};
use gpunap_trace::{Calls, Profile, Row, Run};

/// Waits of this many microseconds need no five rounds. Blocking was measured to be up to 0.6 ms late, which is
/// too small a share of them to matter.
const LONG_WAIT: f64 = 100e3;

/// The share of a full queue's CPU that `gpunap run` saves. A program that only filled its queue took 8% of a
/// core under it, launches included, and ran no longer.
pub const FULL_QUEUE_SAVING: f64 = 0.9;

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

impl From<Choice> for Advice {
    fn from(choice: Choice) -> Self {
        match choice {
            Choice::Nap => Self::Gpunap,
            // The blocking flag needs nothing to be installed.
            Choice::Block | Choice::Either => Self::Block,
            Choice::Spin => Self::NoGain,
        }
    }
}

/// Counts a workload that has this share of the waiting, where each microsecond of latency adds `per_micro`.
fn count(effect: &mut Effect, own: &Figures, spin: &Figures, share: f64, per_micro: f64) {
    // Where the noise is not known, it is taken to be as large as the figures themselves.
    let (cpu_spread, latency_spread) = match has_every_round(own) {
        true => (own.cpu_spread_us, own.latency_spread_us),
        false => (own.cpu_us, own.latency_us.abs()),
    };
    // Spinning's CPU is the length of the kernels, so its spread is theirs and no noise.
    let saved = Estimate::of_mean(spin.cpu_us - own.cpu_us, cpu_spread, ROUNDS);
    let added = Estimate::of_mean(own.latency_us, latency_spread, ROUNDS);
    effect.saved = effect.saved.plus(saved.scaled(share / spin.cpu_us.max(f64::MIN_POSITIVE), 0.0));
    effect.added = effect.added.plus(added.scaled(per_micro, 0.0));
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

fn seconds<'a>(calls: impl IntoIterator<Item = &'a Calls>) -> f64 {
    calls.into_iter().map(|calls| calls.time.as_secs_f64()).sum()
}

/// The parts of a profile's waiting that some strategy leaves to spin, each from 0 to 1.
pub struct Shares {
    /// Launches into a full queue. They spin under blocking, and are not replayed.
    pub full_queue: f64,
    /// OpenCL's waits, for which there is no blocking flag.
    pub no_flag: f64,
    /// Waits that `gpunap run` does not sleep in.
    pub brief: f64,
}

impl Shares {
    pub fn of(profile: &Profile) -> Self {
        let all = seconds(&profile.calls).max(f64::MIN_POSITIVE);
        let full_queue = seconds(profile.full_queue()) / all;
        let no_flag = profile.calls.iter().filter(|it| it.kind == "opencl");
        let [total, long] = [0.0, ALWAYS_BRIEF].map(|least| replayed(profile, least));
        let brief = (1.0 - full_queue) * (1.0 - long / total.max(f64::MIN_POSITIVE));
        Self { full_queue, no_flag: seconds(no_flag) / all, brief }
    }

    /// Whether the replay of blocking overstates what it would save.
    pub fn is_beyond_blocking(&self) -> bool {
        self.full_queue + self.no_flag > 0.0
    }
}

fn iteration(spin: &Figures) -> f64 {
    1e6 * spin.streams as f64 / spin.kernels_per_second
}

fn mean_wait(spin: &Figures) -> f64 {
    iteration(spin) - spin.overhead_us
}

/// With fewer waits than rounds, the noise is not known.
fn has_every_round(row: &Figures) -> bool {
    row.iterations >= ROUNDS as u64
}

/// Whether the noise is known, or too small to matter.
fn is_conclusive(spin: &Figures) -> bool {
    has_every_round(spin) || mean_wait(spin).round() >= LONG_WAIT
}

/// The rows of spinning, blocking and gpunap, if all three ran.
fn three(rows: &[Figures]) -> Option<[&Figures; 3]> {
    let row = |strategy| rows.iter().find(|row| row.strategy == strategy);
    Some([row(Strategy::Spin)?, row(Strategy::Block)?, row(Strategy::Gpunap)?])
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
        let [block, gpunap] = [block, gpunap].map(|own| {
            let mut effect = Effect::default();
            count(&mut effect, own, spin, 1.0, iteration(spin).recip());
            effect
        });
        let advice = match choose(block, gpunap, 1.0).into() {
            _ if !is_conclusive(spin) => Advice::TooFew,
            Advice::NoGain if mean_wait(spin) < ALWAYS_BRIEF => Advice::TooShort,
            advice => advice,
        };
        Some(Self { subject: spin.workload.clone(), advice, block, gpunap, wait_share: None })
    }

    /// `results` has the rows of each of the profile's workloads. Without a run, one wait is taken to follow another.
    pub fn of_profile(profile: &Profile, results: &[Vec<Figures>]) -> Option<Self> {
        let (shares, wait_share) = (Shares::of(profile), profile.run.as_ref().map(Run::wait_share));
        // The share of the waiting that the replay stands for, and the part of that which blocking reaches.
        let ordinary = 1.0 - shares.full_queue;
        let reached = (1.0 - shares.no_flag / ordinary.max(f64::MIN_POSITIVE)).max(0.0);
        let total = replayed(profile, 0.0).max(1e-3);
        let ([mut block, mut gpunap], mut measured) = ([Effect::default(); 2], shares.full_queue);
        // The GPU has work left while a thread sleeps on its full queue, so that adds no time.
        gpunap.saved = Estimate::exact(FULL_QUEUE_SAVING * shares.full_queue);
        for (workload, rows) in profile.workloads.iter().zip(results) {
            let [spin, blocking, napping] = three(rows)?;
            let part = ordinary * time(workload.rows(), 0.0) / total;
            // The waits fill their share of the run, and grow by their latency.
            let per_micro =
                wait_share.unwrap_or(1.0) * ordinary * workload.rows().len() as f64 / total;
            count(&mut block, blocking, spin, reached * part, reached * per_micro);
            count(&mut gpunap, napping, spin, part, per_micro);
            measured += if is_conclusive(spin) { part } else { 0.0 };
        }
        let cores = profile.run.as_ref().map_or(1.0, |run| {
            seconds(&profile.calls) / run.length.as_secs_f64().max(f64::MIN_POSITIVE)
        });
        let advice = match () {
            _ if cores < NOTABLE_CPU => Advice::SmallShare,
            _ if cores * (1.0 - shares.brief) < NOTABLE_CPU => Advice::TooShort,
            _ if measured < 0.5 => Advice::TooFew,
            _ => {
                // Between its waits, the program is taken to use a core for its own work.
                let of_job =
                    |it: Effect| Effect { saved: it.saved.scaled(cores.min(1.0), 0.0), ..it };
                choose(of_job(block), of_job(gpunap), cores.max(1.0)).into()
            }
        };
        Some(Self { subject: profile.name.clone(), advice, block, gpunap, wait_share })
    }
}
