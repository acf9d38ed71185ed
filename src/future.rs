//! The wait as a future.
//!
//! It only polls and sleeps. Warming up and blocking would hold the worker, and a spin yields to the
//! runtime every few tens of microseconds.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::yield_now;

use crate::clock::{duration, micros};
use crate::completion::sealed::Backends;
use crate::control::{Run, Start, Step};
use crate::held::Held;
use crate::limits::Limits;
use crate::memory::Memory;
use crate::sys::Alarm;
use crate::{Canceller, Clock, Error, WaitOptions, Waitable, Waiter};

/// How often a sleeping task looks for a cancel, which cannot wake it from a signal handler.
const CANCEL_SLICE: Duration = Duration::from_millis(5);

/// A spin yields after this many microseconds. Not sooner, since each yield also wakes an idle worker.
const TIME_SLICE: f64 = 30.0;

/// The CPU of a sleep. It cannot be measured, since the worker runs other tasks meanwhile. These are
/// a cloud guest's figures for a thread, and 5 µs for the runtime.
fn sleep_cpu(length: f64) -> f64 {
    5.0 + if length <= crate::control::NAP { 6.0 } else { 0.8 * length.sqrt() }
}

fn has_more_tasks_than_workers() -> bool {
    let metrics = Handle::try_current().map(|runtime| runtime.metrics());
    metrics.is_ok_and(|metrics| metrics.num_alive_tasks() > metrics.num_workers())
}

/// What a waiter knows of the runtime, from one future to the next.
pub(crate) struct Worker {
    /// What to sleep on. Absent with a clock of the user's.
    alarm: Option<Alarm>,
    /// When the task was last seen to get the worker back. It outlasts a wait, since a loop of short
    /// ones would otherwise never yield.
    resumed: f64,
}

impl Worker {
    pub fn new(has_system_clock: bool) -> Self {
        Self { alarm: has_system_clock.then(Alarm::default), resumed: 0.0 }
    }
}

impl Waiter {
    /// Like [`wait`](Self::wait), as a future for a tokio runtime that was built with `enable_all`.
    ///
    /// The work is fixed by this call, not by the first poll. So **call it on the thread that
    /// launched, with no `.await` between**; the future may then move to any thread, even for a
    /// per-thread default stream. Dropping it gives the wait up, and the work goes on. The waiter's
    /// next wait for that stream then covers this work too, on whichever thread.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), gpunap::Error> {
    /// # let (launch, stream) = (|| (), gpunap::from_fn(|| true));
    /// let mut waiter = gpunap::Waiter::new();
    /// launch();
    /// waiter.wait_async(stream).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// With a [clock](crate::Builder::clock) of your own, it sleeps on that and then yields.
    ///
    /// # Errors
    /// As for [`wait`](Self::wait), and [`Error::Timer`].
    pub fn wait_async<'a>(
        &'a mut self,
        work: impl Waitable + Send + 'a,
    ) -> impl Future<Output = Result<(), Error>> + Send + 'a {
        self.wait_async_with(work, WaitOptions::new())
    }

    /// Like [`wait_async`](Self::wait_async), with a key, a launch mark or a timeout.
    ///
    /// # Errors
    /// As for [`wait_async`](Self::wait_async), and [`Error::TimedOut`].
    pub fn wait_async_with<'a>(
        &'a mut self,
        work: impl Waitable + Send + 'a,
        options: WaitOptions<'a>,
    ) -> impl Future<Output = Result<(), Error>> + Send + 'a {
        let called = micros(self.mark().0);
        let Self { clock, canceller, memory, backends, worker } = self;
        let work = work.hold(backends).map(|held| Work { held, backends, is_done: false });
        async move {
            let resumed = worker.resumed;
            let result = match work {
                Ok(work) => {
                    wait(work, options, called, clock.as_mut(), canceller, memory, worker).await
                }
                Err(error) => Err(error),
            };
            // A loop of waits that all end at once would otherwise never let the worker go.
            if worker.resumed == resumed && micros(clock.now()) - resumed >= TIME_SLICE {
                yield_now().await;
                worker.resumed = micros(clock.now());
            }
            result
        }
    }
}

/// The work, which goes back to its backend however the future ends.
struct Work<'a> {
    held: Held<'a>,
    backends: &'a mut Backends,
    is_done: bool,
}

