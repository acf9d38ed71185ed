//! How a tokio task passes time: on the runtime's timer, and without holding its worker for long.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use crate::Error;
use crate::control::NAP;
use crate::pending::{Call, Pending, Runner};
use crate::sys::TaskTimer;
use crate::time::duration;

/// How often a sleeping task looks for a cancel, which cannot wake it from a signal handler.
const CANCEL_SLICE: f64 = 5e3;

/// A spin yields after this many microseconds. Not sooner, since each yield also wakes an idle worker.
const TIME_SLICE: f64 = 30.0;

/// The CPU of a sleep. It cannot be measured, since the worker runs other tasks meanwhile. These are a
/// cloud guest's figures for a thread, and 5 µs for the runtime.
fn sleep_cpu(length: f64) -> f64 {
    5.0 + if length <= NAP { 6.0 } else { 0.8 * length.sqrt() }
}

/// What a waiter knows of the runtime, from one future to the next.
pub(crate) struct Task {
    /// What to sleep on. Absent with a clock of the user's.
    timer: Option<TaskTimer>,
    /// When the task was last seen to get the worker back. It outlasts a wait, since a loop of short
    /// ones would otherwise never yield.
    resumed: f64,
}

impl Task {
    pub fn new(has_system_clock: bool) -> Self {
        Self { timer: has_system_clock.then(TaskTimer::default), resumed: 0.0 }
    }

    pub fn has_timer(&self) -> bool {
        self.timer.is_some()
    }

    pub fn resumed(&self) -> f64 {
        self.resumed
    }

    /// When it is time to let other tasks run.
    pub fn slice_end(&self) -> f64 {
        self.resumed + TIME_SLICE
    }

    pub async fn give_way(&mut self, runner: &mut Runner) {
        tokio::task::yield_now().await;
        self.resumed = runner.now();
    }

    /// Takes a wait's sleep, which an alarm or a cancel ends early.
    pub async fn sleep(
        &mut self,
        length: f64,
        pending: &mut Pending,
        call: &mut Call<'_>,
    ) -> Result<(), Error> {
        let Some(timer) = &mut self.timer else { return Ok(()) };
        let most = if call.can_be_cancelled() { CANCEL_SLICE } else { f64::INFINITY };
        let (until, runner) = (pending.turn_began() + length, &mut *call.runner);
        loop {
            let left = (until - runner.now()).min(length);
            let (mut sleep, bell) = (pin!(timer.sleep(duration(left.min(most)))), &runner.bell);
            let either = poll_fn(|context| {
                bell.set_task(Some(context.waker().clone()));
                if bell.either.is_pending() {
                    Poll::Ready(Ok(()))
                } else {
                    sleep.as_mut().poll(context)
                }
            });
            either.await.map_err(Error::Timer)?;
            if left <= most || runner.bell.either.is_pending() {
                break;
            }
        }
        self.resumed = runner.now();
        // Any more was spent in the runtime's queue, which arriving earlier would only lengthen.
        let late = (self.resumed - until).min(TaskTimer::most_late(length));
        pending.slept(&mut runner.engine, length, late, self.resumed, sleep_cpu(length));
        Ok(())
    }
}
