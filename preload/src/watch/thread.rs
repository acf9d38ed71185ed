//! One thread's calls and looks.
//!
//! A run of looks is a wait, which ends when the looks stop. A call that a hook has seen only adds to that: a key, a
//! size, and a certain end. One call can hold several waits.

use std::time::Duration;

use gpunap::internals::{History, Sleep, Totals, Work};
use gpunap_protocol::{Mode, Settings};
use gpunap_report::{Cost, Kind, Trial, Way};

use super::backlog::Backlog;
use super::brief::Brief;
use super::cost::{SECONDS, Silent, Tally, Waited};
use super::looks::{Look, Run};
use super::pool::Seat;
use super::usage::Usage;
use crate::calls::Call;

/// With a late wake-up on top, a turn of a loop takes at most 1 ms.
const LONGEST_IN_LOOP: f64 = 800.0;

/// A loop of yields is counted at least this often, since it may never end.
const LONGEST_LOOP: f64 = 100e3;

/// A call that has nothing to wait for, and no work to do, returns within this long.
const PROMPT: f64 = 30.0;

/// After such a call, this many have their CPU measured. That takes a system call, so the rest do not.
const METERED_CALLS: u8 = 64;

/// Of every 256 submissions between two waits, the first so many are timed. Reading the clock is half of what
/// watching a launch costs, and a long train of them is nearly always waited for at once.
const TIMED_SUBMISSIONS: u8 = 4;

/// A thread that wakes later than this was stopped, as a spinning one would have been. A quota's period is shorter.
const STOPPED: f64 = 250e3;

/// What a thread needs of its process.
pub trait Job {
    fn settings(&self) -> &Settings;
    /// The mode in force, which can change at any time.
    fn mode(&self) -> Mode;
    /// The target latency, if that has been set since the start.
    fn target(&self) -> Option<Duration>;
    /// Where to count, while the job's modes are being compared.
    fn trial(&self) -> Option<&Trial>;
    /// An engine. `usual` is the thread's own note of which.
    fn borrow(&self, usual: &mut usize) -> Option<Seat>;
    fn now(&self) -> f64;
    fn thread_cpu(&self) -> Option<f64>;
    fn thread_sleeps(&self) -> u64;
    /// Whether a block in this kind of call is the mode's doing, and not the program's.
    fn has_made_blocking(&self, kind: Kind) -> bool;
    /// Notes that a copy or a free has ended, and gives the end of the one before, on any thread.
    fn end_copy(&self, now: f64) -> f64;
    fn count(&self, waited: Waited);
    /// Counts seconds in which a thread used the GPU.
    fn count_use(&self, seconds: f64);
    /// A number that changes when any thread's wait for the GPU ends, if loops are damped.
    fn waits_ended(&self) -> u64;
}

pub struct Thread {
    pub is_paused: bool,
    history: History,
    /// The first submission since the last wait, and the last that takes time, if that was timed.
    returned: Option<f64>,
    launched: Option<f64>,
    submissions: u8,
    backlog: Backlog,
    brief: Brief,
    call: Option<InCall>,
    run: Run,
    wait: Option<Wait>,
    seat: usize,
    has_seen_a_miss: bool,
    to_meter: u8,
    usage: Usage,
}

struct InCall {
    call: Call,
    entered: f64,
    cpu_before: Option<f64>,
    /// The thread's sleeps so far, if the call may spin unseen.
    sleeps_before: Option<u64>,
    /// Its waits so far, and when the last ended.
    waits: Option<(Tally, f64)>,
    is_stalled: bool,
}

/// A run of looks that has proved to be a wait.
struct Wait {
    key: u64,
    /// What it counts as outside a hook.
    kind: Kind,
    waits_ended: u64,
    /// There is none while it is left to spin.
    seat: Option<Seat>,
    /// When to hand it to an engine, if that is still to come. In a full queue, one sleep comes first.
    plan_at: f64,
    tally: Tally,
}

impl Thread {
    pub const fn new() -> Self {
        Self {
            is_paused: false,
            history: History::EMPTY,
            returned: None,
            launched: None,
            submissions: 0,
            backlog: Backlog::NONE,
            brief: Brief::NONE,
            call: None,
            run: Run::OVER,
            wait: None,
            seat: 0,
            has_seen_a_miss: false,
            to_meter: METERED_CALLS,
            usage: Usage::NONE,
        }
    }

