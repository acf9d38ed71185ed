//! Whether to leave the rest of a wait to the driver's blocking wait.
//!
//! The schedule is played forward along the curve, and at each poll the expected cost so far is
//! added to that of blocking from there on. The cheapest of those points is when to hand over.

use super::curve::Point;
use super::host::{BANDS, EDGES, Fit, band_of, is_nap};
use super::schedule::{Move, Pace, Schedule};

/// Polling is played forward until no more than this share of the work is still running. What it
/// would do after that hardly matters yet, and is looked at if the wait gets there.
const NEGLIGIBLE: f64 = 0.02;

/// A bound on the work of one review. Cutting it short errs towards blocking.
const MAX_STEPS: usize = 100;

/// Polling wins clearly at this share of what blocking would have cost, over some 32 waits.
const CLEAR_WIN: f64 = 0.7;
const COSTS_KEPT: f64 = 1.0 - 1.0 / 32.0;

/// Predictions within this share of each other get the same verdict.
const SIMILAR: f64 = 0.25;

/// How a key's recent waits went. A review can take as much CPU as several wake-ups, so it is
/// skipped where they leave little doubt of its verdict.
#[derive(Clone, Copy, Default)]
pub(super) enum Habit {
    #[default]
    None,
    /// What they cost, and what blocking would have.
    Polling { cost: f64, blocking: f64 },
    /// The last was handed over at once, on this prediction.
    Blocking { predicted: f64 },
}

impl Habit {
    pub fn polled(self, cost: f64, blocking: f64) -> Self {
        let Self::Polling { cost: old_cost, blocking: old_blocking } = self else {
            return Self::Polling { cost, blocking };
        };
        Self::Polling {
            cost: COSTS_KEPT * old_cost + cost,
            blocking: COSTS_KEPT * old_blocking + blocking,
        }
    }

    pub fn polling_wins(self) -> bool {
        matches!(self, Self::Polling { cost, blocking } if cost < CLEAR_WIN * blocking)
    }

    pub fn would_block(self, prediction: f64) -> bool {
        matches!(self, Self::Blocking { predicted } if (prediction - predicted).abs() < SIMILAR * predicted)
    }
}

pub(super) enum Verdict {
    Block,
    /// Poll, and review the matter again at this time.
    PollUntil(f64),
}

/// The expected cost of blocking from any moment on. A block is priced by the whole length of the
/// wait, since the core is no warmer for having slept the first part on a timer.
struct Blocking {
    /// For each band: the cost of a block that ends in it, the chance of running past it, and the
    /// expected cost of all that do.
    bands: [(f64, f64, f64); BANDS],
}

impl Blocking {
    fn new(schedule: &Schedule<'_>, start: Point, pace: Pace) -> Self {
        let mut bands = [(0.0, 0.0, 0.0); BANDS];
        let (mut above, mut running_above, mut cost_above) = (0.0, 0.0, 0.0);
        for (band, &edge) in EDGES.iter().enumerate().rev() {
            let goes_cold = !pace.went_cold() && !is_nap(edge - start.time);
            let chill = if goes_cold { schedule.terms.chill } else { 0.0 };
            let cost = schedule.host.block_cost(edge, schedule.terms.price) + chill;
            let running = if edge.is_finite() { schedule.curve.at(edge).running } else { 0.0 };
            cost_above += above * (running - running_above);
            bands[band] = (cost, running, cost_above);
            (above, running_above) = (cost, running);
        }
        Self { bands }
    }

    fn from(&self, now: Point) -> f64 {
        let (cost, running_above, cost_above) = self.bands[band_of(now.time)];
        cost * (now.running - running_above) + cost_above
    }
}

pub(super) fn review(schedule: &Schedule<'_>, start: Point, mut pace: Pace) -> Verdict {
    let blocking = Blocking::new(schedule, start, pace);
    let mut best = (blocking.from(start), Verdict::Block);
    let (mut now, mut spent) = (start, 0.0);
    for _ in 0..MAX_STEPS {
        let next = match schedule.next_move(now, pace) {
            Move::Sleep { fit: Fit { length, cost }, again_until } if again_until > now.time => {
                // A run of naps, in which the work is unlikely to end.
                let stride = length + cost.late;
                let naps = ((again_until - now.time) / stride).ceil();
                let next = schedule.curve.at(now.time + naps * stride);
                spent +=
                    naps * cost.cpu * now.running + schedule.terms.price * now.overdue(next) / naps;
                pace.slept(length);
                next
            }
            Move::Sleep { fit: Fit { length, cost }, .. }
            | Move::LastNap { fit: Fit { length, cost }, .. } => {
                let next = schedule.curve.at(now.time + length + cost.late);
                let goes_cold = !pace.went_cold() && !is_nap(length);
                let chill = if goes_cold { schedule.terms.chill } else { 0.0 };
                spent += now.running * (cost.cpu + chill);
                let bad_day = schedule.curve.at(now.time + length + cost.very_late);
                spent +=
                    schedule.terms.price * (3.0 * now.overdue(next) + now.overdue(bad_day)) / 4.0;
                pace.slept(length);
                next
            }
            Move::Spin { until } => {
                let next = schedule.curve.at(until);
                spent += next.area - now.area;
                next
            }
            // A warm-up is free here, since blocking pays as much in its next, cold launch.
            Move::Warm => {
                pace.warmed();
                continue;
            }
        };
        let total = spent + blocking.from(next);
        if total < best.0 {
            // Real wake-ups scatter, so the review is due from halfway through the last step.
            best = (total, Verdict::PollUntil((now.time + next.time) / 2.0));
        }
        if spent >= best.0 || next.running <= NEGLIGIBLE * start.running {
            break;
        }
        now = next;
    }
    best.1
}
