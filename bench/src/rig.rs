//! A device and its host, as the benchmark needs them.

use std::time::Duration;

use gpunap::{Builder, Clock, Error, WaitOptions, Waitable, Waiter};

/// One stream to launch on and wait for, and the clocks to measure that by.
pub trait Rig: Sized + Send + 'static {
    /// A point in the stream.
    type Event;
    /// Whether rigs on different threads read the same time and the same CPU clock.
    const SHARES_CLOCKS: bool;
    /// Launches a kernel that runs for this long.
    fn launch(&mut self, run_time: Duration) -> Result<(), Error>;
    /// `cuStreamQuery`.
    fn query(&mut self) -> Result<bool, Error>;
    /// `cuStreamSynchronize`.
    fn synchronize(&mut self) -> Result<(), Error>;
    /// Records a blocking event, and synchronizes on it.
    fn block(&mut self) -> Result<(), Error>;
    /// Waits with gpunap.
    fn wait(&mut self, waiter: &mut Waiter, options: WaitOptions<'_>) -> Result<(), Error>;
    /// The work launched so far, for a pipeline or a set.
    fn work(&self) -> impl Waitable + Send + 'static;
    /// Records an event: the `used` one again, or else a new one.
    fn record(&mut self, used: Option<Self::Event>, blocking: bool) -> Result<Self::Event, Error>;
    /// `cuEventQuery`.
    fn query_event(&mut self, event: &Self::Event) -> Result<bool, Error>;
    /// `cuEventSynchronize`, which blocks or spins as the event was made.
    fn synchronize_event(&mut self, event: &Self::Event) -> Result<(), Error>;
    /// Rigs whose kernels run side by side, for use on a thread each or all on this one.
    fn streams(&self, count: usize, thread_each: bool) -> Result<Vec<Self>, Error>;
    /// A sleep with the ordinary timer slack.
    fn sleep(&mut self, length: Duration);
    /// Monotonic time.
    fn now(&self) -> Duration;
    /// The CPU time of the whole process.
    fn cpu_time(&self) -> Duration;
    /// The clock that gpunap sleeps on here.
    fn clock(&self) -> impl Clock + 'static;

    /// Queries until the stream is done.
    fn spin(&mut self) -> Result<(), Error> {
        while !self.query()? {}
        Ok(())
    }

    /// A builder for a waiter on this rig.
    fn waiter(&self) -> Builder {
        Waiter::builder().clock(self.clock())
    }
}
