//! Carrying a wait's steps out on its work. Every front end does that here, and only chooses whose turn
//! it is and how to sleep.

use std::time::Duration;

use crate::cancel::{Alarm, Bell};
use crate::control::NAP;
use crate::time::{duration, micros};
use crate::wait::{Engine, Start, Step, Turn, Wait};
use crate::{Clock, Completion, Error};

/// The part of a waiter that its waits act on.
pub(crate) struct Runner {
    pub clock: Box<dyn Clock>,
    pub bell: Bell,
    pub engine: Engine,
}

impl Runner {
    pub fn now(&self) -> f64 {
        micros(self.clock.now())
    }

    /// Notes that the caller is back, and returns the time.
    pub fn enter(&mut self) -> f64 {
        let now = self.now();
        self.engine.caller_returned(now);
        now
    }
}

/// One call that may sleep, and what can end it before the work does.
pub(crate) struct Call<'a> {
    pub runner: &'a mut Runner,
    timeout: Option<Duration>,
    /// Since when the caller has been waiting.
    pub entered: f64,
    deadline: f64,
    can_be_cancelled: bool,
    /// Whether other waits take turns on the thread.
    pub has_company: bool,
    /// Whether the thread is a runtime's worker.
    pub is_task: bool,
    pub has_slept: bool,
    /// When the last poll began.
    polled: f64,
}

/// The host's settings go back even if the work's own code panics.
impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.runner.clock.end_wait();
    }
}

impl<'a> Call<'a> {
    pub fn new(runner: &'a mut Runner, timeout: Option<Duration>, now: f64) -> Self {
        let timeout = timeout.filter(|&timeout| timeout < Duration::MAX);
        let deadline = timeout.map_or(f64::INFINITY, |timeout| now + micros(timeout));
        let can_be_cancelled = runner.bell.can_be_cancelled();
        Self {
            runner,
            timeout,
            entered: now,
            deadline,
            can_be_cancelled,
            has_company: false,
            is_task: false,
            has_slept: false,
            polled: now,
        }
    }

    #[cfg(feature = "tokio")]
    pub fn can_be_cancelled(&self) -> bool {
        self.can_be_cancelled
    }

    /// Fails if the call must end.
    pub fn check(&self) -> Result<(), Error> {
        if self.runner.bell.take_cancel() {
            return Err(Error::Cancelled);
        }
        let timeout = self.timeout.filter(|_| self.polled >= self.deadline);
        timeout.map_or(Ok(()), |timeout| Err(Error::TimedOut { timeout }))
    }

    /// Waits for one piece of work on this thread.
    pub fn wait(mut self, work: &mut dyn Completion, start: Start) -> Result<(), Error> {
        let now = self.polled;
        let Some(mut pending) = self.begin(work, start, now)? else { return Ok(()) };
        let mut until_done = || loop {
            self.check()?;
            self.runner.bell.take_ring();
            let step = pending.next(&mut self);
            if pending.take(step, work, &mut self)? {
                return Ok(());
            }
        };
        let result = until_done();
        pending.end(self.runner, 1, result.as_ref().err());
        result
    }

    /// Makes the first poll. If that misses, there is a wait.
    pub fn begin(
        &mut self,
        work: &mut dyn Completion,
        start: Start,
        now: f64,
    ) -> Result<Option<Pending>, Error> {
        self.polled = now;
        if work.poll()? {
            self.runner.engine.already_done(start.key, now - start.origin);
            return Ok(None);
        }
        self.runner.engine.host.sleeps.report_tick(micros(self.runner.clock.tick()));
        let wait = Wait::begin(&mut self.runner.engine, start, now, work.assist().is_some());
        let seen = self.runner.now();
        Ok(Some(Pending { wait, alarm: None, turn_began: now, seen, attended: seen - now }))
    }
}

/// A wait whose first poll has missed.
pub(crate) struct Pending {
    wait: Wait,
    alarm: Option<Alarm>,
    /// When its latest step was asked for, and when the clock was last read for it.
    turn_began: f64,
    seen: f64,
    /// The time that the thread has spent on it.
    attended: f64,
}

impl Pending {
    /// When it next needs the thread, by the clock.
    pub fn due(&self) -> f64 {
        self.wait.due()
    }

    pub fn has_rung(&self) -> bool {
        self.alarm.as_ref().is_some_and(Alarm::has_rung)
    }

    /// Begins a turn that is only a poll.
    pub fn hurry(&mut self, call: &Call<'_>) -> Step {
        self.turn_began = call.runner.now();
        Step::Poll
    }

