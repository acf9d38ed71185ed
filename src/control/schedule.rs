//! When to poll next, and how to pass the time until then.
//!
//! After a miss, the next *look* is at the earlier of two moments:
//!
//! - when the expected lateness has come to cost as much as a wake-up. With a wake-up's CPU `c`, a
//!   price `p` and a steady hazard `h`, that gap is `sqrt(2c / (p·h))`, the optimum of the inspection
//!   problem;
//! - when the work is *due*: done with chance `1 / (1 + p)`, past which arriving later costs more in
//!   latency than it saves in spinning.
//!
//! The look is reached by long sleeps, by naps or by spinning, whichever the host makes cheapest.

use super::bands::{NAP, TIMED_SLEEP};
use super::core::{Core, RESTING};
use super::curve::Curve;
use super::host::Host;
use super::levels::Levels;
use super::price::DEFAULT;
use super::slack::Slack;
use super::sleeps::SleepCost;

/// With an alarm set, the work is still polled this often, since the thread that rings it also
/// runs the program's own host functions, and some drivers do not ring after a fault.
pub(crate) const BACKSTOP: f64 = 100e3;

/// However low the price, the work is due by this chance. A wait that always hit on waking would never
/// find out how late it is.
const MAX_DUE_CHANCE: f64 = 0.85;

/// A spin is not reconsidered more often than this, since deciding takes longer than a poll.
const MIN_SPIN: f64 = 6.0;

/// Past the forecast, a gap is at most the greater of this many microseconds and this share of the time
/// so far. Together they hold a first wait of over 12 s under both 1% CPU and 0.1% lateness.
const MAX_UNFORESEEN_GAP: (f64, f64) = (11e3, 0.0009);

/// A wait with slack may use up this share of it on average. More saves next to no CPU, and lets the odd
/// late wake-up exceed it.
const SLACK_USED: f64 = 0.15;

/// Without a warm-up, real C++ and Python loops lost this many times what a cold launch alone explains,
/// and their turnaround showed little of it.
const UNSEEN_COLD: f64 = 4.0;

/// After a long sleep, the start of the next wait runs cold too, and the arrival scatters. On real
/// hosts the two cost about this many times what a cold launch loses.
pub(super) const OWN_COLD: f64 = 1.3;

/// The driver's own look is too brief to show how cold the core is, but a wake-up's lateness does. After sleeps
/// of 1 to 10 ms, Python loops lost up to this many times that.
const COLD_PER_LATE: f64 = 0.5;

/// Until it is due, watched work is not looked at more often than after this share of the time so far. The
/// lateness that this saves is lost among the run times.
const LEAST_WATCHED_GAP: f64 = 0.003;

/// What stays the same throughout a wait.
#[derive(Clone, Copy, Default)]
pub(crate) struct Terms {
    pub price: f64,
    pub slack: Slack,
    /// The number of other waits on the thread, which share its sleeps.
    pub company: usize,
    /// The most time between two polls that the account allows, and how that grows as the wait goes on.
    pub credit: f64,
    pub credit_growth: f64,
    /// The factor by which a low balance raises the price, when it comes to choosing looks.
    pub thrift: f64,
    pub max_latency: f64,
    /// Whether an alarm will end any sleep when the work does, which lifts those limits.
    pub has_alarm: bool,
    pub may_set_alarm: bool,
    /// Where the first sleep ends at the latest.
    pub first_wake: f64,
    /// What a cold core is feared to add to the caller's own code, if it was idle and if it was busy.
    pub slowdown: [f64; 2],
    pub may_warm: bool,
    /// Whether the driver makes the looks.
    pub is_watched: bool,
    /// Whether long sleeps leave enough to naps for the core to stay busy.
    pub keeps_busy: bool,
    /// The lower price that makes the schedule use the slack.
    pub relaxed_price: Option<f64>,
}

impl Terms {
    /// Lowers the price, if there is enough slack for that. Such a wait has no reason to arrive early
    /// or warm.
    pub fn using_slack(self, host: &Host) -> Self {
        if self.slack.short() == 0.0 {
            return self;
        }
        let sleep = host.sleeps.cost(self.slack.short(), Core::default());
        let lateness = SLACK_USED * (self.slack.short() - sleep.very_late);
        if self.price * lateness <= sleep.cpu {
            return self;
        }
        let relaxed_price = Some(sleep.cpu / lateness);
        Self { relaxed_price, first_wake: f64::INFINITY, may_warm: false, ..self }
    }

    /// The price of a poll's lateness.
    pub(super) fn poll_price(&self) -> f64 {
        self.relaxed_price.unwrap_or(self.price)
    }
}

/// When to poll next.
#[derive(Clone, Copy, Default)]
pub(crate) struct Look {
    miss: f64,
    aim: f64,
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

