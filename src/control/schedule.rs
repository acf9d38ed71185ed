//! When to poll next, and how to pass the time until then.
//!
//! After a miss, the next poll is at the earlier of two moments:
//!
//! - when the expected lateness has come to cost as much as a wake-up. With a wake-up's CPU `c`, a price `p` and a
//!   steady hazard `h`, that gap is `sqrt(2c / (p·h))`, the optimum of the inspection problem;
//! - when the work is *due*: done with chance `1 / (1 + p)`, past which arriving later costs more in latency than it
//!   saves in spinning.
//!
//! It is reached by long sleeps, by naps or by spinning, whichever the table of sleeps makes cheapest.

use super::blocks::Blocks;
use super::curve::Curve;
use super::levels::Levels;
use super::load::{Load, NAP};
use super::slack::Slack;
use super::sleeps::{SleepCost, Sleeps};
use super::target::{DEFAULT_PRICE, Target};

/// However low the price, the work is due by this chance. A wait that always hit on waking would never find out how
/// late it is.
const MAX_DUE_CHANCE: f64 = 0.85;

/// Past the forecast, a gap is at most the greater of this many microseconds and this share of the time so far.
/// Together they hold a first wait of over 12 s under both 1% CPU and 0.1% lateness.
const MAX_UNFORESEEN_GAP: (f64, f64) = (11e3, 0.0009);

/// A wait with slack may use up this share of it on average. More saves next to no CPU, and lets the odd late wake-up
/// exceed it.
const SLACK_USED: f64 = 0.15;

/// What stays the same throughout a wait.
#[derive(Clone, Copy, Default)]
pub(crate) struct Terms {
    pub price: f64,
    /// The price of a poll's lateness, which slack lowers, and the factor by which a low balance brings polls forward.
    pub poll_price: f64,
    pub caution: f64,
    pub target: Option<Target>,
    pub slack: Slack,
    /// The number of other waits on the thread, which share its sleeps.
    pub company: usize,
    /// The most time between two polls that the account allows, and how that grows as the wait goes on.
    pub credit: (f64, f64),
    pub max_latency: f64,
    /// The least gap until the work is due, as a share of the time so far.
    pub least_gap: f64,
    /// Whether an alarm will end any sleep when the work does, which lifts those limits.
    pub has_alarm: bool,
    /// Where the first sleep ends at the latest.
    pub first_wake: f64,
    pub may_warm: bool,
    /// Whether long sleeps leave enough to naps for the thread to stay loaded.
    pub stays_loaded: bool,
}

impl Terms {
    /// With an alarm set, the work is still polled this often, since the thread that rings it also runs the program's
    /// own host functions, and some drivers do not ring after a fault.
    pub const WITH_ALARM: f64 = 100e3;

    /// Lowers the price, if there is enough slack for that. Such a wait has no reason to arrive early or warm.
    pub fn using_slack(self, sleeps: &Sleeps) -> Self {
        let slack = self.slack.short();
        let sleep =
            if slack < 2.0 * NAP { sleeps.cost(NAP, true) } else { sleeps.cost(slack, false) };
        let poll_price = sleep.cpu / (SLACK_USED * (slack - sleep.very_late));
        let relaxed = Self { poll_price, first_wake: f64::INFINITY, may_warm: false, ..self };
        if (0.0..self.price).contains(&poll_price) { relaxed } else { self }
    }

    /// Whether there is enough slack to wake late on purpose.
    fn uses_slack(&self) -> bool {
        self.poll_price < self.price
    }

    pub fn has_percentile(&self) -> bool {
        self.target.is_some_and(|target| target.tail.is_some())
    }

    /// The longest gap after a miss at this time.
    pub(super) fn longest(&self, miss: f64) -> f64 {
        let allowed = self.max_latency.min(self.credit.0 + self.credit.1 * miss);
        if self.has_alarm { Self::WITH_ALARM.max(self.max_latency) } else { allowed }
    }
}

/// When to poll next.
#[derive(Clone, Copy, Default)]
pub(crate) struct Look {
    miss: f64,
    pub aim: f64,
    /// Waking any later than this would cost another wake-up's worth of lateness.
    limit: f64,
    due: f64,
    /// The expected lateness of a single sleep to the aim, most of which naps would avoid.
    lateness: f64,
    /// The time by which the promise and the settings call for a poll, if only on the way.
    poll_by: f64,
}

