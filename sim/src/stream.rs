//! A simulated CUDA stream.

use std::time::Duration;

use gpunap::{Assist, Completion, Error, Key};

use crate::{Sim, duration, micros};

/// A queue of simulated kernels. Wait for it with `waiter.wait(&stream)`.
#[derive(Debug)]
pub struct Stream {
    sim: Sim,
    queue: usize,
    name: String,
}

impl Stream {
    pub(crate) fn new(sim: Sim) -> Self {
        let queue = {
            let queues = &mut sim.world().queues;
            queues.push(Default::default());
            queues.len() - 1
        };
        Self { sim, queue, name: format!("stream {queue}") }
    }

    /// Launches a kernel that runs for this long, after those before it.
    pub fn launch(&self, run_time: Duration) {
        self.sim.world().launch(self.queue, micros(run_time));
    }

    /// Launches a kernel that runs for this long and then faults, with CUDA's error 700. As on a
    /// GPU, the stream does not recover.
    pub fn launch_fault(&self, run_time: Duration) {
        self.launch(run_time);
        self.sim.world().fault(self.queue);
    }

    /// Keeps the stream from finishing until [`release`](Self::release).
    ///
    /// A wait that nothing else ends fails after a virtual hour, with an error that gives the seed.
    pub fn hang(&self) {
        self.sim.world().set_hung(self.queue, true);
    }

    /// Ends a [`hang`](Self::hang).
    pub fn release(&self) {
        self.sim.world().set_hung(self.queue, false);
    }

    /// Whether all work is done, like `cuStreamQuery`.
    ///
    /// # Errors
    /// An injected fault, or a hang that has lasted an hour.
    pub fn query(&self) -> Result<bool, Error> {
        self.sim.world().query(self.queue)
    }

    /// Spins until all work is done, like `cuStreamSynchronize`.
    ///
    /// # Errors
    /// As for [`query`](Self::query).
    pub fn synchronize(&self) -> Result<(), Error> {
        self.sim.world().synchronize(self.queue)
    }

    /// Blocks until all work is done, like `cuEventSynchronize` on a blocking event.
    ///
    /// # Errors
    /// As for [`query`](Self::query).
    pub fn block(&self) -> Result<(), Error> {
        self.sim.world().block(self.queue)
    }
}

impl Completion for &Stream {
    fn poll(&mut self) -> Result<bool, Error> {
        self.sim.world().poll(self.queue)
    }

    fn key(&self) -> Key<'_> {
        Key::from(&self.name)
    }

    fn assist(&mut self) -> Option<&mut dyn Assist> {
        Some(self)
    }
}

impl Assist for &Stream {
    fn warm_up(&mut self) {
        self.sim.world().warm_up();
    }

    fn start_timer(&mut self) -> bool {
        self.sim.world().start_timer(self.queue);
        true
    }

    fn read_timer(&mut self) -> Option<Duration> {
        self.sim.world().read_timer(self.queue).map(duration)
    }

    fn block(&mut self) -> Result<bool, Error> {
        Stream::block(self).map(|()| true)
    }
}
