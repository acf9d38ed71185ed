//! The next step of a wait.
//!
//! After a miss, the next *look* is at the earlier of two moments:
//!
//! - when the expected lateness has come to cost as much as a wake-up. With a wake-up's CPU `c`, a
//!   price `p` and a steady hazard `h`, that gap is `sqrt(2c / (p·h))`, the optimum of the
//!   inspection problem;
//! - when the work is *due*: done with chance `1 / (1 + p)`, past which arriving later costs more
//!   in latency than it saves in spinning.
//!
//! The look is reached by one sleep, by naps or by spinning, whichever the host makes cheapest.

use super::curve::{Curve, Point};
use super::host::{DROWSY_NAPS, Fit, Host, NAP, SleepCost, drowsy_after, is_nap};

/// However low the price, the work is due by this chance. A wait that always hit on waking would
/// never find out how late it is.
const MAX_DUE_CHANCE: f64 = 0.7;

/// A spin is not reconsidered more often than this, since deciding takes longer than a poll.
const MIN_SPIN: f64 = 4.0;

/// Below this price, the latency that a warm-up saves is not worth its CPU.
const MIN_WARM_PRICE: f64 = 0.5;

/// While the end may come at any time, a gap is at most the greater of this many microseconds
/// and [`MAX_GAP_SHARE`] of the time so far. Together they hold a first wait of some seconds under
/// both 1% CPU and 0.1% lateness.
const LONG_GAP: f64 = 8e3;
const MAX_GAP_SHARE: f64 = 0.0009;

/// What the wait loop should do before it polls again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Sleep { length: f64 },
    Spin { until: f64 },
    Warm,
    StartTimer,
    Block,
}

/// What stays the same throughout a wait.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub price: f64,
    pub max_sleep: f64,
    /// Where the first sleep ends at the latest.
    pub first_wake: f64,
    /// The cost to the caller of the wait going cold.
    pub chill: f64,
    pub may_warm: bool,
}

/// What the sleeps so far have done to the host.
#[derive(Clone, Copy, Default)]
pub(super) struct Pace {
    pub has_slept: bool,
    pub went_cold: bool,
    /// The longest sleep, other than naps, since the last warm-up.
    pub cold_for: f64,
    pub drowsy: u8,
}

impl Pace {
    pub fn slept(&mut self, length: f64) {
        self.has_slept = true;
        self.drowsy = drowsy_after(self.drowsy, length);
        if !is_nap(length) {
            self.went_cold = true;
            self.cold_for = self.cold_for.max(length);
        }
    }
}

/// When to poll next, in microseconds from now.
#[derive(Clone, Copy)]
struct Look {
    aim: f64,
    /// Waking any later than this would cost another wake-up's worth of lateness.
    limit: f64,
    due: f64,
}

impl Look {
    /// The same look, but leaving time for a warm-up before the work is due.
    fn leaving(self, lead: f64) -> Self {
        let limit = self.limit.min(self.limit.max(self.due) - lead);
        Self { aim: self.aim.min(self.due - lead), limit, due: self.due }
    }
}

pub(super) struct Schedule<'a> {
    pub curve: &'a Curve,
    pub host: &'a Host,
    pub terms: Terms,
}

