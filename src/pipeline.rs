//! A fixed number of launches in flight.
//!
//! Waiting for the oldest launch differs from a plain wait in two ways. It counts from when the one
//! before it was seen to end, less the driver's lateness after a block: an estimate from the forecast
//! would pass its error on from wait to wait. And the launch behind it is *slack*: being late by less than that costs nothing.

use std::collections::VecDeque;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use crate::error::require;
use crate::pending::Call;
use crate::wait::{KeyRef, Start};
use crate::waitable::Held;
use crate::{Error, Key, WaitOptions, Waitable, Waiter};

/// The driver queues about 1,030 operations, and a launch often comes with a copy or two.
const MAX_DEPTH: usize = 256;

/// Keeps one launch in flight for each of its slots, so that the GPU never waits for the host and
/// the driver's queue never fills.
///
/// A slot holds whatever a launch needs to itself, such as a buffer for its result. Slots come back
/// in the order of their launches.
///
/// ```
/// use gpunap::{Pipeline, Waiter};
/// # let launch = |step: u32, out: &mut u32| *out = step;
/// # let stream = || gpunap::from_fn(|| true);
///
/// let mut pipeline = Pipeline::new(Waiter::new(), [0, 0])?;
/// let mut results = Vec::new();
/// for step in 0..5 {
///     let mut slot = pipeline.next_slot()?;
///     if slot.has_result() {
///         results.push(*slot);
///     }
///     launch(step, &mut slot);
///     slot.launched(stream())?;
/// }
/// while let Some(result) = pipeline.drain()? {
///     results.push(*result);
/// }
/// assert_eq!(results, [0, 1, 2, 3, 4]);
/// # Ok::<(), gpunap::Error>(())
/// ```
///
/// Dropping a pipeline drops its slots without waiting.
pub struct Pipeline<'a, T> {
    slots: Vec<T>,
    /// The slot of the oldest launch. The others follow it in a ring.
    oldest: usize,
    launches: VecDeque<Launch<'a>>,
    /// When the launch before the oldest was seen to end.
    free_since: f64,
    timeout: Option<Duration>,
    waiter: Waiter,
}

struct Launch<'a> {
    work: Held<'a>,
    key: KeyRef,
    time: f64,
    /// Whether it is on the stream of the launch before it.
    is_queued: bool,
}

impl Launch<'_> {
    fn release(mut self, waiter: &mut Waiter) {
        waiter.runner.engine.release(self.key);
        self.work.release(&mut waiter.backends, false);
    }
}

impl<'a, T> Pipeline<'a, T> {
    /// A pipeline whose depth is the number of slots. Two is enough to keep a GPU busy.
    ///
    /// # Errors
    /// [`Error::Setting`] unless there are from 1 to 256 slots.
    pub fn new(waiter: Waiter, slots: impl IntoIterator<Item = T>) -> Result<Self, Error> {
        let mut given = slots.into_iter();
        let slots: Vec<T> = given.by_ref().take(MAX_DEPTH + 1).collect();
        let depth = slots.len().saturating_add(given.size_hint().0);
        require((1..=MAX_DEPTH).contains(&depth), "depth", depth, "from 1 to 256")?;
        let launches = VecDeque::with_capacity(depth);
        Ok(Self { slots, oldest: 0, launches, free_since: 0.0, timeout: None, waiter })
    }

    /// The slot for the next launch. If all are in flight, this waits for the oldest.
    ///
    /// # Errors
    /// As for [`Waiter::wait_with`]. If the work [is still running](Error::is_still_running), call
    /// this again. After any other error that launch is over, and its slot has no result.
    pub fn next_slot(&mut self) -> Result<Slot<'_, 'a, T>, Error> {
        let has_result = self.launches.len() == self.slots.len();
        if has_result {
            self.finish_oldest()?;
        }
        let index = (self.oldest + self.launches.len()) % self.slots.len();
        Ok(Slot { pipeline: self, index, has_result, options: WaitOptions::new() })
    }

    /// Waits for the oldest launch and returns its slot, or `None` if nothing is in flight.
    ///
    /// # Errors
    /// As for [`next_slot`](Self::next_slot).
    pub fn drain(&mut self) -> Result<Option<&mut T>, Error> {
        if self.launches.is_empty() {
            return Ok(None);
        }
        let index = self.oldest;
        self.finish_oldest().map(|()| self.slots.get_mut(index))
    }

    /// Makes each later wait give up with [`Error::TimedOut`] after this long.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// As [`Waiter::set_target`].
    ///
    /// # Errors
    /// [`Error::Setting`] if either is out of range.
    pub fn set_target(
        &mut self,
        latency: Option<Duration>,
        percentile: Option<f64>,
    ) -> Result<(), Error> {
        self.waiter.set_target(latency, percentile)
    }

