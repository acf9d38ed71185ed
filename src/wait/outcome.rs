//! What a finished wait showed, and what can be concluded from that. Times count from its origin.

use super::models::KeyRef;
use crate::control::{
    Host, Load, MAX_SLOWDOWN, NAP, POLLED_INCOME, Slack, Slept, Span, WATCHED_INCOME,
};
use crate::stats::{Activity, Measurement, Totals};

/// The device's own time for the end is about this much earlier than a poll can first see it.
const TIMER_LAG: f64 = 5.0;

/// The most that timing a wait on the device delays it.
const TIMER_DELAY: f64 = 2.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    pub key: KeyRef,
    pub origin: f64,
    /// When the last poll that missed began; when the one that hit began, and when it returned.
    pub miss: f64,
    pub hit: f64,
    pub returned: f64,
    /// Since when the caller had been waiting. A spin could not have seen it any sooner.
    pub entered: f64,
    /// The latest that the hit could have been without a delay of the host's own.
    pub planned_hit: f64,
    pub is_timed: bool,
    /// The end by the device's timer.
    pub timed_end: Option<f64>,
    pub can_block: bool,
    pub had_alarm: bool,
    /// Whether the driver ended it, by a block or an alarm.
    pub was_woken: bool,
    /// The sleep straight before the hit, which has yet to be learned from.
    pub last_sleep: Option<Slept>,
    pub load: Load,
    pub slack: Slack,
    /// Whether the work behind it was seen to outlast any lateness.
    pub was_hidden: Option<bool>,
    /// One over the number of waits that shared the thread.
    pub share: f64,
    /// The time until the caller was next seen.
    pub turnaround: Option<f64>,
    pub sleep_cpu: f64,
    pub activity: Activity,
}

impl Outcome {
    /// What is known once the first poll has missed.
    pub fn new(key: KeyRef, origin: f64, miss: f64, slack: Slack, can_block: bool) -> Self {
        let activity = Activity { polls: 1, ..Activity::default() };
        Self {
            key,
            origin,
            miss,
            planned_hit: f64::INFINITY,
            slack,
            can_block,
            activity,
            ..Self::default()
        }
    }

    fn timed_end(&self) -> Option<f64> {
        // A time well before a poll that missed shows that the timer's start was held up.
        self.timed_end.filter(|&end| end + 7.0 * TIMER_LAG > self.miss)
    }

    /// The narrowest span that is believed to hold the end. The wake-up itself is never taken for the
    /// end: that would make each sleep longer than the one before.
    pub fn span(&self, host: &Host) -> Span {
        let before_hit = |time: f64| (self.hit - time).max(self.miss);
        match (self.timed_end(), self.block_range(host)) {
            (Some(end), _) => Span::exact((end + TIMER_LAG).clamp(self.miss, self.hit)),
            (None, Some((least, most))) => Span { miss: before_hit(most), hit: before_hit(least) },
            (None, None) => Span { miss: self.miss, hit: self.hit },
        }
    }

    /// How long before the hit the work ended, if the driver woke the wait or would have.
    fn block_range(&self, host: &Host) -> Option<(f64, f64)> {
        let (least, most) =
            (self.was_woken || self.had_alarm).then(|| host.blocks.range(self.hit))??;
        Some((if self.was_woken { least } else { 0.0 }, most))
    }

    /// The earliest that the work can have ended. For a block that was not timed, that rests on the
    /// driver being at most twice as late as it ever lately was.
    pub fn earliest_end(&self, host: &Host) -> f64 {
        let blocked = || self.block_range(host).map(|(_, most)| self.hit - 2.0 * most);
        self.timed_end().or_else(blocked).unwrap_or(0.0).clamp(self.miss, self.hit)
    }

    /// The lateness of a block, if it was one and was timed.
    pub fn block_lateness(&self, end: f64) -> Option<f64> {
        (self.was_woken && self.timed_end().is_some()).then_some(self.hit - end)
    }