impl Schedule<'_> {
    /// A sleep, a spin or a warm-up, after a miss at `now`.
    pub fn step(&self, now: Point, pace: Pace) -> Step {
        let look = self.look(now, pace);
        let sleep = |fit: Option<Fit>| {
            let fit = fit.filter(|&fit| self.beats_spinning(now, fit))?;
            Some(Step::Sleep { length: fit.length })
        };
        let warms = self.terms.may_warm && self.terms.price >= MIN_WARM_PRICE;
        let lead = |slept: f64| if warms { self.host.warm_up_time(slept) } else { 0.0 };

        let needs_warming = warms && pace.cold_for > 0.0;
        let near = if needs_warming { look.leaving(lead(pace.cold_for)) } else { look };
        if needs_warming && look.aim < look.due && look.aim <= NAP {
            // Dense polling begins, and the end may come at any of those polls.
            return Step::Warm;
        }

        let nap = self.host.sleep_cost(NAP, pace.drowsy);
        // A short remainder is cheaper to spin through than to take another nap for.
        let naps = ((near.aim - 2.0 * nap.cpu) / (NAP + nap.late)).ceil();
        if naps > 1.0 {
            let lead = lead(pace.cold_for.max(near.aim));
            let long = self.fit(self.within_first_sleep(look.leaving(lead), now, pace), pace);
            let long = long.filter(|fit| !is_nap(fit.length));

            let is_cheaper = |fit: &Fit| {
                !nap.is_short()
                    || self.long_sleep_cost(fit.cost, lead, pace) < self.napping(naps, pace)
            };
            let aim = (near.aim / naps).min(NAP + nap.late);
            if let Some(step) = sleep(long.filter(is_cheaper))
                .or_else(|| sleep(self.fit(Look { aim, ..near }, pace)))
            {
                return step;
            }
        } else {
            let look = self.within_first_sleep(near, now, pace);
            let aim = look.aim.min(NAP + nap.late);
            if let Some(step) = sleep(self.fit(Look { aim, ..look }, pace)) {
                return step;
            }
        }
        if needs_warming && look.due <= NAP + lead(pace.cold_for) {
            return Step::Warm;
        }
        // On a coarse timer no sleep is short enough, yet the shortest may still beat spinning.
        let shortest = Fit { length: 1.0, cost: self.host.sleep_cost(1.0, pace.drowsy) };
        sleep(Some(shortest)).unwrap_or(Step::Spin { until: now.time + near.aim.max(MIN_SPIN) })
    }

    fn look(&self, now: Point, pace: Pace) -> Look {
        let Self { curve, host, terms } = self;
        let chance = (1.0 + terms.price).recip().min(MAX_DUE_CHANCE);
        let due = curve.when_ended(now, chance).min(now.time + 1e12) - now.time;
        let late_by = |lateness: f64| curve.when_late_by(now, lateness) - now.time;

        let mut patience = host.sleep_cost(NAP, pace.drowsy).cpu / terms.price;
        let mut aim = late_by(patience);
        if aim > NAP && aim < due {
            // A long sleep's CPU grows as the root of its length, which halves its weight.
            patience = patience.max(host.sleep_cost(aim, 0).cpu / 2.0 / terms.price);
            aim = late_by(patience);
        }
        let lateness = if aim < due {
            if curve.is_unforeseen(now.time) {
                aim = aim.min(LONG_GAP.max(MAX_GAP_SHARE * now.time));
            }
            patience
        } else {
            aim = due;
            now.overdue(curve.at(now.time + due)) / now.running
        };
        Look { aim, limit: late_by(lateness + patience).max(aim), due }
    }

    /// The same look, brought forward so that the first sleep keeps to `sleep_fraction`.
    fn within_first_sleep(&self, look: Look, now: Point, pace: Pace) -> Look {
        let room = self.terms.first_wake - now.time;
        let applies = !pace.has_slept && room > 3.0 * self.host.sleep_cost(room, pace.drowsy).cpu;
        if applies { Look { aim: look.aim.min(room), ..look } } else { look }
    }

    fn fit(&self, look: Look, pace: Pace) -> Option<Fit> {
        let max = self.terms.max_sleep;
        self.host.fit(look.aim.min(max), look.limit.min(max), pace.drowsy)
    }

    /// The cost of a long sleep, with that of arriving from it if it is the wait's first: one more
    /// wake-up, a warm-up, and spinning through the margin left for its jitter.
    fn long_sleep_cost(&self, sleep: SleepCost, lead: f64, pace: Pace) -> f64 {
        if pace.went_cold {
            return sleep.cpu;
        }
        let last_nap = self.host.sleep_cost(NAP, DROWSY_NAPS).cpu;
        sleep.cpu + last_nap + lead + (sleep.very_late - sleep.late) + self.terms.chill
    }

    /// The CPU of this many naps. Before the wait goes cold they are priced on a rested host, as
    /// they will be if every wait naps.
    fn napping(&self, naps: f64, pace: Pace) -> f64 {
        let drowsy = if pace.went_cold { naps.min(f64::from(pace.drowsy)) } else { 0.0 };
        let cpu = |drowsy: u8| self.host.sleep_cost(NAP, drowsy).cpu;
        drowsy * cpu(DROWSY_NAPS) + (naps - drowsy) * cpu(0)
    }

    fn beats_spinning(&self, now: Point, Fit { length, cost }: Fit) -> bool {
        let wake = self.curve.at(now.time + length + (cost.late + cost.very_late) / 2.0);
        cost.cpu * now.running + self.terms.price * now.overdue(wake) < wake.area - now.area
    }
}