    pub(super) fn is_limited(&self) -> bool {
        self.poll_by < self.aim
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
    pub host: &'a Host,
    pub terms: &'a Terms,
}

impl Schedule<'_> {
    /// The next look after a miss.
    pub fn look(&self, miss: f64, core: Core) -> Look {
        let Self { curve, host, terms, .. } = self;
        let (nap, price) = (host.sleeps.cost(NAP, core), terms.thrift * terms.poll_price());
        let mut due = curve.when_ended(miss, (1.0 + price).recip().min(MAX_DUE_CHANCE));
        let patience = nap.cpu / price;
        let soonest = if terms.is_watched { miss + LEAST_WATCHED_GAP * miss } else { miss };
        let mut aim = curve.when_late_by(miss, patience).max(soonest).min(due);
        if curve.is_unforeseen(miss) {
            aim = aim.min(miss + MAX_UNFORESEEN_GAP.0.max(MAX_UNFORESEEN_GAP.1 * miss));
        }
        if terms.relaxed_price.is_some() && aim == due && aim - miss > TIMED_SLEEP {
            // Waking a little early would take another sleep, while waking late is free and is timed.
            let sleep = host.sleeps.cost(aim - miss, core);
            due += sleep.very_late - sleep.late;
            aim = due;
        }
        let mut look = self.renew(Look { aim, limit: aim, due, ..Look::default() }, miss);
        if aim - miss > nap.cpu {
            let lateness = curve.gap(miss, aim).overdue;
            look.limit = curve.when_late_by(miss, lateness + patience).max(aim);
            look.lateness = if terms.relaxed_price.is_some() { 0.0 } else { lateness };
        }
        // On a coarse timer no sleep may be short enough, yet the shortest can still beat spinning.
        let next_tick = miss + 1.5 * nap.very_late;
        if host.is_coarse()
            && (look.aim..=look.poll_by).contains(&next_tick)
            && self.beats_spinning(miss, miss, 0.0, nap)
        {
            look = Look { aim: next_tick, limit: next_tick, due: due.max(next_tick), ..look };
        }
        look
    }

    /// The same look, after a miss on the way to it.
    pub fn renew(&self, look: Look, miss: f64) -> Look {
        let Terms { credit, credit_growth, max_latency, slack, has_alarm, .. } = *self.terms;
        let poll_by = if has_alarm {
            miss + BACKSTOP.max(max_latency)
        } else {
            let allowed = max_latency.min(credit + credit_growth * miss);
            (miss + allowed).min(self.levels.poll_by(miss, slack.short()))
        };
        Look { miss, poll_by, ..look }
    }

    /// The first move on the way to a look.
    pub fn approach(&self, look: &Look, now: f64, core: Core) -> Move {
        let lead = if core.is_warmed { 0.0 } else { self.lead(core.cooled_by, core) };
        // A warm-up is made as late as it can be, unless the end may come at any poll from now on.
        let polls_densely = look.aim < look.due && look.aim - look.miss <= NAP;
        if lead > 0.0 && (polls_densely || look.due - lead - now < NAP) {
            return Move::WarmUp;
        }
        let naps = self.by_naps(look, now, lead, core);
        let is_far = !matches!(naps, Some((_, Move::Sleep { count: 1.0, .. })));
        let long = if is_far { self.by_long_sleeps(look, now, core) } else { None };
        let cheapest = [naps, long].into_iter().flatten().min_by(|a, b| a.0.total_cmp(&b.0));
        match cheapest {
            Some((_, sleep @ Move::Sleep { length, cost, count }))
                if (count > 1.0 && length > cost.cpu)
                    || self.beats_spinning(look.miss, now, length, cost) =>
            {
                sleep
            }
            _ => Move::Spin { until: look.time().max(now + MIN_SPIN) },
        }
    }

    /// The cost of napping towards a look, and the first nap.
    fn by_naps(&self, look: &Look, now: f64, lead: f64, core: Core) -> Option<(f64, Move)> {
        let (sleeps, nap) = (&self.host.sleeps, self.host.sleeps.cost(NAP, core));
        let (aim, limit) = self.leaving(look, lead);
        if self.host.is_coarse() || aim - now <= nap.cpu {
            return None;
        }
        // A short remainder is cheaper to spin through than to take another nap for. In a run, naps
        // keep clear of their limit, since each that slips past it makes the core drowsy.
        let count = |nap: SleepCost| match aim - now - 2.0 * nap.cpu {
            ..=NAP => 1.0,
            distance => (distance / (NAP - nap.very_late).max(NAP / 2.0)).ceil(),
        };
        let stride = ((aim - now) / count(nap)).min(NAP);
        let stride =
            if look.miss < NAP { self.within_first_sleep(stride, now, nap) } else { stride };
        let (length, cost) = sleeps.fit(stride, limit.min(look.poll_by) - now, NAP, core)?;
        // It is priced on a rested core, as that will be if every wait naps, unless only naps that are too
        // short to rest it fit.
        let rested = sleeps.cost(NAP, Core::default());
        let is_cut_short = stride > RESTING && length + cost.late <= RESTING;
        let cpu = if is_cut_short {
            (aim - now) / (length + cost.late) * cost.cpu
        } else {
            count(rested) * rested.cpu
        };
        Some((cpu, Move::Sleep { length, cost, count: count(nap) }))
    }

