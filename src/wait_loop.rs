//! The blocking wait: carries out the controller's steps on a clock, and polls between them.

use std::time::Duration;

use crate::clock::{duration, micros};
use crate::control::{Run, Start, Step};
use crate::memory::Memory;
use crate::{Canceller, Clock, Completion, Error, WaitOptions};

pub(crate) fn wait(
    work: &mut dyn Completion,
    options: &WaitOptions<'_>,
    clock: &mut dyn Clock,
    canceller: &Canceller,
    memory: &mut Memory,
) -> Result<(), Error> {
    let now = micros(clock.now());
    memory.caller_returned(now);
    let slot = memory.slot(options.key.unwrap_or_else(|| work.key()));
    let resumed = memory.resume(slot, now);
    let origin = options.launched.map(|mark| micros(mark.0)).or(resumed).unwrap_or(now).min(now);
    if work.poll()? {
        memory.already_done(slot, now - origin);
        return Ok(());
    }

    let cancellable = canceller.is_shared();
    let assisted = work.assist().is_some();
    let start = Start {
        origin,
        now,
        deadline: options.timeout.map_or(f64::INFINITY, |timeout| now + micros(timeout)),
        expected: options.expected.map(micros),
        may_time: assisted && options.launched.is_some(),
        may_block: assisted && !cancellable && options.timeout.is_none(),
        may_warm: assisted,
    };
    let run = memory.plan(slot, start);
    let mut wait = Wait { work, clock, canceller, cancellable, run, timeout: options.timeout };
    let result = wait.until_done(start.deadline);
    let now = wait.now();
    let (activity, outcome) = wait.run.end(now);
    drop(wait);
    memory.count(slot, activity);
    match &result {
        Ok(()) => memory.finished(slot, outcome),
        Err(error) if error.is_still_running() => memory.given_up(slot, &outcome, now),
        Err(_) => {}
    }
    result
}

/// A wait whose first poll has missed.
struct Wait<'a> {
    work: &'a mut dyn Completion,
    clock: &'a mut dyn Clock,
    canceller: &'a Canceller,
    cancellable: bool,
    timeout: Option<Duration>,
    run: Run<'a>,
}

/// The host's settings go back even if the work's own code panics.
impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.clock.end_wait();
    }
}

impl Wait<'_> {
    fn now(&self) -> f64 {
        micros(self.clock.now())
    }

    fn until_done(&mut self, deadline: f64) -> Result<(), Error> {
        let (mut polled, mut woke) = (self.now(), false);
        loop {
            if self.canceller.take() {
                return Err(Error::Cancelled);
            }
            if let Some(timeout) = self.timeout.filter(|_| polled >= deadline) {
                return Err(Error::TimedOut { timeout });
            }
            let now = self.now();
            let step = self.run.next(now);
            polled = match step {
                Step::Sleep { length } => self.sleep(length, now, woke.then_some(polled)),
                Step::Spin { until } => {
                    self.clock.spin(duration(until - now));
                    self.now()
                }
                Step::Warm => self.warm_up(polled),
                Step::StartTimer => self.start_timer(),
                Step::Block => self.block()?,
            };
            woke = matches!(step, Step::Sleep { .. });
            let done = self.run.has_blocked() || self.work.poll()?;
            self.run.polled(polled, done);
            if done {
                self.read_timer();
                return Ok(());
            }
        }
    }

    // Each action below returns the time at which it ended.

    /// On a cold core, deciding can take longer than a wake-up's jitter, so it counts towards the
    /// sleep's length. The time since the last sleep, if there was only a poll between, counts towards
    /// its CPU.
    fn sleep(&mut self, length: f64, decided: f64, woke: Option<f64>) -> f64 {
        let cpu = if self.run.wants_cpu_time(length) { self.clock.cpu_time() } else { None };
        let from = self.now();
        let head_start = (from - decided).clamp(0.0, length);
        self.clock.sleep(duration(length - head_start), self.cancellable.then_some(self.canceller));
        let cpu = self.cpu_since(cpu).map(|cpu| cpu + woke.map_or(0.0, |woke| from - woke));
        let now = self.now();
        self.run.slept(length, now - from + head_start, now - from, cpu);
        now
    }

    /// It is timed from the poll before it, since the schedule must leave room for that too.
    fn warm_up(&mut self, from: f64) -> f64 {
        if let Some(assist) = self.work.assist() {
            assist.warm_up();
        }
        let now = self.now();
        self.run.warmed(now - from);
        now
    }

    fn start_timer(&mut self) -> f64 {
        let started = self.work.assist().is_some_and(|assist| assist.start_timer());
        let now = self.now();
        self.run.timer_started(started.then_some(now));
        now
    }

    fn block(&mut self) -> Result<f64, Error> {
        let cpu = if self.run.is_timed() { self.clock.cpu_time() } else { None };
        let from = self.now();
        let blocked = self.work.assist().map_or(Ok(false), |assist| assist.block())?;
        let cpu = self.cpu_since(cpu);
        let now = self.now();
        self.run.blocked(blocked.then_some(now - from), cpu);
        Ok(now)
    }

    fn read_timer(&mut self) {
        if self.run.is_timed()
            && let Some(elapsed) = self.work.assist().and_then(|assist| assist.read_timer())
        {
            self.run.timer_read(micros(elapsed));
        }
    }

    fn cpu_since(&self, before: Option<Duration>) -> Option<f64> {
        let before = before?;
        Some(micros(self.clock.cpu_time()?.saturating_sub(before)))
    }
}
