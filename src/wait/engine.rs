//! What a waiter carries from one wait to the next.
//!
//! The path from the work's end back to the caller is latency, so a finished wait is only noted here.
//! It is learned from, and counted, during the next wait that has time to spare.

use super::models::{KeyRef, Models};
use super::outcome::Outcome;
use crate::control::{Account, Host, NAP, Price, Slack, Span, Target};
use crate::stats::{Book, Totals};
use crate::{Key, Stats};

/// A wait that was given up is taken to be resumed if its key is waited for again within this many
/// microseconds. Any later, and it is more likely new work, which would be polled as sparsely as a long
/// overrun.
const RESUME_GRACE: f64 = 50e3;

/// A run of waits that were already done is learned from as at most this many, which bounds that work
/// but loses one's place in a cycle.
const MAX_BACKLOG: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub target: Option<Target>,
    pub max_latency: f64,
    pub sleep_fraction: Option<f64>,
    pub warm_up: bool,
    /// Whether the driver makes the looks, within the program's own call.
    pub is_watched: bool,
}

pub(crate) struct Engine {
    pub settings: Settings,
    pub host: Box<Host>,
    pub account: Account,
    price: Price,
    pub models: Models,
    book: Book,
    totals: Totals,
    last_run_time: f64,
    /// The time up to which the core's use is accounted for.
    present_until: Option<f64>,
    /// The last wait, until it has been learned from.
    unsettled: Option<Outcome>,
}

