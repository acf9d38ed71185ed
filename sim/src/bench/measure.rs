//! A launch-and-wait loop under each strategy, in interleaved rounds.

use std::time::Duration;

use gpunap::Error;
use hdrhistogram::Histogram;
use serde::Serialize;

use super::strategy::Waiting;
use super::{Rig, Strategy};
use crate::workload::Row;
use crate::{Workload, duration, micros};

/// The host's state drifts over seconds, so the strategies take turns this many times.
const ROUNDS: usize = 5;

/// Warm-up ends at whichever of these comes first.
const WARM_UP_WAITS: usize = 100;
const WARM_UP_MICROS: f64 = 300e3;

/// The weight of latency in the cost, which is also gpunap's default price.
const PRICE: f64 = 3.0;

/// What to measure.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The strategies to report. `spin` runs whether or not it is among them.
    pub strategies: Vec<Strategy>,
    /// The target of [`Strategy::Gpunap`].
    pub target_latency: Option<Duration>,
    /// A cap on each strategy's measured time.
    pub time_limit: Option<Duration>,
    /// Whether to launch the kernels. Without them, every wait finds the stream idle.
    pub launches: bool,
}

impl Plan {
    /// Replays a whole workload under these strategies.
    pub fn new(strategies: Vec<Strategy>) -> Self {
        Self { strategies, target_latency: None, time_limit: None, launches: true }
    }
}

/// One strategy on one workload. Times are microseconds an iteration.
#[derive(Clone, Debug, Serialize)]
pub struct Figures {
    /// The workload's name.
    pub workload: String,
    /// The strategy.
    #[serde(serialize_with = "as_text")]
    pub strategy: Strategy,
    /// The mean time of an iteration, less the same under spinning.
    pub latency_us: f64,
    /// The 99th percentile of iteration time less kernel time, less spinning's mean of the same.
    pub latency_p99_us: f64,
    /// The CPU time of the whole process.
    pub cpu_us: f64,
    /// The same, as a share of wall time.
    pub cpu_percent: f64,
    /// CPU plus three times any positive latency.
    pub cost_us: f64,
    /// The standard deviation of latency between rounds.
    pub latency_spread_us: f64,
    /// The standard deviation of CPU between rounds.
    pub cpu_spread_us: f64,
    /// The mean time of an iteration, less the kernel's.
    pub overhead_us: f64,
    /// The number of iterations measured.
    pub iterations: u64,
    /// The mean latency by gpunap's own statistics, warm-up included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_latency_us: Option<f64>,
    /// The share of gpunap's waits that it handed to the driver, warm-up included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_share: Option<f64>,
}

fn as_text<S: serde::Serializer>(strategy: &Strategy, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(strategy)
}

/// Sums over some iterations.
#[derive(Clone, Copy, Default)]
struct Totals {
    iterations: f64,
    wall: f64,
    kernel: f64,
    cpu: f64,
}

impl Totals {
    fn overhead(&self) -> f64 {
        (self.wall - self.kernel) / self.iterations
    }

    fn cpu(&self) -> f64 {
        self.cpu / self.iterations
    }
}

struct Entrant {
    strategy: Strategy,
    waiting: Waiting,
    rounds: Vec<Totals>,
    /// Iteration time less kernel time, in nanoseconds.
    overheads: Histogram<u64>,
}

impl Entrant {
    /// An iteration runs from the return of one launch to the return of the next, so that each
    /// strategy pays for the cold launch that it causes, and not for its predecessor's.
    fn run(
        &mut self,
        rig: &mut impl Rig,
        rows: &[Row],
        plan: &Plan,
        limit: f64,
    ) -> Result<(), Error> {
        let launch = |rig: &mut _, row: Option<&Row>| match plan.launches {
            true => Rig::launch(rig, duration(row.map_or(0.0, |row| row.micros))),
            false => Ok(()),
        };
        launch(rig, rows.first())?;
        let (cpu, mut last) = (rig.cpu_time(), rig.now());
        let mut totals = Totals::default();
        for (index, &row) in rows.iter().enumerate() {
            self.waiting.wait(row, rig)?;
            let next = rows.get(index + 1).filter(|_| totals.wall + row.micros < limit);
            launch(rig, next)?;
            let now = rig.now();
            let wall = micros(now.saturating_sub(std::mem::replace(&mut last, now)));
            self.overheads.saturating_record(((wall - row.micros) * 1e3) as u64);
            totals.iterations += 1.0;
            totals.wall += wall;
            totals.kernel += row.micros;
            if next.is_none() {
                break;
            }
        }
        totals.cpu = micros(rig.cpu_time().saturating_sub(cpu));
        self.rounds.push(totals);
        rig.synchronize()
    }