    /// Notes that a call begins. It returns `false` for one within another, as from a library that wraps the driver.
    #[inline(always)]
    pub fn enter(&mut self, job: &impl Job, call: Call) -> bool {
        if self.call.is_some() {
            return false;
        }
        self.stop_looking(job);
        if let Some(it) = call.submission {
            self.history.submitted(it.name, it.blocks);
            job.trial().inspect(|trial| trial.launched(it.name, self.returned.is_none()));
        }
        let (mut entered, mut cpu_before) = (f64::NAN, None);
        if call.kind != Kind::Launch {
            entered = job.now();
            cpu_before = (self.to_meter > 0).then(|| job.thread_cpu()).flatten();
            self.to_meter = self.to_meter.saturating_sub(1);
        }
        let may_be_uncovered = cpu_before.is_some() && !call.may_work && !self.has_seen_a_miss;
        let sleeps_before = may_be_uncovered.then(|| job.thread_sleeps());
        self.call = Some(InCall {
            call,
            entered,
            cpu_before,
            sleeps_before,
            waits: None,
            is_stalled: false,
        });
        true
    }

    /// Notes that the call has returned.
    #[inline(always)]
    pub fn leave(&mut self, job: &impl Job) {
        let Some(it) = &self.call else { return };
        let submission = it.call.submission;
        let has_fitted = it.call.kind == Kind::Launch && it.waits.is_none() && self.wait.is_none();
        if !has_fitted && self.count_call(job).is_some_and(|kind| kind != Kind::Launch) {
            self.waited();
        } else if let Some(submission) = submission {
            let now = (self.submissions < TIMED_SUBMISSIONS).then(|| job.now());
            self.submissions = self.submissions.wrapping_add(1);
            if self.submissions == 0 {
                // Some threads only ever launch, as PyTorch's for the backward pass does.
                self.usage.ran(job.trial(), || job.thread_cpu());
                self.count_use(job, Cost::default(), job.now());
            }
            self.backlog.submitted();
            self.returned = self.returned.or(now);
            self.launched = if submission.blocks > 0 { now } else { self.launched };
        }
        self.call = None;
        self.run.end();
    }

    /// Counts the call that is returning, if it waited, and gives the kind that it was counted as.
    fn count_call(&mut self, job: &impl Job) -> Option<Kind> {
        if self.has_engine() && !self.call.as_ref()?.call.may_work {
            // The thread may have lost its core before the look that hit.
            let now = job.now();
            self.run.left = if now - self.run.left > PROMPT { now } else { self.run.left };
        }
        self.stop_looking(job);
        let it = self.call.take()?;
        let kind = if it.is_stalled { Kind::Launch } else { it.call.kind };
        let ((way, cost), ended) = match it.waits {
            Some((tally, ended)) => (tally.outcome(self.why_spun(job, kind)), ended),
            None => {
                let now = job.now();
                self.usage.ran(job.trial(), || job.thread_cpu());
                (self.without_a_miss(job, &it, now)?, now)
            }
        };
        let work = self.history.work(kind as u64);
        let blocked = (way == Way::Blocked).then_some(cost.added);
        let lateness = it.waits.map_or(blocked, |(tally, _)| tally.lateness);
        self.count_use(job, cost, ended);
        job.count(Waited { kind, way, cost, work, began: it.entered, ended, lateness });
        Some(kind)
    }

    fn count_use(&mut self, job: &impl Job, wait: Cost, ended: f64) {
        job.count_use(self.usage.used(self.returned, wait, ended, || job.thread_cpu()));
    }

    fn without_a_miss(&mut self, job: &impl Job, it: &InCall, now: f64) -> Option<(Way, Cost)> {
        let (length, kind) = (now - it.entered, it.call.kind);
        let mut outcome = None;
        if length > PROMPT {
            self.to_meter = METERED_CALLS;
            let cpu = it.cpu_before.and_then(|before| Some(job.thread_cpu()? - before));
            let way = if job.has_made_blocking(kind) { Way::Blocked } else { Way::OwnBlock };
            outcome = cpu.map(|cpu| Silent { length, cpu }).and_then(|call| {
                job.trial().inspect(|trial| trial.worked((length - call.cpu) * SECONDS));
                let spun = |before| call.spun(|| job.thread_sleeps() > before);
                it.sleeps_before.and_then(spun).or_else(|| {
                    // The driver lets one thread at a time wait in these. The others sleep in any mode.
                    let is_alone = way == Way::Blocked && matches!(kind, Kind::Copy | Kind::Free);
                    let length =
                        if is_alone { length.min(now - job.end_copy(now)) } else { length };
                    Silent { length, ..call }.blocked(kind, way)
                })
            });
        }
        let done_already = || Tally { waited: length, ..Tally::default() }.outcome(Way::Brief);
        outcome.or_else(|| it.call.is_synchronize().then(done_already))
    }

