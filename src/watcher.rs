//! Waits in which the driver makes the looks: a miss goes in, and perhaps a sleep comes out.

use std::time::Duration;

use crate::control::{NAP, STAKE, Slept, Target, WATCHED_INCOME};
use crate::history::Work;
use crate::stats::Totals;
use crate::time::micros;
use crate::wait::{Engine, Settings, Start, Step, Turn, Wait};

/// A sleep to take before the next look. Times are microseconds.
#[derive(Clone, Copy, Debug)]
pub struct Sleep {
    /// When it should end.
    pub until: f64,
    /// Whether to measure its CPU.
    pub wants_cpu_time: bool,
    length: f64,
}

/// An engine, and the one wait that it may be in.
pub struct Watcher {
    engine: Engine,
    wait: Option<Watched>,
    /// The sums that have been given out.
    told: Totals,
    own_target: Option<Target>,
    /// The latency of all waits before the latest, and whether that one slept.
    settled: f64,
    has_slept: bool,
    /// The latency of the last wait with a sleep that has been learned from.
    lateness: Option<f64>,
}

struct Watched {
    wait: Wait,
    began: f64,
    /// Until this time, a miss changes nothing.
    spin_until: f64,
    /// When the thread last woke, until the look after that has missed.
    woke: Option<f64>,
}

impl Watcher {
    pub(crate) fn new(settings: Settings, tick: f64) -> Self {
        let mut engine = Engine::new(Settings { is_watched: true, ..settings });
        engine.host.sleeps.report_tick(tick);
        let (told, own_target) = (Totals::default(), settings.target);
        Self {
            engine,
            wait: None,
            told,
            own_target,
            settled: 0.0,
            has_slept: false,
            lateness: None,
        }
    }

    /// Puts a latency in place of its own target's, or takes that back.
    pub fn set_target(&mut self, latency: Option<Duration>) {
        let tail = self.own_target.and_then(|it| it.tail);
        let target = latency.map(|it| Target { latency: micros(it), tail }).or(self.own_target);
        if target != self.engine.settings.target {
            self.engine.set_target(target);
        }
    }

    /// Begins a wait for work that was launched at `origin`. The caller was first seen again, after its last
    /// wait, at `returned`.
    pub fn begin(&mut self, work: Work, origin: f64, returned: f64, now: f64) {
        let engine = &mut self.engine;
        engine.caller_returned(returned);
        engine.caller_returned(now);
        let mut key = engine.models.find(work.key);
        key.size = work.size;
        let wait = Wait::begin(engine, Start::new(key, origin.min(now)), now, false);
        let before = std::mem::replace(&mut self.settled, engine.totals().latency);
        if std::mem::take(&mut self.has_slept) {
            self.lateness = Some(self.settled - before);
        }
        self.wait = Some(Watched { wait, began: now, spin_until: now, woke: None });
    }

    /// Notes a look that found the work running. No sleep is longer than `longest`.
    #[inline]
    pub fn missed(&mut self, now: f64, longest: f64) -> Option<Sleep> {
        let it = self.wait.as_mut().filter(|it| now >= it.spin_until)?;
        // A wait that has only just begun has been planned for this miss.
        if now > it.began {
            it.wait.missed(&mut self.engine, it.woke.take().unwrap_or(now), now);
        }
        let turn = Turn { now, deadline: now + longest, may_block: false, has_company: false };
        match it.wait.next(&mut self.engine, turn) {
            Step::Sleep { length, wants_cpu_time, .. } => {
                return Some(Sleep { until: now + length, wants_cpu_time, length });
            }
            Step::Spin { until } => it.spin_until = until,
            _ => {}
        }
        None
    }

    /// Notes that a sleep is over, and the CPU that it took.
    pub fn slept(&mut self, sleep: Sleep, woke: f64, cpu: Option<f64>) {
        let (engine, Sleep { length, .. }, late) = (&mut self.engine, sleep, woke - sleep.until);
        if let Some(it) = &mut self.wait {
            it.wait.slept(engine, length, late, 1, length + late, cpu);
            (it.woke, self.has_slept) = (Some(woke), true);
        } else {
            let is_loaded = engine.host.load.is_loaded(length);
            engine.host.sleeps.slept(Slept { length, late, cpu, is_loaded }, None);
        }
    }

    /// Ends the wait. The work ended after the last miss, and the look that was made at `hit` saw that.
    ///
    /// If it slept, this gives a wait's latency. Working that out would add to it, so it is that of the one before,
    /// except for the first.
    pub fn end(&mut self, miss: f64, hit: f64) -> Option<f64> {
        let it = self.wait.as_mut()?;
        it.wait.skipped_to(miss);
        it.wait.hit(hit, it.began, || None);
        it.wait.end(&mut self.engine, hit, hit - it.began, 1, None);
        self.wait = None;
        let first = || self.engine.totals().latency - self.settled;
        self.has_slept.then(|| self.lateness.unwrap_or_else(first))
    }

    /// A sleep of up to this length, outside a wait, whose lateness work that is queued should hide. The account
    /// pays for all of it, and this gives the amount, which is [refunded](Self::refund) if that proves true.
    pub fn sleep_on_credit(&mut self, length: f64, now: f64) -> Option<(Sleep, f64)> {
        let Engine { settings, host, account, .. } = &mut self.engine;
        let most = length.min(settings.max_latency).min(STAKE * account.balance());
        let (length, cost) = host.sleeps.fit(most, most, f64::INFINITY, host.load)?;
        (length > cost.cpu).then(|| {
            account.add(-most);
            (Sleep { until: now + length, wants_cpu_time: true, length }, most)
        })
    }

    /// Takes back what a sleep on credit paid, and counts it as time waited.
    pub fn refund(&mut self, paid: f64) {
        self.engine.account.add(paid + WATCHED_INCOME * paid);
    }

    /// What the CPU of a nap would cost if it were latency.
    pub fn nap_as_latency(&self) -> f64 {
        self.engine.price() * self.engine.host.sleeps.cost(NAP, true).cpu
    }

    /// What has been added to the sums since the last call.
    pub fn news(&mut self) -> Totals {
        let totals = self.engine.totals();
        totals.since(std::mem::replace(&mut self.told, totals))
    }
}