impl Engine {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            host: Host::new(settings.is_watched),
            account: Account::default(),
            price: Price::new(settings.is_watched),
            models: Models::default(),
            book: Book::new(settings.target),
            totals: Totals::default(),
            last_run_time: 0.0,
            present_until: None,
            unsettled: None,
        }
    }

    /// What was learned stays, and so does the price while there is a target to move it.
    pub fn set_target(&mut self, target: Option<Target>) {
        self.settle();
        self.settings.target = target;
        self.book.set_target(target);
        if target.is_none() {
            self.price = Price::new(self.settings.is_watched);
        }
    }

    pub fn price(&self) -> f64 {
        self.price.get(self.host.sleeps.crowding())
    }

    /// Notes that the caller is back, to mark a launch or to wait.
    pub fn caller_returned(&mut self, now: f64) {
        let since = self.present_until.unwrap_or(now);
        self.host.load.caller_ran((now - since).max(0.0));
        self.present_until = Some(since.max(now));
        if let Some(last) = &mut self.unsettled {
            last.turnaround.get_or_insert((now - last.origin - last.returned).max(0.0));
        }
    }

    /// Notes `count` sleeps or a block, of which the last ended `late`.
    pub(super) fn slept(&mut self, length: f64, late: f64, count: f64) {
        self.host.load.slept(length, late, count);
        self.present_until = self.present_until.map(|time| time + count * (length + late));
    }

    pub(super) fn wait_ended(&mut self, now: f64) {
        self.host.load.wait_ended();
        self.present_until = Some(now);
    }

    /// Looks a key up for a wait that begins now.
    pub fn key(&mut self, key: Key<'_>, size: Option<u64>) -> KeyRef {
        let id = key.id();
        self.book.open(id, key);
        let mut key = self.models.find(id);
        key.size = size;
        key
    }

    /// Keeps the statistics of work that stays in flight during other waits, until [`release`](Self::release).
    pub fn hold(&mut self, key: KeyRef) {
        self.book.hold(key.id);
    }

    pub fn release(&mut self, key: KeyRef) {
        self.book.release(key.id);
    }

    /// Whether a key's last wait was timed on the device, as its next then probably will be.
    pub fn was_timed(&mut self, key: KeyRef) -> bool {
        self.models.get(key).was_timed
    }

    /// The slack that a key's work gives to whatever it is queued behind. New work is taken to be a
    /// quarter as long as the last.
    pub fn slack(&mut self, key: KeyRef) -> Slack {
        self.settle();
        self.models
            .sized(key)
            .forecast
            .slack()
            .unwrap_or_else(|| Slack::of(&mut [self.last_run_time as f32 / 4.0]))
    }

    /// When the work began: at its mark, or when the wait that this one takes up began, or now.
    pub fn origin(&mut self, key: KeyRef, mark: Option<f64>, now: f64) -> f64 {
        let given_up = self.models.get(key).given_up.take();
        let resumed =
            given_up.filter(|&(_, at)| now - at <= RESUME_GRACE).map(|(origin, _)| origin);
        mark.or(resumed).unwrap_or(now).min(now)
    }

    /// Notes a wait whose first poll hit, `elapsed` after the work began.
    pub fn already_done(&mut self, key: KeyRef, elapsed: f64) {
        let backlog = &mut self.models.get(key).already_done;
        *backlog = ((backlog.0 + 1).min(MAX_BACKLOG), elapsed);
        self.book.already_done(key.id);
    }

    /// When the work ended, if the driver has just woken a wait for it.
    pub fn woken_for(&self) -> Option<f64> {
        let last =
            self.unsettled.as_ref().filter(|last| last.was_woken && last.turnaround.is_none())?;
        let Span { miss, hit } = last.span(&self.host);
        Some(last.origin + (miss + hit) / 2.0)
    }

    /// Notes, after the first launch since the last wait, whether the work that was queued behind that
    /// is still running, so that the device has not been idle.
    pub fn check_device(&mut self, is_running: impl FnOnce() -> bool) {
        if let Some(last) = self.unsettled.as_mut() {
            last.was_hidden.get_or_insert_with(is_running);
        }
    }

    pub(super) fn finished(&mut self, outcome: &Outcome) {
        self.settle();
        self.unsettled = Some(*outcome);
    }

    /// Notes a wait that failed or, with the time, one that can be taken up again.
    pub(super) fn abandoned(&mut self, outcome: &Outcome, given_up_at: Option<f64>) {
        self.book.add(outcome.key.id, outcome.activity, None);
        self.totals.sleep_cpu += outcome.sleep_cpu;
        self.host.sleeps.pay(outcome.sleep_cpu + outcome.activity.awake);
        self.models.get(outcome.key).given_up = given_up_at.map(|at| (outcome.origin, at));
    }

    /// Catches up on learning, before a wait for this key is planned.
    pub(super) fn prepare(&mut self, key: KeyRef) {
        self.settle();
        let model = self.models.get(key);
        let (count, elapsed) = std::mem::take(&mut model.already_done);
        for _ in 0..count {
            model.forecast.expect(None);
            model.forecast.learn(Span { miss: 0.0, hit: elapsed });
            model.levels.add(elapsed, elapsed);
        }
    }

    fn settle(&mut self) {
        let Some(last) = self.unsettled.take() else { return };
        let (host, model) = (&mut self.host, self.models.sized(last.key));
        if let Some(slept) = last.last_sleep {
            host.sleeps.slept(slept, None);
        }
        model.was_timed = last.is_timed;
        let span = last.span(host);
        let end = model.forecast.learn(span);
        // A wake-up that the host delayed until past the likely end shows no new level.
        let (from, to) = if end > last.planned_hit && !last.is_timed {
            (end, end)
        } else {
            (span.miss, span.hit.min(last.planned_hit))
        };
        model.levels.add(from, to.max(from));
        let Settings { target, is_watched, .. } = self.settings;
        self.account.add(match is_watched {
            true => last.watched_earnings(host, target.map(|it| it.latency)),
            false => last.earnings(host, target.map(|it| it.latency)),
        });
        let wait = last.measure(host, end);
        if let Some(late) = last.block_lateness(end) {
            host.blocks.learn(end, late, host.sleeps.total);
        }
        // Shorter waits never go cold, and may be followed by different code in the caller.
        if let Some(time) = last.turnaround.filter(|_| end > 3.0 * NAP && !last.was_woken) {
            host.sleeps.caller_took(time, end, last.load);
        }
        host.sleeps.pay(last.sleep_cpu + last.activity.awake + self.price.get(0.0) * wait.latency);
        self.last_run_time = end;
        target.inspect(|&target| self.price.observe(target, wait.latency, wait.spread));
        self.totals = self.totals.plus(last.totals(wait.latency, host));
        self.book.add(last.key.id, last.activity, Some(wait));
    }

    pub fn totals(&self) -> Totals {
        let rough = |last: &Outcome| {
            let Span { miss, hit } = last.span(&self.host);
            last.totals(last.hit - (miss + hit) / 2.0, &self.host)
        };
        self.totals.plus(self.unsettled.as_ref().map(rough).unwrap_or_default())
    }

    pub fn stats(&self) -> Stats {
        let unsettled = self.unsettled.map(|last| {
            let model = self.models.peek(last.key);
            let end = model.forecast.likely_end(last.span(&self.host));
            (last.key.id, last.activity, last.measure(&self.host, end))
        });
        self.book.stats(unsettled)
    }
}