    fn timer_delay(&self) -> f64 {
        if self.is_timed { TIMER_DELAY } else { 0.0 }
    }

    /// What it pays into the account, less what it is charged.
    pub fn earnings(&self, host: &Host, target: Option<f64>) -> f64 {
        let earliest = self.earliest_end(host);
        let blocking = host.blocks.least(earliest);
        let polled = if self.can_block { 0.0 } else { POLLED_INCOME * earliest };
        let late = (self.hit.min(self.planned_hit) - earliest).max(0.0);
        let charge = match self {
            Self { was_hidden: Some(true), .. } => 0.0,
            Self { was_woken: true, .. } => blocking,
            Self { had_alarm: true, .. } => late.min(blocking),
            _ => late,
        };
        self.share * (blocking.max(polled).max(target.unwrap_or(0.0)) - charge - self.timer_delay())
    }

    /// The same for a watched wait. One that found its core taken is let off a nap, through which a spin would
    /// have kept that thread waiting.
    pub fn watched_earnings(&self, host: &Host, target: Option<f64>) -> f64 {
        let income = host.blocks.least(self.miss) + WATCHED_INCOME * (self.miss - self.entered);
        let let_off = if host.sleeps.is_held_up(self.hit - self.planned_hit) { NAP } else { 0.0 };
        let charge = (self.hit.min(self.planned_hit) - self.miss - let_off).max(0.0);
        income.max(target.unwrap_or(0.0)) - charge
    }

    /// The most that a cold core can have added to the caller's own code.
    fn most_cold(&self) -> f64 {
        let most = self.turnaround.map_or(MAX_SLOWDOWN, |time| time.min(MAX_SLOWDOWN));
        self.load.cooled_by.map_or(0.0, |_| most)
    }

    /// The most latency that it can have had, unless work behind it hid that.
    pub fn latency_bound(&self, host: &Host) -> f64 {
        self.returned - self.earliest_end(host) + self.most_cold()
    }

    pub fn totals(&self, latency: f64, host: &Host) -> Totals {
        let latency_bound = self.latency_bound(host).max(latency);
        Totals { latency, latency_bound, sleep_cpu: self.sleep_cpu }
    }

    /// What the statistics say of it, given the likely end.
    pub fn measure(&self, host: &Host, end: f64) -> Measurement {
        let cold = self.load.cooled_by.map_or(0.0, |(length, is_loaded)| {
            let sleep = host.sleeps.cost(length, is_loaded);
            let slowdown = if host.sleeps.knows_warm_caller() { sleep.slowdown } else { 0.0 };
            sleep.cold_launch(self.load.is_warmed).max(slowdown).min(self.most_cold())
        });
        let long_sleep = self.last_sleep.filter(|slept| slept.length > NAP && !self.was_woken);
        let cold_poll =
            long_sleep.map_or(0.0, |it| host.sleeps.cost(it.length, it.is_loaded).coldness);
        // Half of the poll that hits is the synchronize.
        let last_poll = self.returned - self.hit;
        let late = self.hit - end.max(self.entered).min(self.hit)
            + cold_poll.min(last_poll).max(if self.can_block { last_poll / 2.0 } else { 0.0 })
            + cold;
        let (latency, bound) = if self.was_hidden == Some(true) {
            (0.0, 0.0)
        } else {
            let latency = match self.was_hidden {
                Some(_) => self.slack.idle_time_when_dry(late, end),
                None => self.slack.idle_time(late),
            };
            (latency, self.latency_bound(host))
        };
        let span = self.span(host);
        Measurement {
            // Behind other work, the origin is as late as the hit, and the two cancel out on average.
            run_time: if self.slack.short() > 0.0 && !self.was_woken { self.hit } else { end },
            latency: latency + self.timer_delay(),
            latency_bound: bound.max(latency) + self.timer_delay(),
            spread: (end - span.miss).min(span.hit - end).min(latency).max(0.0),
            is_estimate: span.hit - span.miss > TIMER_DELAY || cold > 0.0,
        }
    }
}
