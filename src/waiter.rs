//! The type that users hold.

use std::fmt;

use crate::clock::micros;
use crate::completion::sealed::Backends;
use crate::control::{Settings, Start};
use crate::limits::Limits;
use crate::memory::Memory;
use crate::wait_loop::Thread;
use crate::{Builder, Canceller, Clock, Error, Mark, Stats, SystemClock, WaitOptions, Waitable};

/// Waits for work on the calling thread, and learns from each wait.
///
/// Keep one for each thread that waits, for as long as the loop runs: a new one knows nothing.
pub struct Waiter {
    pub(crate) clock: Box<dyn Clock>,
    pub(crate) canceller: Canceller,
    pub(crate) memory: Memory,
    pub(crate) backends: Backends,
    #[cfg(feature = "tokio")]
    pub(crate) worker: crate::future::Worker,
}

impl Waiter {
    /// A waiter with the default settings.
    pub fn new() -> Self {
        Builder::new().assemble()
    }

    /// Starts from the default settings.
    pub fn builder() -> Builder {
        Builder::new()
    }

    pub(crate) fn with(settings: Settings, clock: Option<Box<dyn Clock>>) -> Self {
        Self {
            #[cfg(feature = "tokio")]
            worker: crate::future::Worker::new(clock.is_none()),
            clock: clock.unwrap_or_else(|| Box::new(SystemClock::new())),
            canceller: Canceller::new(),
            memory: Memory::new(settings),
            backends: Backends::default(),
        }
    }

    /// Waits until the work is done. For a stream, that is all work submitted before this call.
    ///
    /// # Errors
    /// [`Error::Cuda`] if the device faults, [`Error::Capturing`] for a stream that is being
    /// captured, and [`Error::Cancelled`] if a [`Canceller`] ends the wait.
    pub fn wait(&mut self, work: impl Waitable) -> Result<(), Error> {
        self.wait_with(work, WaitOptions::new())
    }

    /// Like [`wait`](Self::wait), with a key, a launch mark or a timeout.
    ///
    /// # Errors
    /// As for [`wait`](Self::wait), and [`Error::TimedOut`].
    pub fn wait_with(
        &mut self,
        work: impl Waitable,
        options: WaitOptions<'_>,
    ) -> Result<(), Error> {
        let Self { clock, canceller, memory, backends, .. } = self;
        work.lend(backends, &mut |work| {
            let now = micros(clock.now());
            memory.caller_returned(now);
            let slot = memory.slot(options.key.unwrap_or_else(|| work.key()));
            let origin = memory.origin(slot, options.launched, now);
            if work.poll()? {
                memory.already_done(slot, now - origin);
                return Ok(());
            }
            let limits = Limits::new(canceller, options.timeout, now);
            let start = Start {
                expected: options.expected.map(micros),
                may_time: options.launched.is_some(),
                ..Start::new(origin, now, limits.deadline)
            };
            Thread::new(clock.as_mut(), limits, now).wait(work, memory, slot, start)
        })
    }

    /// Marks a launch. Call it straight after launching, when the host has work of its own to do
    /// before it waits, and pass the mark to [`WaitOptions::launched`].
    ///
    /// ```
    /// # use gpunap::{WaitOptions, Waiter, from_fn};
    /// # let (launch, prepare_next_batch, stream) = (|| (), || (), from_fn(|| true));
    /// # let mut waiter = Waiter::new();
    /// launch();
    /// let mark = waiter.mark();
    /// prepare_next_batch();
    /// waiter.wait_with(stream, WaitOptions::new().launched(mark))?;
    /// # Ok::<(), gpunap::Error>(())
    /// ```
    #[must_use = "a mark has an effect only when it is passed to the wait"]
    pub fn mark(&mut self) -> Mark {
        let now = self.clock.now();
        self.memory.caller_returned(micros(now));
        Mark(now)
    }

    /// A handle that ends this waiter's wait from another thread or a signal handler.
    ///
    /// While one exists, the waiter never hands over to the driver's blocking wait, which cannot
    /// be interrupted.
    pub fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    /// The statistics so far. This copies every key's histograms, so keep it out of a hot loop.
    pub fn stats(&self) -> Stats {
        self.memory.stats()
    }
}

impl Default for Waiter {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Waiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Waiter").finish_non_exhaustive()
    }
}
