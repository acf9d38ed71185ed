//! One wait in progress. Its methods take the clock's times, and it keeps times from its origin.

use super::engine::Engine;
use super::models::KeyRef;
use super::outcome::Outcome;
use crate::Error;
use crate::control::{
    BACKSTOP, LastReview, Look, Move, NAP, POLLED_INCOME, STAKE, Schedule, Slack, Slept,
    TIMED_SLEEP, Terms, Verdict, WATCHED_INCOME, review,
};

/// Unless it is set, `sleep_fraction` is this share, or all but this many microseconds if that is more.
/// That leaves room for a warm-up and a nap. Any more would take a second long sleep, and a fifth more CPU.
const FIRST_SLEEP: (f64, f64) = (0.95, 350.0);

/// How far past a timeout a sleep may wake. With a coarser timer than that, the last stretch is spun.
const TIMEOUT_SLACK: f64 = 5e3;

/// Work on a shared thread may go unpolled through the short sleeps of others. It is timed before a gap
/// this long, where that costs two thousandths of the time.
const TIMED_ABSENCE: f64 = 3e3;

/// Among other waits, one takes its place in the queue this much early, and is polled as soon as it is
/// first. That costs no wake-up, and a hit at its look is then charged only the time since.
const GLANCE: f64 = 100.0;

/// The most naps in a row without a poll. A poll and a decision after each would add a fifth to their CPU.
const MAX_NAPS: f64 = 6.0;

/// The timer is read only after a gap this long, since reading it is latency.
const TIMED_GAP: f64 = 300.0;

/// What to do next. A poll follows each step that takes time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Poll,
    /// Up to this many sleeps in a row. A nap that slips is the last.
    Sleep {
        length: f64,
        times: u8,
        wants_cpu_time: bool,
    },
    Spin {
        until: f64,
    },
    WarmUp,
    StartTimer,
    SetAlarm,
    Block,
}

/// Work that is about to be polled for the first time.
#[derive(Clone, Copy)]
pub(crate) struct Start {
    pub key: KeyRef,
    pub origin: f64,
    pub slack: Slack,
    /// The number of other waits on its thread.
    pub company: usize,
}

impl Start {
    /// Work with nothing queued behind it.
    pub fn new(key: KeyRef, origin: f64) -> Self {
        Self { key, origin, slack: Slack::default(), company: 0 }
    }
}

/// What the front end allows for the next step.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub now: f64,
    pub deadline: f64,
    /// Whether nothing but this work's end can need the thread.
    pub may_block: bool,
    /// Whether other waits take turns on the thread.
    pub has_company: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Polling,
    /// About to set an alarm, and then to go on polling.
    SettingAlarm,
    /// The driver is to end the wait, by a block or an alarm.
    HandedOver,
}

pub(crate) struct Wait {
    terms: Terms,
    way: Way,
    look: Look,
    /// Until this time, a miss changes nothing.
    spin_until: f64,
    /// Whether to poll once more on the way to the look, when the thread is awake for another wait.
    wants_glance: bool,
    /// When to consider handing over. Infinite where that is not possible.
    review_at: f64,
    may_time: bool,
    timer_from: f64,
    seen: Outcome,
}

impl Wait {
    /// Plans a wait whose first poll, at `now`, has missed. It `is_assisted` if a driver can help.
    pub fn begin(engine: &mut Engine, start: Start, now: f64, is_assisted: bool) -> Self {
        let Start { key, origin, slack, company } = start;
        engine.prepare(key);
        let price_now = engine.price_now();
        let Engine { settings, host, account, price, models, .. } = engine;
        let (model, miss) = (models.sized(key), now - origin);
        let (curve, levels) = (model.forecast.curve(), &model.levels);
        let predicted = curve.when_ended(miss, 0.5);
        let usual_first_wake = (FIRST_SLEEP.0 * predicted).max(predicted - FIRST_SLEEP.1);
        let (credit, credit_growth) = match settings.is_watched {
            true => (STAKE * (account.balance() - WATCHED_INCOME * miss), STAKE * WATCHED_INCOME),
            false => (account.balance(), if is_assisted { 0.0 } else { POLLED_INCOME }),
        };
        let terms = Terms {
            price: price_now,
            slack,
            company,
            credit: credit + host.blocks.least(miss),
            credit_growth,
            is_watched: settings.is_watched,
            thrift: account.thrift(price.get()),
            max_latency: settings.max_latency,
            first_wake: settings.sleep_fraction.map_or(usual_first_wake, |share| share * predicted),
            slowdown: model.turnaround.feared(host.paid()),
            may_set_alarm: is_assisted,
            may_warm: settings.warm_up && is_assisted,
            ..Terms::default()
        }
        .using_slack(host);

        let gap = (predicted - miss) / (1 + company) as f64;
        let keeps_busy = !terms.is_watched
            && Schedule { curve, levels, host, terms: &terms }.gains_by_keeping_busy(gap);
        let terms = Terms { keeps_busy, ..terms };

        let schedule = Schedule { curve, levels, host, terms: &terms };
        let waits = model.forecast.waits();
        let review = is_assisted.then(|| LastReview::renewed(model.review, schedule, miss, waits));
        model.review = review;
        let mut wait = Self {
            terms,
            way: Way::Polling,
            look: schedule.look(miss, host.core),
            spin_until: miss,
            wants_glance: true,
            review_at: f64::INFINITY,
            may_time: is_assisted,
            timer_from: 0.0,
            seen: Outcome::new(key, origin, miss, slack, is_assisted),
        };
        // Waits pay in very little until blocking has been measured.
        let must_measure = account.is_falling() && !host.blocks.is_measured(predicted);
        review.inspect(|review| {
            wait.follow(if must_measure { Verdict::HandOver } else { review.verdict })
        });
        wait
    }