    /// The cost of sleeping towards a look, with as few polls on the way as are allowed, and the first
    /// sleep.
    fn by_long_sleeps(&self, look: &Look, now: f64, core: Core) -> Option<(f64, Move)> {
        let (sleeps, nap) = (&self.host.sleeps, self.host.sleeps.cost(NAP, Core::DROWSY));
        let cooled_by = core.cooled_by.max(look.time() - now);
        // The poll after the sleep runs cold too, and comes before the warm-up.
        let lead = self.lead(cooled_by, core);
        let cold_poll = if lead > 0.0 { sleeps.cost(cooled_by, core).coldness } else { 0.0 };
        let (aim, limit) = self.leaving(look, lead + cold_poll);
        let stride =
            if core.is_cold() { aim - now } else { self.within_first_sleep(aim - now, now, nap) };
        // A timer that has turned out coarse since the wait began has no naps to leave the rest to.
        let keeps_busy = self.terms.keeps_busy && !self.host.is_coarse();
        let most = if keeps_busy { core.busy_sleep(aim - now) } else { f64::INFINITY };
        let (length, cost) =
            sleeps.fit(stride.min(most), limit.min(look.poll_by) - now, f64::INFINITY, core)?;
        if length <= NAP && !self.host.is_coarse() {
            return None;
        }
        let rest = aim - now - length - cost.late;
        let arrival = rest.min(nap.cpu + nap.very_late - nap.late);
        let going_cold =
            if core.is_cold() { 0.0 } else { arrival + self.cost_of_cold(length, core) };
        let naps = (aim - now - most).max(0.0) / NAP * sleeps.cost(NAP, Core::BUSY).cpu;
        let total = if self.terms.is_watched {
            // It takes several sleeps, and the core goes cold only once for all the looks until the work is due.
            let (distance, until_due) = (aim - now, look.due - now);
            cost.cpu * (distance / (length + cost.late)).max(1.0)
                + going_cold * distance / until_due
        } else {
            cost.cpu + going_cold + naps + self.terms.price * look.lateness
        };
        Some((total, Move::Sleep { length, cost, count: 1.0 }))
    }

    /// Whether long sleeps towards work of this length are cheaper on a busy core, by more than the naps that keep it so.
    pub fn gains_by_keeping_busy(&self, length: f64) -> bool {
        let sleeps = &self.host.sleeps;
        let cost = |length, core| sleeps.cost(length, core).cpu + self.cost_of_cold(length, core);
        let naps = self.host.core.upkeep(length) / NAP * sleeps.cost(NAP, Core::BUSY).cpu;
        length > NAP
            && !self.host.is_coarse()
            && naps + cost(Core::BUSY.busy_sleep(length), Core::BUSY)
                < cost(length, Core::default())
    }

    /// A look's aim and limit, brought forward to leave time for a warm-up before the work is due.
    fn leaving(&self, look: &Look, lead: f64) -> (f64, f64) {
        (look.aim.min(look.due - lead), look.limit.min(look.limit.max(look.due) - lead))
    }

    /// The time to leave for a warm-up after a sleep of this length, or zero if none would pay.
    fn lead(&self, slept: f64, core: Core) -> f64 {
        if slept <= NAP || !self.terms.may_warm {
            return 0.0;
        }
        let cold = |is_warmed| self.host.cold_launch(slept, core, is_warmed);
        let (cured, time) = (cold(false) - cold(true), self.host.sleeps.warm_up_time(slept, core));
        if (1.0 + self.terms.price) * cured > time { time } else { 0.0 }
    }

    /// What it costs that a sleep of this length leaves the core cold: the warm-up if there is one, and
    /// the caller's slowness, which is both CPU and latency.
    pub(super) fn cost_of_cold(&self, slept: f64, core: Core) -> f64 {
        let (lead, Terms { may_warm, price, .. }) = (self.lead(slept, core), *self.terms);
        let slowdown = self.terms.slowdown[usize::from(core.is_busy())];
        let launch = self.host.cold_launch(slept, core, lead > 0.0);
        let own = OWN_COLD * self.host.cold_launch(slept, core, false);
        own + match self.terms.relaxed_price {
            Some(_) => launch,
            None if self.terms.is_watched => {
                (1.0 + price.min(DEFAULT))
                    * slowdown.max(COLD_PER_LATE * self.host.sleeps.cost(slept, core).late)
            }
            None if may_warm => lead + (1.0 + price) * slowdown.max(launch),
            None => (1.0 + price) * slowdown.max(UNSEEN_COLD * launch),
        }
    }

    /// A stride, cut so that the first sleep keeps to `sleep_fraction`. That is waived where the part on
    /// either side would be too short to pay for a sleep.
    fn within_first_sleep(&self, stride: f64, now: f64, nap: SleepCost) -> f64 {
        let room = self.terms.first_wake - now;
        if room.min(stride - room) > 3.0 * nap.cpu { room } else { stride }
    }

    fn beats_spinning(&self, miss: f64, now: f64, length: f64, cost: SleepCost) -> bool {
        let asleep = length + (cost.late + cost.very_late) / 2.0;
        let overdue = self.curve.gap(miss, now + asleep).overdue;
        cost.cpu + self.terms.poll_price() * overdue < asleep - overdue
    }
}