impl Work<'_> {
    fn poll(&mut self) -> Result<bool, Error> {
        self.is_done = self.held.lend(self.backends, |work| work.poll())?;
        Ok(self.is_done)
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        self.held.release(self.backends, !self.is_done);
    }
}

async fn wait(
    mut work: Work<'_>,
    options: WaitOptions<'_>,
    called: f64,
    clock: &mut dyn Clock,
    canceller: &Canceller,
    memory: &mut Memory,
    worker: &mut Worker,
) -> Result<(), Error> {
    let slot = memory.slot(options.key.unwrap_or_else(|| work.held.key()));
    let origin = memory.origin(slot, options.launched, called);
    let now = micros(clock.now());
    if work.poll()? {
        memory.already_done(slot, now - origin);
        return Ok(());
    }
    let limits = Limits::new(canceller, options.timeout, called);
    let expected = options.expected.map(micros);
    let start = Start { expected, ..Start::new(origin, now, limits.deadline) };
    let (run, _) = memory.plan(slot, start);
    let mut task = Task { clock, memory, slot, start, run, has_ended: false };
    let result = task.until_done(&mut work, worker, limits).await;
    task.end(result.as_ref().err());
    result
}

/// A wait whose first poll has missed.
struct Task<'a> {
    clock: &'a mut dyn Clock,
    memory: &'a mut Memory,
    slot: usize,
    start: Start,
    run: Run,
    has_ended: bool,
}

impl Task<'_> {
    fn now(&self) -> f64 {
        micros(self.clock.now())
    }

    async fn until_done(
        &mut self,
        work: &mut Work<'_>,
        Worker { alarm, resumed }: &mut Worker,
        limits: Limits<'_>,
    ) -> Result<(), Error> {
        let mut polled = self.start.now;
        loop {
            limits.check(polled)?;
            let now = self.now();
            match self.run.next(&self.memory.scene(self.slot, &self.run), now) {
                Step::Sleep { length } => {
                    self.sleep(alarm, now + length, limits.canceller()).await?;
                    *resumed = self.now();
                    let (asleep, cpu) = (*resumed - now, Some(sleep_cpu(length)));
                    // Any more was spent in the runtime's queue, which arriving earlier would only lengthen.
                    let lasted = if alarm.is_some() {
                        asleep.min(length + Alarm::most_late(length))
                    } else {
                        asleep
                    };
                    let mut scene = self.memory.scene(self.slot, &self.run);
                    scene.note_wake_up(lasted < asleep && has_more_tasks_than_workers());
                    self.run.slept(&mut scene, length, lasted, asleep, cpu);
                }
                Step::Spin { until } if now - *resumed < TIME_SLICE => {
                    self.clock.spin(duration(until.min(*resumed + TIME_SLICE) - now));
                }
                Step::Spin { .. } | Step::Warm | Step::StartTimer | Step::Block => {
                    yield_now().await;
                    *resumed = self.now();
                }
            }
            polled = self.now();
            let done = work.poll()?;
            self.run.polled(polled, done);
            if done {
                return Ok(());
            }
        }
    }

    async fn sleep(
        &mut self,
        alarm: &mut Option<Alarm>,
        until: f64,
        canceller: Option<&Canceller>,
    ) -> Result<(), Error> {
        loop {
            let left = duration(until - self.now());
            let Some(alarm) = alarm else {
                self.clock.sleep(left, canceller);
                self.clock.end_wait();
                yield_now().await;
                return Ok(());
            };
            let slice = if canceller.is_some() { left.min(CANCEL_SLICE) } else { left };
            alarm.sleep(slice).await.map_err(Error::Timer)?;
            if slice == left || canceller.is_some_and(Canceller::is_pending) {
                return Ok(());
            }
        }
    }

    fn end(&mut self, error: Option<&Error>) {
        if !std::mem::replace(&mut self.has_ended, true) {
            let now = self.now();
            self.memory.end(self.slot, &mut self.run, now - self.start.now, now, error);
        }
    }
}

/// A future that is dropped can be taken up again, as after a cancel.
impl Drop for Task<'_> {
    fn drop(&mut self) {
        self.end(Some(&Error::Cancelled));
    }
}