    /// When it next needs a thread that it shares.
    pub fn due(&self) -> f64 {
        let time = match self.way {
            Way::Polling if self.wants_timer() => self.seen.miss,
            Way::Polling if self.wants_glance => (self.look.time() - GLANCE).max(self.seen.miss),
            Way::Polling => self.look.time().max(self.seen.miss),
            Way::HandedOver if self.terms.has_alarm => self.seen.miss + BACKSTOP,
            Way::HandedOver | Way::SettingAlarm => self.seen.miss,
        };
        self.seen.origin + time
    }

    fn wants_timer(&self) -> bool {
        self.may_time && self.look.time() - self.seen.miss > TIMED_ABSENCE
    }

    /// The one decision: what to do before the next poll.
    pub fn next(&mut self, engine: &mut Engine, turn: Turn) -> Step {
        let origin = self.seen.origin;
        let (now, deadline) = ((turn.now - origin).max(self.seen.miss), turn.deadline - origin);
        let spin = |until: f64| Step::Spin { until: origin + until.min(deadline) };
        if now >= deadline {
            return spin(now);
        }
        let choice = match self.way {
            Way::Polling if turn.has_company && self.wants_timer() => return Step::StartTimer,
            Way::Polling if now < self.spin_until => return spin(self.spin_until),
            Way::Polling if now > self.look.time() || (turn.has_company && self.wants_glance) => {
                return Step::Poll;
            }
            Way::Polling => {
                let core = engine.host.core;
                Self::schedule(engine, self.seen.key, &self.terms).approach(&self.look, now, core)
            }
            Way::HandedOver if self.terms.has_alarm => {
                let length = self.seen.miss + BACKSTOP - now;
                if length < 1.0 {
                    return Step::Poll;
                }
                Move::Sleep {
                    length,
                    cost: engine.host.sleeps.cost(length, engine.host.core),
                    count: 1.0,
                }
            }
            Way::HandedOver | Way::SettingAlarm => return self.hand_over(engine, turn.may_block),
        };
        match choice {
            Move::WarmUp => Step::WarmUp,
            Move::Spin { until } => {
                self.spin_until = until;
                self.seen.planned_hit = until;
                spin(until)
            }
            Move::Sleep { length, cost, count } => {
                let length = length.min(deadline - now - (cost.very_late - TIMEOUT_SLACK).max(0.0));
                if length < 1.0 {
                    // Any less could round to no sleep at all, in which a virtual clock stands still.
                    return spin(if self.way == Way::Polling {
                        self.look.time()
                    } else {
                        deadline
                    });
                } else if length > TIMED_SLEEP && self.may_time {
                    return Step::StartTimer;
                }
                // The last nap takes up what the others leave, so it gets a decision of its own.
                let (core, stride) = (engine.host.core, length + cost.very_late);
                let fitting = (self.look.time().min(deadline) - now) / stride;
                let is_single = turn.has_company || core.is_drowsy() || self.terms.is_watched;
                let most = if is_single { 1.0 } else { MAX_NAPS };
                let times = (count - 1.0).min(fitting).clamp(1.0, most) as u8;
                self.seen.planned_hit = now + f64::from(times) * stride;
                self.seen.sleep_cpu += f64::from(times) * cost.cpu;
                Step::Sleep {
                    length,
                    times,
                    wants_cpu_time: engine.host.sleeps.wants_cpu_time(length, core),
                }
            }
        }
    }

    fn hand_over(&mut self, engine: &mut Engine, may_block: bool) -> Step {
        let curve = engine.models.sized(self.seen.key).forecast.curve();
        let is_unknown = || !engine.host.blocks.is_known(curve.when_ended(self.seen.miss, 0.5));
        // Where slack hides the lateness, it does not matter when exactly the work ended.
        let is_worth_it = engine.account.can_measure() && self.terms.slack.short() == 0.0;
        if self.may_time && (is_worth_it || is_unknown()) {
            return Step::StartTimer;
        }
        (self.may_time, self.seen.planned_hit) = (false, f64::INFINITY);
        if may_block && self.way == Way::HandedOver { Step::Block } else { Step::SetAlarm }
    }

