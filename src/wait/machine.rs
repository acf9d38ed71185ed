//! One wait in progress. Its methods take the clock's times, and it keeps times from its origin.

use super::engine::Engine;
use super::models::KeyRef;
use super::outcome::Outcome;
use crate::Error;
use crate::control::{
    Host, Look, Move, NAP, POLLED_INCOME, STAKE, Schedule, Slack, Slept, Terms, Verdict,
    WATCHED_INCOME, review,
};

/// Unless it is set, `sleep_fraction` is this share, or all but this many microseconds if that is more.
/// That leaves room for a warm-up and a nap. Any more would take a second long sleep, and a fifth more CPU.
const FIRST_SLEEP: (f64, f64) = (0.95, 350.0);

/// How far past a timeout a sleep may wake. With a coarser timer than that, the last stretch is spun.
const TIMEOUT_SLACK: f64 = 5e3;

/// Work that may go unpolled for this long is timed on the device, so that the forecast, the account and the statistics
/// know when it ended. That costs about 7 µs, which before a shorter gap would be a tenth of the wait's whole cost.
const TIMED_GAP: f64 = 3.5e3;

/// The most naps in a row without a poll. A poll and a decision after each would add a fifth to their CPU.
const MAX_NAPS: f64 = 16.0;

/// Until it is due, watched work is not looked at more often than after this share of the time so far, or ten times that
/// in a key's first wait. The lateness that this saves is lost among the run times.
const LEAST_WATCHED_GAP: f64 = 0.003;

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
    /// Whether to poll once more, half a nap early, when the thread is awake for another wait. That costs no wake-up,
    /// and a hit is then charged only the time since.
    polls_early: bool,
    /// When to consider handing over. Infinite where that is not possible.
    review_at: f64,
    may_set_alarm: bool,
    may_time: bool,
    timer_from: f64,
    seen: Outcome,
}

impl Wait {
    /// Plans a wait whose first poll, at `now`, has missed. It `is_assisted` if a driver can help.
    pub fn begin(engine: &mut Engine, start: Start, now: f64, is_assisted: bool) -> Self {
        let Start { key, origin, slack, company } = start;
        engine.prepare(key);
        let price = engine.price();
        let Engine { settings, host, account, models, .. } = engine;
        let (forecast, miss) = (&models.sized(key).forecast, now - origin);
        let predicted = forecast.curve().when_ended(miss, 0.5);
        let usual_first_wake = (FIRST_SLEEP.0 * predicted).max(predicted - FIRST_SLEEP.1);
        let (credit, growth) = match settings.is_watched {
            true => (STAKE * (account.balance() - WATCHED_INCOME * miss), STAKE * WATCHED_INCOME),
            false => (account.balance(), if is_assisted { 0.0 } else { POLLED_INCOME }),
        };
        let is_first = forecast.waits() == 0 && account.share_spent() < 0.5;
        let least_gap = LEAST_WATCHED_GAP * if is_first { 10.0 } else { 1.0 };
        let has_least_gap = settings.is_watched && settings.target.is_none();
        let terms = Terms {
            price,
            poll_price: price,
            caution: account.raised(price) / price,
            target: settings.target,
            slack,
            company,
            credit: (credit + host.blocks.least(miss), growth),
            max_latency: settings.max_latency,
            least_gap: if has_least_gap { least_gap } else { 0.0 },
            first_wake: settings.sleep_fraction.map_or(usual_first_wake, |share| share * predicted),
            may_warm: settings.warm_up && is_assisted,
            ..Terms::default()
        };
        let mut wait = Self {
            terms: terms.using_slack(&host.sleeps),
            way: Way::Polling,
            look: Look::default(),
            spin_until: miss,
            polls_early: true,
            review_at: if is_assisted { miss } else { f64::INFINITY },
            may_set_alarm: is_assisted,
            may_time: is_assisted,
            timer_from: 0.0,
            seen: Outcome::new(key, origin, miss, slack, is_assisted),
        };
        // Waits pay in very little until blocking has been measured, unless a percentile rules that out.
        let must_measure = is_assisted
            && !terms.has_percentile()
            && account.share_spent() > 0.125
            && !host.blocks.is_measured(predicted);
        wait.terms.stays_loaded = wait.schedule(engine).gains_by_staying_loaded(miss, predicted);
        wait.plan(engine, false);
        if must_measure {
            wait.follow(Verdict::HandOver);
        }
        wait
    }

    /// When it next needs a thread that it shares.
    pub fn due(&self) -> f64 {
        let time = match self.way {
            Way::Polling if self.wants_timer() => self.seen.miss,
            Way::Polling if self.polls_early => (self.look.time() - NAP / 2.0).max(self.seen.miss),
            Way::Polling => self.look.time().max(self.seen.miss),
            Way::HandedOver if self.terms.has_alarm => self.seen.miss + Terms::WITH_ALARM,
            Way::HandedOver | Way::SettingAlarm => self.seen.miss,
        };
        self.seen.origin + time
    }