    /// The waiter, for its [statistics](Waiter::stats) or a [canceller](Waiter::canceller).
    ///
    /// Latency counts only where the launch behind has ended too, which idles the GPU.
    pub fn waiter(&self) -> &Waiter {
        &self.waiter
    }

    /// Gives back the waiter and the slots, in their first order, without waiting. [`drain`](Self::drain)
    /// first if launches in flight still use them.
    pub fn into_parts(mut self) -> (Waiter, Vec<T>) {
        for launch in self.launches {
            launch.release(&mut self.waiter);
        }
        (self.waiter, self.slots)
    }

    fn finish_oldest(&mut self) -> Result<(), Error> {
        let result = self.wait_for_oldest();
        if !result.as_ref().is_err_and(Error::is_still_running)
            && let Some(launch) = self.launches.pop_front()
        {
            let runner = &self.waiter.runner;
            self.free_since = runner.engine.woken_for().unwrap_or_else(|| runner.now());
            self.oldest = (self.oldest + 1) % self.slots.len();
            launch.release(&mut self.waiter);
        }
        result
    }

    fn wait_for_oldest(&mut self) -> Result<(), Error> {
        let Waiter { runner, backends, .. } = &mut self.waiter;
        let now = runner.enter();
        let slack = self
            .launches
            .get(1)
            .filter(|next| next.is_queued)
            .map(|next| runner.engine.slack(next.key))
            .unwrap_or_default();
        let Some(Launch { work, key, time, is_queued }) = self.launches.front_mut() else {
            return Ok(());
        };
        let origin = if *is_queued { time.max(self.free_since) } else { *time }.min(now);
        let start = Start { slack, ..Start::new(*key, origin) };
        work.lend(backends, |work| Call::new(runner, self.timeout, now).wait(work, start))
    }
}

impl<T> fmt::Debug for Pipeline<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline")
            .field("depth", &self.slots.len())
            .field("in_flight", &self.launches.len())
            .finish_non_exhaustive()
    }
}

/// A slot that no launch is using. It dereferences to what it holds.
///
/// Launch, and then call [`launched`](Self::launched). Otherwise the slot stays free.
#[derive(Debug)]
#[must_use = "a launch is in the pipeline only once `launched` has been called"]
pub struct Slot<'p, 'a, T> {
    pipeline: &'p mut Pipeline<'a, T>,
    index: usize,
    has_result: bool,
    options: WaitOptions<'static>,
}

impl<'a, T> Slot<'_, 'a, T> {
    /// Whether a launch has just finished with this slot. Each launch's result is offered once.
    pub fn has_result(&self) -> bool {
        self.has_result
    }

    /// Says how large the launch is, as [`WaitOptions::work_size`] does.
    pub fn work_size(self, size: u64) -> Self {
        Self { options: self.options.work_size(size), ..self }
    }

    /// Puts the slot in flight until the work is done. For a stream, that is all work submitted so
    /// far.
    ///
    /// # Errors
    /// As for [`Waiter::wait`]. The slot then stays free.
    pub fn launched(self, work: impl Waitable + Send + 'a) -> Result<(), Error> {
        self.put_in_flight(work, None)
    }

    /// Like [`launched`](Self::launched), with a key.
    ///
    /// # Errors
    /// As for [`launched`](Self::launched).
    pub fn launched_as<'k>(
        self,
        work: impl Waitable + Send + 'a,
        key: impl Into<Key<'k>>,
    ) -> Result<(), Error> {
        self.put_in_flight(work, Some(key.into()))
    }

    fn put_in_flight(
        self,
        work: impl Waitable + Send + 'a,
        key: Option<Key<'_>>,
    ) -> Result<(), Error> {
        let Pipeline { waiter, launches, .. } = self.pipeline;
        let time = waiter.runner.enter();
        let (work, key) = waiter.hold(work, WaitOptions { key, ..self.options }, true)?;
        let Waiter { runner, backends, .. } = waiter;
        runner.engine.hold(key);
        let before = launches.back_mut().filter(|last| last.work.key() == work.key());
        let is_queued = before.is_some();
        if let Some(before) = before.filter(|before| before.is_queued) {
            let is_running =
                || before.work.lend(backends, |work| work.poll()).is_ok_and(|done| !done);
            runner.engine.check_device(is_running);
        }
        launches.push_back(Launch { work, key, time, is_queued });
        Ok(())
    }
}

impl<T> Deref for Slot<'_, '_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.pipeline.slots[self.index]
    }
}

impl<T> DerefMut for Slot<'_, '_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.pipeline.slots[self.index]
    }
}
