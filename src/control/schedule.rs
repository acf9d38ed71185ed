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
use super::host::{DROWSY_NAPS, Fit, Host, NAP, SleepCost, cold_launch, drowsy_after, is_nap};

/// However low the price, the work is due by this chance. A wait that always hit on waking would
/// never find out how late it is.
const MAX_DUE_CHANCE: f64 = 0.85;

/// A spin is not reconsidered more often than this, since deciding takes longer than a poll.
pub(super) const MIN_SPIN: f64 = 6.0;

/// A sleep must be this much cheaper than spinning, since only the sleep can be badly late.
const SLEEP_MARGIN: f64 = 1.2;

/// A core cools with the time that it is given up for, and hardly at all in this long. A warm-up is
/// made as soon as the work is due within it, so that a slow one is not latency.
const STAYS_WARM: f64 = 600.0;

/// The waiter's own code runs cold too. On an H100's host it lost this share of what a warm-up did.
const OWN_COLD: f64 = 0.3;

/// Past the forecast, a gap is at most the greater of this many microseconds
/// and [`MAX_GAP_SHARE`] of the time so far. Together they hold a first wait of over 12 s under
/// both 1% CPU and 0.1% lateness.
const LONG_GAP: f64 = 11e3;
const MAX_GAP_SHARE: f64 = 0.0009;

/// A wait with leeway may use up this share of it on average. More saves next to no CPU, and lets the
/// odd late wake-up exceed it.
const LEEWAY_USED: f64 = 0.15;

/// How to pass the time until the next poll.
#[derive(Clone, Copy, Debug)]
pub(super) enum Move {
    /// The same sleep is right again after any miss before `again_until`.
    Sleep {
        fit: Fit,
        again_until: f64,
    },
    /// A nap that ends about when the work is due, so that a miss near then is followed by a spin.
    LastNap {
        fit: Fit,
        due: f64,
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
    /// No look is sooner than this after a miss.
    pub least_gap: f64,
    /// Where the first sleep ends at the latest.
    pub first_wake: f64,
    /// The cost to the caller of the wait going cold.
    pub chill: f64,
    pub may_warm: bool,
}

impl Terms {
    /// The terms of a wait that may be late by `leeway`, unless that is too little to lower its price.
    /// It has no reason to arrive early or warm, nor to find the exact end after a miss.
    pub fn at_ease(leeway: f64, price: f64, max_sleep: f64, host: &Host) -> Option<Self> {
        let sleep = (leeway > 0.0).then(|| host.sleep_cost(leeway, 0))?;
        let lateness = LEEWAY_USED * (leeway - sleep.very_late);
        (price * lateness > sleep.cpu).then(|| Self {
            price: sleep.cpu / lateness,
            max_sleep,
            least_gap: lateness.min(NAP),
            first_wake: f64::INFINITY,
            chill: 0.0,
            may_warm: false,
        })
    }
}

/// What the sleeps so far have done to the host.
#[derive(Clone, Copy, Default)]
pub(super) struct Pace {
    pub longest: f64,
    /// The longest sleep since the last warm-up, of those long enough to cool the core.
    pub cold_for: f64,
    pub is_warmed: bool,
    pub drowsy: u8,
}

impl Pace {
    pub fn slept(&mut self, length: f64) {
        self.drowsy = drowsy_after(self.drowsy, length);
        self.longest = self.longest.max(length);
        self.cold_for = self.cold_after(length);
    }

    pub fn warmed(&mut self) {
        (self.cold_for, self.is_warmed) = (0.0, true);
    }

    fn cold_after(self, length: f64) -> f64 {
        let harmless = if self.is_warmed { STAYS_WARM } else { NAP };
        if length > harmless { self.cold_for.max(length) } else { self.cold_for }
    }

    pub fn went_cold(self) -> bool {
        !is_nap(self.longest)
    }
}

/// When to poll next, in microseconds from now.
#[derive(Clone, Copy)]
pub(super) struct Look {
    pub aim: f64,
    /// Waking any later than this would cost another wake-up's worth of lateness.
    limit: f64,
    due: f64,
    /// The expected lateness of a single sleep to the aim, most of which naps would avoid.
    lateness: f64,
}

impl Look {
    /// The same look, as seen this much later.
    pub fn after(self, time: f64) -> Self {
        Self { aim: self.aim - time, limit: self.limit - time, due: self.due - time, ..self }
    }

    /// The same look, but leaving time for a warm-up before the work is due.
    fn leaving(self, lead: f64) -> Self {
        let limit = self.limit.min(self.limit.max(self.due) - lead);
        Self { aim: self.aim.min(self.due - lead), limit, ..self }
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
        self.move_to(self.look(now, self.host.wake_up(pace.drowsy)), now, pace)
    }

    /// The first move on the way to a look.
    pub fn move_to(&self, look: Look, now: Point, pace: Pace) -> Move {
        let nap = self.host.wake_up(pace.drowsy);
        let lead = self.lead(pace.cold_for);
        let needs_warming = lead > 0.0;
        let polls_densely = look.aim < look.due && look.aim <= NAP;
        if needs_warming && (polls_densely || look.due <= STAYS_WARM.max(2.0 * lead)) {
            // Either the end may come at any poll from now on, or a nap first would gain too little.
            return Move::Warm;
        }
        if look.aim > nap.cpu
            && let Some(sleep) = self.sleep(now, look, lead, pace)
        {
            return sleep;
        }
        // On a coarse timer no sleep is short enough, yet the shortest may still beat spinning.
        let shortest = Fit { length: 1.0, cost: nap };
        let is_coarse = !nap.is_short() && nap.very_late < self.terms.max_sleep;
        if is_coarse && self.beats_spinning(now, shortest) {
            return Move::Sleep { fit: shortest, again_until: 0.0 };
        }
        Move::Spin { until: now.time + look.aim.max(MIN_SPIN) }
    }