    fn wants_timer(&self) -> bool {
        self.may_time && self.look.time() - self.seen.miss > 0.8 * TIMED_GAP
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
            Way::Polling if now > self.look.time() || (turn.has_company && self.polls_early) => {
                return Step::Poll;
            }
            Way::Polling => self.schedule(engine).approach(&self.look, now),
            Way::HandedOver if self.terms.has_alarm => {
                let length = self.seen.miss + Terms::WITH_ALARM - now;
                if length < 1.0 {
                    return Step::Poll;
                }
                Move::Sleep { length, cost: engine.host.sleeps.cost(length, false), count: 1.0 }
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
                let curve = engine.models.sized(self.seen.key).forecast.curve();
                let may_end = self.may_time
                    && length > NAP
                    && curve.when_ended(now, 0.01) < now + length + cost.very_late;
                let is_often_late = may_end || turn.has_company || self.terms.slack.short() > 0.0;
                let is_far =
                    self.look.aim - now > TIMED_GAP / if is_often_late { 3.0 } else { 1.0 };
                if length < 1.0 {
                    // Any less could round to no sleep at all, in which a virtual clock stands still.
                    let is_polling = self.way == Way::Polling;
                    return spin(if is_polling { self.look.time() } else { deadline });
                } else if self.may_time && is_far && (length > NAP || self.terms.stays_loaded) {
                    return Step::StartTimer;
                }
                // The last nap takes up what the others leave, so it gets a decision of its own.
                let (is_loaded, stride) =
                    (engine.host.load.is_loaded(length), length + cost.very_late);
                let fitting = (self.look.time().min(deadline) - now) / stride;
                let is_single = turn.has_company || !is_loaded || engine.settings.is_watched;
                let most = if is_single { 1.0 } else { MAX_NAPS };
                let times = (count - 1.0).min(fitting).clamp(1.0, most) as u8;
                self.seen.planned_hit = now + f64::from(times) * stride;
                self.seen.sleep_cpu += f64::from(times) * cost.cpu;
                Step::Sleep {
                    length,
                    times,
                    wants_cpu_time: engine.host.sleeps.wants_cpu_time(length, is_loaded),
                }
            }
        }
    }

    fn hand_over(&mut self, engine: &mut Engine, may_block: bool) -> Step {
        let curve = engine.models.sized(self.seen.key).forecast.curve();
        let is_unknown = || {
            !engine
                .host
                .blocks
                .is_known(curve.when_ended(self.seen.miss, 0.5), engine.host.sleeps.total)
        };
        // Where slack hides the lateness, it does not matter when exactly the work ended.
        let is_worth_it = engine.account.share_spent() < 0.25 && self.terms.slack.short() == 0.0;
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
            engine.host.sleeps.slept(slept, Some((ended - began).max(0.0)));
        }
        if self.way == Way::Polling && self.seen.miss >= self.spin_until {
            let last_look = self.look.time();
            let is_far = self.look.is_far_from(self.seen.miss);
            self.plan(engine, is_far && !engine.host.sleeps.is_coarse());
            self.polls_early =
                self.seen.miss - before > NAP && self.look.time() - last_look > 2.0 * NAP;
        }
    }

    /// Notes the last of a spin's misses, if they were not told one by one.
    pub fn skipped_to(&mut self, miss: f64) {
        self.seen.miss = self.seen.miss.max(miss - self.seen.origin);
    }

    fn plan(&mut self, engine: &mut Engine, keeps_look: bool) {
        let (miss, schedule) = (self.seen.miss, self.schedule(engine));
        let look = if keeps_look { schedule.renew(self.look, miss) } else { schedule.look(miss) };
        let verdict = (miss >= self.review_at).then(|| review(schedule, miss, self.may_set_alarm));
        (self.look, self.seen.planned_hit) = (look, look.time());
        verdict.inspect(|&verdict| self.follow(verdict));
    }

    fn follow(&mut self, verdict: Verdict) {
        (self.way, self.review_at) = match verdict {
            Verdict::HandOver => (Way::HandedOver, f64::INFINITY),
            Verdict::PollUntil(time) => (Way::Polling, time),
            Verdict::AlarmAndPollUntil(time) => (Way::SettingAlarm, time),
        };
    }

    fn schedule<'a>(&'a self, engine: &'a mut Engine) -> Schedule<'a> {
        let (model, Host { sleeps, blocks, load }) =
            (engine.models.sized(self.seen.key), &*engine.host);
        let (curve, levels) = (model.forecast.curve(), &model.levels);
        Schedule { curve, levels, sleeps, blocks, load: *load, terms: &self.terms }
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
        self.seen.last_sleep =
            Some(Slept { length, late, cpu, is_loaded: engine.host.load.is_loaded(length) });
        self.seen.activity.asleep += asleep.max(0.0);
        engine.slept(length, late, count.into());
    }

    pub fn warmed_up(&mut self, engine: &mut Engine, took: f64) {
        engine.host.sleeps.warmed(engine.host.load, took);
        engine.host.load.is_warmed = true;
    }

    /// Notes when the device's timer started, or that it could not.
    pub fn timer_started(&mut self, at: Option<f64>) {
        (self.may_time, self.seen.is_timed) = (false, at.is_some());
        self.timer_from = at.map_or(0.0, |at| at - self.seen.origin);
    }

    /// Notes whether an alarm is set. One that could not be, or that rang too soon, is not tried again.
    pub fn alarm_set(&mut self, engine: &mut Engine, is_set: bool) {
        (self.terms.has_alarm, self.seen.had_alarm) = (is_set, is_set);
        self.may_set_alarm = false;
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
        if seen.is_timed && (seen.was_woken || seen.hit - seen.miss > NAP) {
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
        (seen.returned, seen.load) = ((now - seen.origin).max(seen.hit), engine.host.load);
        seen.share = (members.max(1) as f64).recip();
        engine.wait_ended(now);
        match error {
            None => engine.finished(seen),
            Some(error) => engine.abandoned(seen, error.is_still_running().then_some(now)),
        }
    }
}