    fn totals(&self) -> Totals {
        self.rounds.iter().fold(Totals::default(), |sum, round| Totals {
            iterations: sum.iterations + round.iterations,
            wall: sum.wall + round.wall,
            kernel: sum.kernel + round.kernel,
            cpu: sum.cpu + round.cpu,
        })
    }

    fn figures(&self, workload: &Workload, spin: &Entrant) -> Figures {
        let (totals, zero) = (self.totals(), spin.totals().overhead());
        let latency_us = totals.overhead() - zero;
        let paired = self.rounds.iter().zip(&spin.rounds);
        let own_view = self.waiting.own_view();
        Figures {
            workload: workload.name.clone(),
            strategy: self.strategy,
            latency_us,
            latency_p99_us: self.overheads.value_at_quantile(0.99) as f64 / 1e3 - zero,
            cpu_us: totals.cpu(),
            cpu_percent: 100.0 * totals.cpu / totals.wall.max(f64::MIN_POSITIVE),
            cost_us: totals.cpu() + PRICE * latency_us.max(0.0),
            latency_spread_us: spread(paired.map(|(own, spin)| own.overhead() - spin.overhead())),
            cpu_spread_us: spread(self.rounds.iter().map(Totals::cpu)),
            overhead_us: totals.overhead(),
            iterations: totals.iterations as u64,
            estimated_latency_us: own_view.map(|view| view.0),
            blocked_share: own_view.map(|view| view.1),
        }
    }
}

fn spread(values: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
    let count = values.len() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0)).sqrt()
}

/// The first rows, whose times add up to at most `limit`. There is always at least one.
fn within(rows: &[Row], limit: f64, time: impl Fn(&Row) -> f64) -> &[Row] {
    let mut sum = 0.0;
    let fit = rows.iter().take_while(|row| {
        sum += time(row);
        sum <= limit
    });
    &rows[..fit.count().max(1).min(rows.len())]
}

/// Measures each strategy on the workload, with `spin` first. `progress` is told the share done.
///
/// # Errors
/// A target latency out of range, or any error of the rig.
pub fn measure(
    rig: &mut impl Rig,
    workload: &Workload,
    plan: &Plan,
    mut progress: impl FnMut(f64),
) -> Result<Vec<Figures>, Error> {
    let all = workload.rows.as_slice();
    if all.is_empty() {
        return Ok(Vec::new());
    }
    let warm_up = within(&all[..all.len().min(WARM_UP_WAITS)], WARM_UP_MICROS, |row| row.micros);
    // A workload that the warm-up uses up is played again.
    let rest = if warm_up.len() < all.len() { &all[warm_up.len()..] } else { all };
    // The allowance for latency lets all but the worst strategies get through the same rows.
    let limit = plan.time_limit.map_or(f64::INFINITY, micros);
    let rows = within(rest, limit, |row| 1.1 * row.micros + 200.0);

    let mut entrants: Vec<Entrant> = Vec::new();
    for &strategy in [Strategy::Spin].iter().chain(&plan.strategies) {
        if entrants.iter().all(|entrant| entrant.strategy != strategy) {
            let waiting = Waiting::new(strategy, plan.target_latency, rig)?;
            let overheads = Histogram::new_with_max(3_600_000_000_000, 3).expect("valid constants");
            entrants.push(Entrant { strategy, waiting, rounds: Vec::new(), overheads });
        }
    }
    let (count, rounds) = (entrants.len(), ROUNDS.min(rows.len()));
    let mut turns = 0.0;
    let mut turn_done = || {
        turns += 1.0;
        progress(turns / (count * (rounds + 1)) as f64);
    };
    for entrant in &mut entrants {
        entrant.run(rig, warm_up, plan, f64::INFINITY)?;
        entrant.rounds.clear();
        entrant.overheads.reset();
        turn_done();
    }
    let kernel_time = |rows: &[Row]| rows.iter().map(|row| row.micros + 200.0).sum::<f64>();
    for round in 0..rounds {
        let part = &rows[rows.len() * round / rounds..rows.len() * (round + 1) / rounds];
        let limit = limit * kernel_time(part) / kernel_time(rows);
        for turn in 0..count {
            entrants[(round + turn) % count].run(rig, part, plan, limit)?;
            turn_done();
        }
    }
    Ok(entrants.iter().map(|entrant| entrant.figures(workload, &entrants[0])).collect())
}
