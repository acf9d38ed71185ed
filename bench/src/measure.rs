//! A launch-and-wait loop under each strategy, in interleaved rounds.

use gpunap::{Error, Stats, Waiter};
use gpunap_report::PRICE;
use gpunap_sim::internals::micros;
use gpunap_trace::{Row, Workload};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use serde::Serialize;

use crate::loops::{Loop, Overheads, Totals, choose};
use crate::plan::Plan;
use crate::rig::Rig;
use crate::strategy::Strategy;

/// The host's state drifts over seconds, so the strategies take turns this many times.
pub const ROUNDS: usize = 5;

/// Warm-up ends after this long, or after the plan's number of waits if that comes first.
const WARM_UP_MICROS: f64 = 300e3;

/// A run with a longer time limit warms up for this share of it, so that long kernels can settle.
const WARM_UP_SHARE: f64 = 0.5;

/// If the warm-up has more than this share of a workload's time, the rest cannot stand for the whole, and the
/// rounds begin at the first row again.
const MOST_LEFT_OUT: f64 = 0.25;

/// The one number that strategies are ranked by.
pub(crate) fn cost(cpu: f64, latency: f64) -> f64 {
    cpu + PRICE * latency.max(0.0)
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
    /// The same for the worst iteration, and exact.
    pub latency_max_us: f64,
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
    /// The rate of iterations, over all streams.
    pub kernels_per_second: f64,
    /// The number of launches in flight.
    pub depth: usize,
    /// The number of streams.
    pub streams: usize,
    /// The mean latency by gpunap's own statistics, warm-up included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_latency_us: Option<f64>,
    /// gpunap's own upper bound on that mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_bound_us: Option<f64>,
    /// The share of gpunap's waits that it handed to the driver, warm-up included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_share: Option<f64>,
}

fn as_text<S: serde::Serializer>(strategy: &Strategy, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(strategy)
}

struct Entrant<R> {
    strategy: Strategy,
    looping: Box<dyn Loop<R>>,
    rounds: Vec<Totals>,
    overheads: Overheads,
}

impl<R> Entrant<R> {
    fn totals(&self) -> Totals {
        self.rounds.iter().fold(Totals::default(), |sum, &round| sum + round)
    }

    fn figures(&self, workload: &Workload, plan: &Plan, spin: &Self) -> Figures {
        let (totals, zero) = (self.totals(), spin.totals().overhead());
        let latency_us = totals.overhead() - zero;
        let paired = self.rounds.iter().zip(&spin.rounds);
        let stats = self.looping.waiter().map(Waiter::stats);
        let own = stats.as_ref().map(Stats::total);
        let elapsed = totals.elapsed.max(f64::MIN_POSITIVE);
        Figures {
            workload: workload.name().to_owned(),
            strategy: self.strategy,
            latency_us,
            latency_p99_us: self.overheads.p99() - zero,
            latency_max_us: self.overheads.max() - zero,
            cpu_us: totals.cpu(),
            cpu_percent: 100.0 * totals.cpu / elapsed,
            cost_us: cost(totals.cpu(), latency_us),
            latency_spread_us: spread(paired.map(|(own, spin)| own.overhead() - spin.overhead())),
            cpu_spread_us: spread(self.rounds.iter().map(Totals::cpu)),
            overhead_us: totals.overhead(),
            iterations: totals.iterations as u64,
            kernels_per_second: 1e6 * totals.throughput / elapsed,
            depth: if self.strategy == Strategy::Spin { 1 } else { plan.depth },
            streams: plan.streams,
            estimated_latency_us: own.map(|own| micros(own.latency().mean())),
            latency_bound_us: own.map(|own| micros(own.latency_bound())),
            blocked_share: own.map(|own| own.blocked() as f64 / own.waits().max(1) as f64),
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

/// The rows and the time limit of the warm-up, and then of each round.
fn stretches<'a>(all: &'a [Row], plan: &Plan) -> Vec<(&'a [Row], f64)> {
    let limit = plan.time_limit.map_or(f64::INFINITY, micros);
    let kernel_time = |rows: &[Row]| rows.iter().map(|row| row.micros + 200.0).sum::<f64>();
    if plan.streams > 1 {
        let limit = if limit.is_finite() { limit } else { kernel_time(all) / plan.streams as f64 };
        let rounds = [(all, limit / ROUNDS as f64); ROUNDS];
        return [(all, WARM_UP_MICROS)].into_iter().chain(rounds).collect();
    }
    let most =
        WARM_UP_MICROS.max(plan.time_limit.map_or(0.0, |limit| WARM_UP_SHARE * micros(limit)));
    let warm_up = within(&all[..all.len().min(plan.warm_up_waits)], most, |row| row.micros);
    let time = |rows: &[Row]| rows.iter().map(|row| row.micros).sum::<f64>();
    let after = &all[warm_up.len()..];
    let is_typical = after.len() >= ROUNDS && time(warm_up) <= MOST_LEFT_OUT * time(all);
    let rest = if is_typical { after } else { all };
    // The allowance for latency lets all but the worst strategies get through the same rows.
    let rows = within(rest, limit, |row| 1.1 * row.micros + 200.0);
    let rounds = ROUNDS.min(rows.len());
    let round = |round: usize| {
        let part = &rows[rows.len() * round / rounds..rows.len() * (round + 1) / rounds];
        (part, limit * kernel_time(part) / kernel_time(rows))
    };
    [(warm_up, f64::INFINITY)].into_iter().chain((0..rounds).map(round)).collect()
}

/// Measures each strategy on the workload, with `spin` first. `progress` is told the share done.
///
/// # Errors
/// A target latency or a depth out of range, or any error of the rig.
pub fn measure<R: Rig>(
    rig: &mut R,
    workload: &Workload,
    plan: &Plan,
    mut progress: impl FnMut(f64),
) -> Result<Vec<Figures>, Error> {
    if workload.rows().is_empty() {
        return Ok(Vec::new());
    }
    let mut entrants: Vec<Entrant<R>> = Vec::new();
    for &strategy in [Strategy::Spin].iter().chain(&plan.strategies) {
        if entrants.iter().all(|entrant| entrant.strategy != strategy) {
            let (looping, overheads) = (choose(strategy, plan, rig)?, Overheads::default());
            entrants.push(Entrant { strategy, looping, rounds: Vec::new(), overheads });
        }
    }
    let (count, stretches) = (entrants.len(), stretches(workload.rows(), plan));
    let mut order: Vec<usize> = (0..count).collect();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(workload.rows().len() as u64);
    for (stretch, &(rows, limit)) in stretches.iter().enumerate() {
        // What ran before matters. In a guest, sleeps and blocks are cheaper for 100 ms or more after a
        // stretch of spinning or naps.
        order.shuffle(&mut rng);
        for (turn, &index) in order.iter().enumerate() {
            let entrant = &mut entrants[index];
            if stretch == 0 {
                entrant.looping.run(rig, rows, limit, &mut Overheads::default())?;
            } else {
                entrant.rounds.push(entrant.looping.run(
                    rig,
                    rows,
                    limit,
                    &mut entrant.overheads,
                )?);
            }
            progress((stretch * count + turn + 1) as f64 / (stretches.len() * count) as f64);
        }
    }
    Ok(entrants.iter().map(|entrant| entrant.figures(workload, plan, &entrants[0])).collect())
}