    /// Begins a turn, and returns its step.
    pub fn next(&mut self, call: &mut Call<'_>) -> Step {
        if self.has_rung() {
            return self.hurry(call);
        }
        self.turn_began = call.runner.now();
        let may_block =
            !call.has_company && !call.is_task && !call.can_be_cancelled && call.timeout.is_none();
        let turn = Turn {
            now: self.turn_began,
            deadline: call.deadline,
            may_block,
            has_company: call.has_company,
        };
        self.wait.next(&mut call.runner.engine, turn)
    }

    /// Takes a step on this thread, and returns whether the work is done.
    pub fn take(
        &mut self,
        step: Step,
        work: &mut dyn Completion,
        call: &mut Call<'_>,
    ) -> Result<bool, Error> {
        let Runner { clock, bell, engine } = call.runner;
        let now = |clock: &dyn Clock| micros(clock.now());
        match step {
            Step::Poll => {}
            Step::Spin { until } => clock.spin(duration(until - self.turn_began)),
            Step::Sleep { length, times, wants_cpu_time } => {
                call.has_slept = true;
                let can_be_woken =
                    call.can_be_cancelled || call.has_company || self.alarm.is_some();
                let cpu = if wants_cpu_time { clock.cpu_time() } else { None };
                // On a cold core, deciding can take longer than a wake-up's jitter.
                let from = now(clock.as_ref());
                let (mut until, mut woke, mut slept) = (self.turn_began + length, from, 0);
                loop {
                    clock.sleep(
                        duration((until - woke).min(length)),
                        can_be_woken.then_some(&bell.either),
                    );
                    (woke, slept) = (now(clock.as_ref()), slept + 1);
                    if slept >= times || !(until..until - length + NAP).contains(&(woke + 0.01)) {
                        break;
                    }
                    until = woke + length;
                }
                let cpu = cpu.and_then(|cpu| Some(micros(clock.cpu_time()?.saturating_sub(cpu))));
                self.wait.slept(
                    engine,
                    length,
                    woke - until,
                    slept,
                    woke - from,
                    cpu.map(|cpu| cpu / f64::from(slept)),
                );
            }
            Step::WarmUp => {
                if let Some(assist) = work.assist() {
                    assist.warm_up();
                }
                self.wait.warmed_up(engine, now(clock.as_ref()) - self.turn_began);
            }
            Step::StartTimer => {
                let has_started = work.assist().is_some_and(|assist| assist.start_timer());
                self.wait.timer_started(has_started.then(|| now(clock.as_ref())));
                self.end_turn(call);
                return Ok(false);
            }
            Step::SetAlarm => {
                let alarm = bell.new_alarm();
                let is_set = work.assist().is_some_and(|assist| assist.set_alarm(alarm.waker()));
                self.alarm = is_set.then_some(alarm);
                self.wait.alarm_set(engine, is_set);
                self.end_turn(call);
                return Ok(false);
            }
            Step::Block => {
                if work.assist().map_or(Ok(false), |assist| assist.block())? {
                    call.polled = now(clock.as_ref());
                    self.wait.woken(engine, call.polled - self.turn_began);
                    self.hit(work, call);
                    return Ok(true);
                }
                self.wait.alarm_set(engine, false);
            }
        }
        self.poll(work, call)
    }

    /// Notes a sleep that the front end took in its own way, and that ended `late`.
    #[cfg(feature = "tokio")]
    pub fn slept(&mut self, engine: &mut Engine, length: f64, late: f64, woke: f64, cpu: f64) {
        self.wait.slept(engine, length, late, 1, woke - self.turn_began, Some(cpu));
    }

    /// When the step in hand was decided on.
    #[cfg(feature = "tokio")]
    pub fn turn_began(&self) -> f64 {
        self.turn_began
    }

    fn poll(&mut self, work: &mut dyn Completion, call: &mut Call<'_>) -> Result<bool, Error> {
        let has_rung = self.has_rung();
        if has_rung {
            self.wait.woken(&mut call.runner.engine, 0.0);
        }
        call.polled = call.runner.now();
        if work.poll()? {
            self.hit(work, call);
            return Ok(true);
        }
        self.end_turn(call);
        self.wait.missed(&mut call.runner.engine, call.polled, self.seen);
        if has_rung {
            self.alarm = None;
            self.wait.alarm_set(&mut call.runner.engine, false);
        }
        Ok(false)
    }

    fn hit(&mut self, work: &mut dyn Completion, call: &Call<'_>) {
        self.wait.hit(call.polled, call.entered, || work.assist()?.read_timer().map(micros));
        self.end_turn(call);
    }

    fn end_turn(&mut self, call: &Call<'_>) {
        self.seen = call.runner.now();
        self.attended += self.seen - self.turn_began;
    }

    /// Ends the wait, which was one of so many on the thread.
    pub fn end(&mut self, runner: &mut Runner, members: usize, error: Option<&Error>) {
        let now = if error.is_some() { runner.now() } else { self.seen };
        self.wait.end(&mut runner.engine, now, self.attended, members, error);
    }
}
