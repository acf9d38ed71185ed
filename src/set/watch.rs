//! One member's turns on the set's thread.

use crate::control::{Appointment, Rest, Run, Start};
use crate::memory::Memory;
use crate::wait_loop::{Thread, Turn};
use crate::{Completion, Error};

/// The wait for one member.
pub(super) struct Watch {
    /// Its key's slot in the waiter's memory.
    key: usize,
    launched: f64,
    /// Present once a poll has missed.
    plan: Option<(Run, Appointment)>,
    /// The time that the thread has spent on it.
    attended: f64,
}

impl Watch {
    pub fn new(key: usize, launched: f64) -> Self {
        Self { key, launched, plan: None, attended: 0.0 }
    }

    /// The time that no other member may sleep past.
    pub fn wake_by(&self) -> f64 {
        self.plan.as_ref().map_or(f64::INFINITY, |plan| plan.1.wake_by())
    }

    /// Takes a step towards the appointment, unless it is `due` already, and polls. Returns the time of
    /// the next appointment, or `None` if the work is done.
    pub fn turn(
        &mut self,
        due: f64,
        wake_by: f64,
        work: &mut dyn Completion,
        thread: &mut Thread<'_>,
        rest: &mut Rest,
        memory: &mut Memory,
    ) -> Result<Option<f64>, Error> {
        let now = thread.now();
        let Some((run, appointment)) = &mut self.plan else {
            thread.poll_at(now);
            if work.poll()? {
                return Ok(None);
            }
            let may_warm = work.assist().is_some();
            let start = Start { may_warm, ..Start::new(self.launched, now, f64::INFINITY) };
            let (run, scene) = memory.plan(self.key, start);
            let appointment = run.appointment(&scene);
            self.plan = Some((run, appointment));
            return Ok(Some(appointment.time()));
        };

        run.take_over(*rest);
        let mut turn = Turn { scene: memory.scene(self.key, run), work, run };
        if due > now {
            let step =
                turn.run.lead(&turn.scene, *appointment, now, thread.limits.deadline, wake_by);
            thread.take(step, &mut turn, now)?;
            *rest = turn.run.hand_on();
        } else {
            thread.poll_at(now);
        }
        self.attended += thread.polled - now;
        let done = turn.work.poll()?;
        turn.run.polled(thread.polled, done);
        if done {
            return Ok(None);
        }
        *appointment = turn.run.appointment(&turn.scene);
        Ok(Some(appointment.time()))
    }

    pub fn end(mut self, now: f64, memory: &mut Memory, error: Option<&Error>) {
        match &mut self.plan {
            Some((run, _)) => memory.end(self.key, run, self.attended, now, error),
            None if error.is_none() => memory.already_done(self.key, now - self.launched),
            None => {}
        }
        memory.release(self.key);
    }
}