    fn waited(&mut self) {
        self.history.waited();
        (self.returned, self.launched, self.submissions) = (None, None, 0);
    }

    /// Notes what may be a miss, and gives the sleep to take before the next look.
    #[inline]
    pub fn look(&mut self, job: &impl Job, look: Look, kind: Kind, now: f64) -> Option<Sleep> {
        if look == Look::OwnYield && self.call.is_some() {
            return None;
        }
        // What a program's loop of yields waits for is not seen, but is most likely another thread's wait.
        let is_over = |wait: &Wait| {
            now - self.run.began > LONGEST_LOOP
                || self.run.is_own() && wait.waits_ended != job.waits_ended()
        };
        let is_yield = matches!(look, Look::Yield | Look::OwnYield);
        if is_yield && self.may_never_end() && self.wait.as_ref().is_some_and(is_over) {
            self.stop_looking(job);
        }
        let is_only_wait = self.call.as_ref().is_some_and(|it| !it.call.may_work);
        let Some(is_tight) = self.run.add(look, now, is_only_wait) else {
            let next = self.run.next(look, now);
            self.stop_looking(job);
            self.run = next;
            return None;
        };
        if !is_tight || !self.run.is_wait() {
            return None;
        }
        if self.wait.is_none() {
            self.begin_wait(job, kind);
        }
        if !self.may_sleep(job) {
            return None;
        }
        if now >= self.wait.as_ref()?.plan_at
            && let Some(sleep) = self.plan(job, now)
        {
            return Some(sleep);
        }
        let is_loop = self.run.is_own() || self.may_never_end();
        let longest = if is_loop { LONGEST_IN_LOOP } else { f64::INFINITY };
        self.wait.as_mut()?.seat.as_mut()?.as_mut()?.missed(now, longest)
    }

    fn may_never_end(&self) -> bool {
        self.call.is_none() && self.run.may_never_end()
    }

    /// Notes that a sleep which was given at `from` is over, and the CPU that it took.
    pub fn slept(&mut self, job: &impl Job, sleep: Sleep, from: f64, woke: f64, cpu: Option<f64>) {
        if woke - sleep.until > STOPPED {
            self.slept(job, sleep, from, sleep.until, cpu);
            self.resumed(sleep.until);
            return self.stop_looking(job);
        }
        let Some(Wait { seat: Some(seat), plan_at, tally, .. }) = &mut self.wait else { return };
        seat.iter_mut().for_each(|watcher| watcher.slept(sleep, woke, cpu));
        tally.asleep += woke - from;
        tally.engine.sleep_cpu += cpu.filter(|_| plan_at.is_finite()).unwrap_or(0.0);
    }

    pub fn has_engine(&self) -> bool {
        self.wait.as_ref().is_some_and(|wait| wait.seat.is_some())
    }

    /// Notes that the thread goes back to its loop, after a look that took time.
    #[inline]
    pub fn resumed(&mut self, now: f64) {
        self.run.left = now;
    }

    fn begin_wait(&mut self, job: &impl Job, kind: Kind) {
        self.has_seen_a_miss |= !self.run.is_own();
        let is_stall = self.is_stall();
        self.call.iter_mut().for_each(|it| it.is_stalled |= is_stall);
        let key = self.work(is_stall).0.key;
        let delay =
            if is_stall { 0.0 } else { self.brief.delay(key, self.is_event(), self.run.began) };
        self.usage.ran(job.trial(), || job.thread_cpu());
        let plan_at = self.run.began + delay;
        self.wait = Some(Wait {
            key,
            kind,
            waits_ended: job.waits_ended(),
            seat: None,
            plan_at,
            tally: Tally::default(),
        });
    }

