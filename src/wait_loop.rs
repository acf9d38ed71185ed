//! The blocking wait: carries out the controller's steps on a clock, and polls between them.

use std::time::Duration;

use crate::clock::{duration, micros};
use crate::control::{Run, Scene, Start, Step, Usage};
use crate::limits::Limits;
use crate::memory::Memory;
use crate::{Clock, Completion, Error};

/// The calling thread, for the length of one call that may sleep.
pub(crate) struct Thread<'a> {
    clock: &'a mut dyn Clock,
    pub limits: Limits<'a>,
    /// When the last poll began, and whether that was straight after a sleep.
    pub polled: f64,
    woke: bool,
}

/// The host's settings go back even if the work's own code panics.
impl Drop for Thread<'_> {
    fn drop(&mut self) {
        self.clock.end_wait();
    }
}

/// Everything that a step acts on.
pub(crate) struct Turn<'a, 'b> {
    pub work: &'a mut dyn Completion,
    pub run: &'a mut Run,
    pub scene: Scene<'b>,
}

impl<'a> Thread<'a> {
    pub fn new(clock: &'a mut dyn Clock, limits: Limits<'a>, now: f64) -> Self {
        Self { clock, limits, polled: now, woke: false }
    }

    /// Fails if the call must end.
    pub fn check(&self) -> Result<(), Error> {
        self.limits.check(self.polled)
    }

    /// Notes a poll that no step led up to.
    pub fn poll_at(&mut self, now: f64) {
        (self.polled, self.woke) = (now, false);
    }

    pub fn now(&self) -> f64 {
        micros(self.clock.now())
    }

    /// Waits for work whose first poll has missed, with whatever help its backend offers.
    pub fn wait(
        mut self,
        work: &mut dyn Completion,
        memory: &mut Memory,
        slot: usize,
        start: Start,
    ) -> Result<(), Error> {
        memory.note_usage(|| {
            let preemptions = self.clock.preemptions()? as f64;
            Some(Usage { cpu: micros(self.clock.cpu_time()?), preemptions })
        });
        let is_assisted = work.assist().is_some();
        let start = Start {
            may_time: is_assisted && start.may_time,
            may_block: is_assisted && self.limits.are_none(),
            may_warm: is_assisted,
            ..start
        };
        let (mut run, scene) = memory.plan(slot, start);
        let result = self.until_done(&mut Turn { work, run: &mut run, scene });
        let now = self.now();
        memory.end(slot, &mut run, now - start.now, now, result.as_ref().err());
        result
    }

    fn until_done(&mut self, turn: &mut Turn<'_, '_>) -> Result<(), Error> {
        self.poll_at(self.now());
        loop {
            self.check()?;
            let now = self.now();
            self.take(turn.run.next(&turn.scene, now), turn, now)?;
            let done = turn.run.has_blocked() || turn.work.poll()?;
            turn.run.polled(self.polled, done);
            if done {
                turn.read_timer();
                return Ok(());
            }
        }
    }

    /// Takes a step that was decided on at `decided`. The next poll begins as it ends.
    pub fn take(&mut self, step: Step, turn: &mut Turn<'_, '_>, decided: f64) -> Result<(), Error> {
        self.polled = match step {
            Step::Sleep { length } => self.sleep(turn, length, decided),
            Step::Spin { until } => {
                self.clock.spin(duration(until - decided));
                self.now()
            }
            Step::Warm => self.warm_up(turn),
            Step::StartTimer => self.start_timer(turn),
            Step::Block => self.block(turn)?,
        };
        self.woke = matches!(step, Step::Sleep { .. });
        Ok(())
    }

    // Each action below returns the time at which it ended.

    /// On a cold core, deciding can take longer than a wake-up's jitter, so it counts towards the
    /// sleep's length. The time since the last sleep, if there was only a poll between, counts towards
    /// its CPU.
    fn sleep(&mut self, turn: &mut Turn<'_, '_>, length: f64, decided: f64) -> f64 {
        let cpu = if turn.scene.wants_cpu_time(length) { self.clock.cpu_time() } else { None };
        let from = self.now();
        let head_start = (from - decided).clamp(0.0, length);
        self.clock.sleep(duration(length - head_start), self.limits.canceller());
        let between = if self.woke { from - self.polled } else { 0.0 };
        let cpu = self.cpu_since(cpu).map(|cpu| cpu + between);
        let now = self.now();
        turn.run.slept(&mut turn.scene, length, now - from + head_start, now - from, cpu);
        now
    }

    /// It is timed from the poll before it, since the schedule must leave room for that too.
    fn warm_up(&mut self, turn: &mut Turn<'_, '_>) -> f64 {
        if let Some(assist) = turn.work.assist() {
            assist.warm_up();
        }
        let now = self.now();
        turn.run.warmed(&mut turn.scene, now - self.polled);
        now
    }

    fn start_timer(&mut self, turn: &mut Turn<'_, '_>) -> f64 {
        let started = turn.work.assist().is_some_and(|assist| assist.start_timer());
        let now = self.now();
        turn.run.timer_started(started.then_some(now));
        now
    }

    fn block(&mut self, turn: &mut Turn<'_, '_>) -> Result<f64, Error> {
        let cpu = if turn.run.is_timed() { self.clock.cpu_time() } else { None };
        let from = self.now();
        let blocked = turn.work.assist().map_or(Ok(false), |assist| assist.block())?;
        let cpu = self.cpu_since(cpu);
        let now = self.now();
        turn.run.blocked(blocked.then_some(now - from), cpu);
        Ok(now)
    }

    fn cpu_since(&self, before: Option<Duration>) -> Option<f64> {
        let before = before?;
        Some(micros(self.clock.cpu_time()?.saturating_sub(before)))
    }
}

impl Turn<'_, '_> {
    fn read_timer(&mut self) {
        if self.run.is_timed()
            && let Some(elapsed) = self.work.assist().and_then(|assist| assist.read_timer())
        {
            self.run.timer_read(micros(elapsed));
        }
    }
}
