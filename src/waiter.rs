//! The type that users hold.

use std::fmt;

use crate::clock::micros;
use crate::completion::sealed::Backends;
use crate::control::Settings;
use crate::memory::Memory;
use crate::{Builder, Canceller, Clock, Error, Mark, Stats, WaitOptions, Waitable, wait_loop};

/// Waits for work on the calling thread, and learns from each wait.
///
/// Keep one for each thread that waits, for as long as the loop runs: a new one knows nothing.
pub struct Waiter {
    clock: Box<dyn Clock>,
    canceller: Canceller,
    memory: Memory,
    backends: Backends,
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

    pub(crate) fn with(settings: Settings, clock: Box<dyn Clock>) -> Self {
        let memory = Memory::new(settings);
        Self { clock, canceller: Canceller::new(), memory, backends: Backends::default() }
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
        let Self { clock, canceller, memory, backends } = self;
        work.lend(backends, &mut |work| {
            wait_loop::wait(work, &options, clock.as_mut(), canceller, memory)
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