    fn is_stall(&self) -> bool {
        self.run.is_yields() && self.call.as_ref().is_some_and(|it| it.call.submission.is_some())
    }

    fn is_event(&self) -> bool {
        self.call.as_ref().is_some_and(|it| it.call.is_event)
    }

    #[inline(never)]
    fn plan(&mut self, job: &impl Job, now: f64) -> Option<Sleep> {
        let is_stall = self.is_stall();
        let (work, origin) = self.work(is_stall);
        let wait = self.wait.as_mut()?;
        let is_new = wait.seat.is_none();
        wait.plan_at = f64::INFINITY;
        wait.seat = wait.seat.take().or_else(|| job.borrow(&mut self.seat));
        let watcher = wait.seat.as_mut()?.as_mut()?;
        watcher.set_target(job.target());
        if is_stall {
            let (share, owed) = match is_new {
                true => self.backlog.stalled(now).unwrap_or_default(),
                // A queue that is still full after the sleep has hidden it.
                false => (0.0, std::mem::take(&mut self.backlog.owed)),
            };
            watcher.refund(owed);
            wait.tally.engine.latency_bound -= owed;
            if let Some((sleep, paid)) = watcher.sleep_on_credit(share, now) {
                (self.backlog.owed, wait.plan_at) = (paid, now);
                wait.tally.engine.latency_bound += paid;
                return Some(sleep);
            }
        }
        self.brief.nap_as_latency = watcher.nap_as_latency();
        watcher.begin(work, origin, self.returned.unwrap_or(self.run.began), now);
        None
    }

    /// What the run of looks is for, and when that began.
    fn work(&self, is_stall: bool) -> (Work, f64) {
        let origin = self.launched.unwrap_or(self.run.began);
        match &self.call {
            _ if is_stall => (Work::named(Kind::Launch as u64), self.run.began),
            Some(InCall { call, waits: None, .. }) => (self.history.work(call.kind as u64), origin),
            Some(it) => (Work::named(self.history.work(it.call.kind as u64).key), self.run.began),
            None => (self.history.work(self.run.name()), origin),
        }
    }

    fn may_sleep(&self, job: &impl Job) -> bool {
        let is_wanted = match self.run.is_own() {
            true => job.settings().damp_polling && job.mode() != Mode::Spin,
            false => job.mode() == Mode::Nap,
        };
        is_wanted && !self.is_paused
    }

    fn why_spun(&self, job: &impl Job, kind: Kind) -> Way {
        match kind {
            Kind::Query => Way::OwnLoop,
            _ if self.is_paused || job.mode() != Mode::Nap => Way::Mode,
            Kind::Launch => Way::FullQueue,
            _ => Way::Brief,
        }
    }

    /// Ends any run of looks. The last of them found the work done.
    #[inline]
    pub fn stop_looking(&mut self, job: &impl Job) {
        if self.wait.is_some() {
            self.end_wait(job);
        }
        self.run.end();
    }

    fn end_wait(&mut self, job: &impl Job) {
        let Some(Wait { key, kind, mut seat, mut tally, .. }) = self.wait.take() else { return };
        let Run { began, missed, left: ended, .. } = self.run;
        tally.waited = ended - began;
        self.brief.note(key, self.is_event(), began, ended);
        // Such a loop also runs while the GPU is idle.
        let is_for_gpu = !self.may_never_end();
        let working = if is_for_gpu { tally.waited } else { 0.0 };
        self.usage.waited(job.trial(), working, || job.thread_cpu());
        if let Some(watcher) = seat.as_mut().and_then(|seat| seat.as_mut()) {
            tally.lateness = watcher.end(missed, ended).map(|late| late * SECONDS);
            let news = if tally.asleep > 0.0 { watcher.news() } else { Totals::default() };
            tally.engine = tally.engine.plus(news);
        }
        drop(seat);
        if let Some(call) = &mut self.call {
            call.waits.inspect(|before| tally.add(before.0));
            call.waits = Some((tally, ended));
            return;
        }
        let (way, cost) = tally.outcome(self.why_spun(job, kind));
        let (work, lateness) = (self.work(false).0, tally.lateness);
        if is_for_gpu {
            self.count_use(job, cost, ended);
        }
        job.count(Waited { kind, way, cost, work, began, ended, lateness });
        self.waited();
    }
}