impl Look {
    pub fn time(&self) -> f64 {
        self.aim.min(self.poll_by)
    }

    /// Whether a miss at this time is only one on the way, which changes nothing.
    pub fn is_far_from(&self, miss: f64) -> bool {
        self.aim - miss > 2.0 * NAP
    }
}

/// How to pass the time until the next poll.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Move {
    /// The first of `count` sleeps like it.
    Sleep {
        length: f64,
        cost: SleepCost,
        count: f64,
    },
    Spin {
        until: f64,
    },
    WarmUp,
}

#[derive(Clone, Copy)]
pub(crate) struct Schedule<'a> {
    pub curve: &'a Curve,
    pub levels: &'a Levels,
    pub sleeps: &'a Sleeps,
    pub blocks: &'a Blocks,
    pub load: Load,
    pub terms: &'a Terms,
}

impl Schedule<'_> {
    /// The next poll after a miss.
    pub fn look(&self, miss: f64) -> Look {
        let Self { curve, sleeps, terms, .. } = *self;
        let (nap, price) =
            (sleeps.cost(NAP, self.load.is_loaded(NAP)), terms.caution * terms.poll_price);
        let mut due = curve.when_ended(miss, (1.0 + price).recip().min(MAX_DUE_CHANCE));
        let patience = nap.cpu / price;
        let mut aim =
            curve.when_late_by(miss, patience).max(miss + terms.least_gap * miss).min(due);
        let mut limit = None;
        if let Some(Target { latency, tail: Some(tail) }) = terms.target {
            // Lateness within the target is free, so the gap is that long, and longer where an end is unlikely.
            let relief = DEFAULT_PRICE / price;
            let cold = self
                .load
                .cooled_by
                .map_or(0.0, |it| sleeps.cost(it.0, it.1).cold_launch(self.load.is_warmed));
            let free = (latency * relief.min(1.0).sqrt() - cold).max(0.0);
            let latest = curve.when_ended(miss, (tail * relief / 30.0).min(0.5)) + free;
            let is_steady = curve.when_ended(miss, MAX_DUE_CHANCE) - curve.when_ended(miss, 0.15)
                < 2.0 * nap.cpu;
            due = if is_steady { due } else { due.max(miss + free) };
            (aim, limit) = (latest.min(due), Some(latest));
        }
        if curve.is_unforeseen(miss) {
            aim = aim.min(miss + MAX_UNFORESEEN_GAP.0.max(MAX_UNFORESEEN_GAP.1 * miss));
        }
        if terms.uses_slack() && aim == due && aim - miss > 6.0 * NAP {
            // Waking a little early would take another sleep, while waking late is free.
            let sleep = sleeps.cost(aim - miss, false);
            due += sleep.very_late - sleep.late;
            aim = due;
        }
        let mut look = self.renew(Look { aim, limit: aim, due, ..Look::default() }, miss);
        if aim - miss > nap.cpu {
            let lateness = curve.overdue(miss, aim);
            look.limit =
                limit.unwrap_or_else(|| curve.when_late_by(miss, lateness + patience)).max(aim);
            look.lateness = if terms.uses_slack() || limit.is_some() { 0.0 } else { lateness };
        }
        // On a coarse timer no sleep may be short enough, yet the shortest can still beat spinning.
        let next_tick = miss + 1.5 * nap.very_late;
        if sleeps.is_coarse()
            && (look.aim..=look.poll_by).contains(&next_tick)
            && self.beats_spinning(miss, miss, 0.0, nap)
        {
            look = Look { aim: next_tick, limit: next_tick, due: due.max(next_tick), ..look };
        }
        look
    }

    /// The same poll, after a miss on the way to it.
    pub fn renew(&self, look: Look, miss: f64) -> Look {
        let level = || self.levels.poll_by(miss, self.terms.slack.short());
        let poll_by = miss + self.terms.longest(miss);
        Look {
            miss,
            poll_by: if self.terms.has_alarm { poll_by } else { poll_by.min(level()) },
            ..look
        }
    }

    /// The first move on the way to a poll.
    pub fn approach(&self, look: &Look, now: f64) -> Move {
        let cooled_by = self.load.cooled_by.filter(|_| !self.load.is_warmed);
        let lead = cooled_by
            .map_or(0.0, |(length, is_loaded)| self.lead(self.sleeps.cost(length, is_loaded)));
        // A warm-up is made as late as it can be, unless the end may come at any poll from now on.
        let polls_densely = look.aim < look.due && look.aim - look.miss <= NAP;
        if lead > 0.0 && (polls_densely || look.due - lead - now < NAP) {
            return Move::WarmUp;
        }
        let naps = self.by_naps(look, now, lead);
        let is_far = !matches!(naps, Some((_, Move::Sleep { count: 1.0, .. })));
        let long = if is_far { self.by_long_sleeps(look, now, naps.is_some()) } else { None };
        match [naps, long].into_iter().flatten().min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, sleep @ Move::Sleep { length, cost, count }))
                if (count > 1.0 && length > cost.cpu)
                    || self.beats_spinning(look.miss, now, length, cost) =>
            {
                sleep
            }
            // Deciding takes longer than a poll, so a spin is not reconsidered sooner than a nap could be over.
            _ => Move::Spin { until: look.time().max(now + self.sleeps.cost(NAP, true).cpu) },
        }
    }

    /// The cost of napping towards a poll, and the first nap.
    fn by_naps(&self, look: &Look, now: f64, lead: f64) -> Option<(f64, Move)> {
        let ((aim, limit), nap) =
            (self.leaving(look, lead), self.sleeps.cost(NAP, self.load.is_loaded(NAP)));
        if self.sleeps.is_coarse() || aim - now <= nap.cpu {
            return None;
        }
        // A short remainder is cheaper to spin through than to take another nap for. In a run, naps keep clear of their
        // limit, since the host stops polling through them after one that slips past it.
        let count = match aim - now - 2.0 * nap.cpu {
            ..=NAP => 1.0,
            distance => (distance / (NAP - nap.very_late).max(NAP / 2.0)).ceil(),
        };
        let margin = if self.load.is_loaded(NAP) { 0.0 } else { nap.very_late - nap.late };
        let stride = ((aim - now) / count).min(NAP - margin.min(NAP / 2.0));
        let stride =
            if look.miss < NAP { self.within_first_sleep(stride, now, nap) } else { stride };
        let (length, cost) =
            self.sleeps.fit(stride, limit.min(look.poll_by) - now, NAP, self.load)?;
        Some((count * self.sleeps.cost(NAP, true).cpu, Move::Sleep { length, cost, count }))
    }

    /// The cost of sleeping towards a poll, with as few others on the way as are allowed, and the first sleep.
    fn by_long_sleeps(&self, look: &Look, now: f64, can_nap: bool) -> Option<(f64, Move)> {
        let Self { sleeps, load, terms, .. } = *self;
        let (nap, is_coarse, whole) =
            (sleeps.cost(NAP, false), sleeps.is_coarse(), look.time() - now);
        let most =
            if terms.stays_loaded && can_nap { load.longest_loaded() } else { f64::INFINITY };
        // The poll after the sleep runs cold too, and comes before the warm-up.
        let own = (whole.min(most), load.is_loaded(whole.min(most)));
        let (slept, is_loaded) = load.cooled_by.filter(|it| it.0 > own.0).unwrap_or(own);
        let cold = sleeps.cost(slept, is_loaded);
        let lead = self.lead(cold);
        let (aim, limit) = self.leaving(look, if lead > 0.0 { lead + cold.coldness } else { 0.0 });
        let is_cold = load.cooled_by.is_some();
        let stride = self.within_first_sleep(aim - now, now, nap);
        let (length, cost) =
            sleeps.fit(stride.min(most), limit.min(look.poll_by) - now, f64::INFINITY, load)?;
        if !is_coarse && (length <= NAP || most < whole.min((look.due - now) / 2.0)) {
            return None;
        }
        // The core goes cold only once, for all the polls until the work is due.
        let arrival = (aim - now - length - cost.late).min(nap.cpu + nap.very_late - nap.late);
        let going_cold = if is_cold { 0.0 } else { arrival + self.cost_of_cold(cost) };
        let count =
            (aim - now) / (length + cost.late).max(most.min(stride)).min(look.poll_by - now);
        let total = cost.cpu * count.max(1.0)
            + going_cold * ((aim - now) / (look.due - now)).min(1.0)
            + if sleeps.is_watched { 0.0 } else { terms.price * look.lateness };
        Some((total, Move::Sleep { length, cost, count: 1.0 }))
    }

    /// The cost of covering a distance in long sleeps of up to `longest`, without and with the naps that keep the
    /// thread loaded. The cold counts for the given share.
    pub fn costs_of_sleeping(&self, distance: f64, longest: f64, cold: f64) -> [f64; 2] {
        [false, true].map(|is_loaded| {
            let napped = if is_loaded { self.load.upkeep(distance) } else { 0.0 };
            let count = ((distance - napped) / longest).max(1.0);
            let length = ((distance - napped) / count).max(NAP + 1.0);
            let sleep = self.sleeps.cost(length, is_loaded);
            count * sleep.cpu
                + cold * self.cost_of_cold(sleep)
                + napped / NAP * self.sleeps.cost(NAP, true).cpu
        })
    }

    /// Whether to stay loaded on the way from a miss to work that ends at this time.
    pub fn gains_by_staying_loaded(&self, miss: f64, end: f64) -> bool {
        let distance = (end - miss) / (1 + self.terms.company) as f64;
        let is_limit = |target: &Target| target.tail.is_some() && self.look(miss).aim < end / 2.0;
        let longest = || self.terms.target.filter(is_limit).map_or(f64::INFINITY, |it| it.latency);
        let costs =
            || self.costs_of_sleeping(distance, self.terms.longest(miss).min(longest()), 1.0);
        distance > NAP && matches!(costs(), [idle, loaded] if loaded < idle)
    }

    /// A poll's aim and limit, brought forward to leave time for a warm-up before the work is due.
    fn leaving(&self, look: &Look, lead: f64) -> (f64, f64) {
        (look.aim.min(look.due - lead), look.limit.min(look.limit.max(look.due) - lead))
    }

    /// The time to leave for a warm-up after a sleep, or zero if none would pay.
    fn lead(&self, sleep: SleepCost) -> f64 {
        let cured = sleep.cold_launch(false) - sleep.cold_launch(true);
        if self.terms.may_warm && (1.0 + self.terms.price) * cured > sleep.warm_up {
            sleep.warm_up
        } else {
            0.0
        }
    }

    /// What it costs that a sleep leaves the core cold. Our own code and the scatter of the arrival each lose about what
    /// a launch does. Then there is any warm-up, and the caller's slowness, which is both CPU and latency.
    fn cost_of_cold(&self, sleep: SleepCost) -> f64 {
        let (lead, price) = (self.lead(sleep), self.terms.price);
        let (launch, price) = (
            sleep.cold_launch(lead > 0.0),
            if self.sleeps.is_watched { price.min(DEFAULT_PRICE) } else { price },
        );
        let caller = if self.terms.uses_slack() {
            launch
        } else {
            (1.0 + price) * sleep.slowdown.max(launch)
        };
        2.0 * sleep.cold_launch(false) + lead + caller
    }

    /// A stride, cut so that the first sleep keeps to `sleep_fraction`. That is waived where the part on either side
    /// would be too short to pay for a sleep.
    fn within_first_sleep(&self, stride: f64, now: f64, nap: SleepCost) -> f64 {
        let room = self.terms.first_wake - now;
        if room.min(stride - room) > 3.0 * nap.cpu { room } else { stride }
    }

    fn beats_spinning(&self, miss: f64, now: f64, length: f64, cost: SleepCost) -> bool {
        let asleep = length + (cost.late + cost.very_late) / 2.0;
        let overdue = self.curve.overdue(miss, now + asleep);
        let price = if self.terms.has_percentile() { 0.0 } else { self.terms.poll_price };
        cost.cpu + price * overdue < asleep - overdue
    }
}