    pub fn look(&self, now: Point, nap: SleepCost) -> Look {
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
        let (aim, due) = (aim.max(terms.least_gap), due.max(terms.least_gap));
        let lateness = late_if_due.min(patience);
        // A look that is too close to sleep for needs no limit.
        let limit = if aim < nap.cpu { aim } else { late_by(lateness + patience) };
        let lateness = if terms.least_gap > 0.0 { 0.0 } else { lateness };
        Look { aim, limit: limit.max(aim), due, lateness }
    }

    /// The cheapest way to sleep towards a look, unless spinning is cheaper still.
    fn sleep(&self, now: Point, look: Look, lead: f64, pace: Pace) -> Option<Move> {
        let pays = |fit: &Fit| self.beats_spinning(now, *fit);
        let near = look.leaving(lead);
        let (naps, nap) = self.host.naps(near.aim, pace.drowsy);
        let by_nap = |look: Look| {
            let aim = look.aim.min(nap.length + nap.cost.late);
            self.fit(Look { aim, ..look }, nap.length, pace).filter(pays)
        };
        if naps == 1.0 && nap.cost.is_short() {
            let look =
                if pace.longest > 1.0 { near } else { self.within_first_sleep(near, now, pace) };
            let fit = by_nap(look)?;
            return Some(if look.aim == look.due {
                Move::LastNap { fit, due: now.time + look.due }
            } else {
                Move::Sleep { fit, again_until: 0.0 }
            });
        }

        let far = look.leaving(self.lead(pace.cold_after(near.aim)));
        let long = self.fit(self.within_first_sleep(far, now, pace), f64::INFINITY, pace);
        let is_cheaper = |fit: &Fit| {
            !nap.cost.is_short()
                || self.long_sleep_cost(*fit, far, pace) + self.terms.price * look.lateness
                    < self.napping(near, pace)
        };
        if let Some(fit) = long.filter(|fit| !is_nap(fit.length) && is_cheaper(fit) && pays(fit)) {
            return Some(Move::Sleep { fit, again_until: 0.0 });
        }
        // The last nap takes up what the others leave, so it gets a decision of its own.
        let aim = near.aim / naps;
        let fit = by_nap(Look { aim, ..near })?;
        let again_until = if pace.drowsy > 0 { 0.0 } else { now.time + near.aim - 1.5 * aim };
        Some(Move::Sleep { fit, again_until })
    }

    /// The time to leave for a warm-up after a sleep of this length, or zero if none would pay.
    fn lead(&self, slept: f64) -> f64 {
        if is_nap(slept) || !self.terms.may_warm {
            return 0.0;
        }
        let time = self.host.warm_up_time(slept);
        let cured = cold_launch(time, false) - cold_launch(time, true);
        if (1.0 + self.terms.price) * cured > time { time } else { 0.0 }
    }

    /// The same look, brought forward so that the first long sleep keeps to `sleep_fraction`. That is
    /// waived where the part on either side of it would be too short to pay for a sleep.
    fn within_first_sleep(&self, look: Look, now: Point, pace: Pace) -> Look {
        let room = self.terms.first_wake - now.time;
        let least = 3.0 * self.host.wake_up(pace.drowsy).cpu;
        let applies = !pace.went_cold() && room.min(look.aim - room) > least;
        if applies { Look { aim: room, ..look } } else { look }
    }

    fn fit(&self, look: Look, longest: f64, pace: Pace) -> Option<Fit> {
        let max = self.terms.max_sleep;
        self.host.fit(look.aim.min(max), look.limit.min(max), longest, pace.drowsy)
    }

    /// The cost of a long sleep. If it is the wait's first, that includes arriving from it: the
    /// rest of the way, the warm-up, and what that leaves cold, which is part of any chill.
    fn long_sleep_cost(&self, Fit { length, cost }: Fit, look: Look, pace: Pace) -> f64 {
        if pace.went_cold() {
            return cost.cpu;
        }
        let nap = self.host.wake_up(DROWSY_NAPS);
        let rest = (look.aim - length - cost.late).min(nap.cpu + nap.very_late - nap.late);
        let (lead, price) = (self.lead(length), self.terms.price);
        let cold = self.host.measured_cold_launch(length, lead > 0.0);
        let own = OWN_COLD * self.host.measured_cold_launch(length, false);
        cost.cpu + rest + lead + own + self.terms.chill.max((1.0 + price) * cold)
    }

    /// The cost of napping instead. Before the wait goes cold it is priced on a rested host, as it
    /// will be if every wait naps.
    fn napping(&self, look: Look, pace: Pace) -> f64 {
        let (naps, nap) = self.host.naps(look.aim, 0);
        let drowsy = if pace.went_cold() { naps.min(f64::from(pace.drowsy)) } else { 0.0 };
        drowsy * self.host.wake_up(DROWSY_NAPS).cpu + (naps - drowsy) * nap.cost.cpu
    }

    pub fn beats_spinning(&self, now: Point, Fit { length, cost }: Fit) -> bool {
        let wake = self.curve.at(now.time + length + (cost.late + cost.very_late) / 2.0);
        SLEEP_MARGIN * cost.cpu * now.running + self.terms.price * now.overdue(wake)
            < wake.area - now.area
    }
}