    /// Notes a poll that began and ended at these times, and missed.
    pub fn missed(&mut self, engine: &mut Engine, began: f64, ended: f64) {
        self.seen.activity.polls += 1;
        let before = self.seen.miss;
        self.seen.miss = (began - self.seen.origin).max(before);
        self.seen.was_woken = false;
        if let Some(slept) = self.seen.last_sleep.take() {
            engine.host.slept(slept, Some((ended - began).max(0.0)));
        }
        if self.way == Way::Polling && self.seen.miss >= self.spin_until {
            let last_look = self.look.time();
            self.plan(engine, self.look.is_far_from(self.seen.miss) && !engine.host.is_coarse());
            self.wants_glance =
                self.seen.miss - before > NAP && self.look.time() - last_look > 2.0 * NAP;
        }
    }

    /// Notes the last of a spin's misses, if they were not told one by one.
    pub fn skipped_to(&mut self, miss: f64) {
        self.seen.miss = self.seen.miss.max(miss - self.seen.origin);
    }

    fn plan(&mut self, engine: &mut Engine, keeps_look: bool) {
        let (miss, core) = (self.seen.miss, engine.host.core);
        let schedule = Self::schedule(engine, self.seen.key, &self.terms);
        self.look =
            if keeps_look { schedule.renew(self.look, miss) } else { schedule.look(miss, core) };
        self.seen.planned_hit = self.look.time();
        if miss >= self.review_at {
            self.follow(review(schedule, miss));
        }
    }

    fn follow(&mut self, verdict: Verdict) {
        (self.way, self.review_at) = match verdict {
            Verdict::HandOver => (Way::HandedOver, f64::INFINITY),
            Verdict::PollUntil(time) => (Way::Polling, time),
            Verdict::AlarmAndPollUntil(time) => (Way::SettingAlarm, time),
        };
    }

    fn schedule<'a>(engine: &'a mut Engine, key: KeyRef, terms: &'a Terms) -> Schedule<'a> {
        let model = engine.models.sized(key);
        Schedule { curve: model.forecast.curve(), levels: &model.levels, host: &engine.host, terms }
    }

    /// Notes `count` sleeps that took `asleep` together. The last ended `late`, or early if that is negative.
    pub fn slept(
        &mut self,
        engine: &mut Engine,
        length: f64,
        late: f64,
        count: u8,
        asleep: f64,
        cpu: Option<f64>,
    ) {
        self.seen.last_sleep = Some(Slept { length, late, cpu, core: engine.host.core });
        self.seen.activity.asleep += asleep.max(0.0);
        engine.slept(length, late, count.into());
    }

    pub fn warmed_up(&mut self, engine: &mut Engine, took: f64) {
        engine.host.warmed(took);
    }

    /// Notes when the device's timer started, or that it could not.
    pub fn timer_started(&mut self, at: Option<f64>) {
        (self.may_time, self.seen.is_timed) = (false, at.is_some());
        self.timer_from = at.map_or(0.0, |at| at - self.seen.origin);
    }

    /// Notes whether an alarm is set. One that could not be, or that rang too soon, is not tried again.
    pub fn alarm_set(&mut self, engine: &mut Engine, is_set: bool) {
        (self.terms.has_alarm, self.seen.had_alarm) = (is_set, is_set);
        self.terms.may_set_alarm = false;
        (self.way, self.review_at) = match (self.way, is_set) {
            (Way::SettingAlarm, true) => (Way::Polling, self.review_at),
            // Blocking may be the next best.
            (Way::SettingAlarm, false) => (Way::Polling, self.seen.miss),
            (way, true) => (way, self.review_at),
            (_, false) => (Way::Polling, f64::INFINITY),
        };
        self.plan(engine, false);
    }

    /// Notes that the alarm has rung, or that a block of this length has returned.
    pub fn woken(&mut self, engine: &mut Engine, blocked_for: f64) {
        self.seen.was_woken = true;
        self.seen.activity.asleep += blocked_for.max(0.0);
        engine.slept(blocked_for.max(0.0), 0.0, 1.0);
    }

    /// Notes a poll that began at this time and hit, in a call that was `entered` at that one. The timer is
    /// read if that is worth its time.
    pub fn hit(&mut self, began: f64, entered: f64, read_timer: impl FnOnce() -> Option<f64>) {
        let seen = &mut self.seen;
        seen.activity.polls += 1;
        seen.entered = entered - seen.origin;
        seen.hit = (began - seen.origin).max(seen.miss);
        if seen.is_timed && (seen.was_woken || seen.hit - seen.miss > TIMED_GAP) {
            seen.timed_end = read_timer().map(|elapsed| self.timer_from + elapsed);
        }
    }

    /// Ends a wait on which the thread has spent `attended`, and which was one of so many `members`.
    pub fn end(
        &mut self,
        engine: &mut Engine,
        now: f64,
        attended: f64,
        members: usize,
        error: Option<&Error>,
    ) {
        let seen = &mut self.seen;
        seen.activity.awake = (attended - seen.activity.asleep).max(0.0);
        seen.activity.blocks = seen.was_woken.into();
        (seen.returned, seen.core) = ((now - seen.origin).max(seen.hit), engine.host.core);
        seen.share = (members.max(1) as f64).recip();
        engine.wait_ended(now);
        match error {
            None => engine.finished(seen),
            Some(error) => engine.abandoned(seen, error.is_still_running().then_some(now)),
        }
    }
}
