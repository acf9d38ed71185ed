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
const MIN_SPIN: f64 = 6.0;

/// Below this price, the latency that a warm-up saves is not worth its CPU.
const MIN_WARM_PRICE: f64 = 0.5;

/// While the end may come at any time, a gap is at most the greater of this many microseconds
/// and [`MAX_GAP_SHARE`] of the time so far. Together they hold a first wait of some seconds under
/// both 1% CPU and 0.1% lateness.
const LONG_GAP: f64 = 8e3;
const MAX_GAP_SHARE: f64 = 0.0009;

/// How to pass the time until the next poll.
#[derive(Clone, Copy, Debug)]
pub(super) enum Move {
    /// The same sleep is right again after any miss before `again_until`.
    Sleep {
        fit: Fit,
        again_until: f64,
    },
    Spin {
        until: f64,
    },
    Warm,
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
    /// The move to make after a miss at `now`.
    pub fn next_move(&self, now: Point, pace: Pace) -> Move {
        let nap = self.host.sleep_cost(NAP, pace.drowsy);
        let look = self.look(now, nap);
        let needs_warming = self.warms() && pace.cold_for > 0.0;
        if needs_warming && look.aim < look.due && look.aim <= NAP {
            // Dense polling begins, and the end may come at any of those polls.
            return Move::Warm;
        }
        if let Some(sleep) = self.sleep(now, look, nap, pace) {
            return sleep;
        }
        if needs_warming && look.due <= NAP + self.lead(pace.cold_for) {
            return Move::Warm;
        }
        // On a coarse timer no sleep is short enough, yet the shortest may still beat spinning.
        let shortest = Fit { length: 1.0, cost: self.host.sleep_cost(1.0, pace.drowsy) };
        if shortest.cost.very_late > NAP && self.beats_spinning(now, shortest) {
            return Move::Sleep { fit: shortest, again_until: 0.0 };
        }
        Move::Spin { until: now.time + look.aim.max(MIN_SPIN) }
    }

    fn look(&self, now: Point, nap: SleepCost) -> Look {
        let Self { curve, host, terms } = self;
        let due = curve.when_ended(now, (1.0 + terms.price).recip().min(MAX_DUE_CHANCE));
        let (late_if_due, due) = (now.overdue(due) / now.running, due.time - now.time);
        let late_by = |lateness: f64| curve.when_late_by(now, lateness) - now.time;

        let mut patience = nap.cpu / terms.price;
        let mut aim = if late_if_due <= patience { due } else { late_by(patience) };
        if aim > NAP && aim < due {
            // A long sleep's CPU grows as the root of its length, which halves its weight.
            patience = patience.max(host.sleep_cost(aim, 0).cpu / 2.0 / terms.price);
            aim = late_by(patience).min(due);
        }
        if aim > LONG_GAP && curve.is_unforeseen(now.time) {
            aim = aim.min(LONG_GAP.max(MAX_GAP_SHARE * now.time));
        }
        // A look that is too close to sleep for needs no limit.
        let limit = if aim < nap.cpu { aim } else { late_by(late_if_due.min(patience) + patience) };
        Look { aim, limit: limit.max(aim), due }
    }

    /// The cheapest way to sleep towards a look, unless spinning is cheaper still.
    fn sleep(&self, now: Point, look: Look, nap: SleepCost, pace: Pace) -> Option<Move> {
        let pays = |fit: &Fit| self.beats_spinning(now, *fit);
        let near = look.leaving(if pace.cold_for > 0.0 { self.lead(pace.cold_for) } else { 0.0 });
        let stride = NAP + nap.late;
        // A short remainder is cheaper to spin through than to take another nap for.
        let naps = ((near.aim - 2.0 * nap.cpu) / stride).ceil();
        if naps <= 1.0 {
            let look = self.within_first_sleep(near, now, nap, pace);
            let fit = self.fit(Look { aim: look.aim.min(stride), ..look }, pace).filter(pays)?;
            return Some(Move::Sleep { fit, again_until: 0.0 });
        }

        let lead = self.lead(pace.cold_for.max(near.aim));
        let long = self.fit(self.within_first_sleep(look.leaving(lead), now, nap, pace), pace);
        let is_cheaper = |fit: &Fit| {
            !nap.is_short() || self.long_sleep_cost(fit.cost, lead, pace) < self.napping(naps, pace)
        };
        if let Some(fit) = long.filter(|fit| !is_nap(fit.length) && is_cheaper(fit) && pays(fit)) {
            return Some(Move::Sleep { fit, again_until: 0.0 });
        }
        // The last nap takes up what the others leave, so it gets a decision of its own.
        let aim = (near.aim / naps).min(stride);
        let fit = self.fit(Look { aim, ..near }, pace).filter(pays)?;
        Some(Move::Sleep { fit, again_until: now.time + near.aim - 1.5 * aim })
    }

    fn warms(&self) -> bool {
        self.terms.may_warm && self.terms.price >= MIN_WARM_PRICE
    }

    /// The time to leave for a warm-up after a sleep of this length.
    fn lead(&self, slept: f64) -> f64 {
        if self.warms() { self.host.warm_up_time(slept) } else { 0.0 }
    }

    /// The same look, brought forward so that the first sleep keeps to `sleep_fraction`. That is
    /// waived where the part on either side of it would be too short to pay for a sleep.
    fn within_first_sleep(&self, look: Look, now: Point, nap: SleepCost, pace: Pace) -> Look {
        let room = self.terms.first_wake - now.time;
        let applies = !pace.has_slept && room.min(look.aim - room) > 2.0 * nap.cpu;
        if applies { Look { aim: room, ..look } } else { look }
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
