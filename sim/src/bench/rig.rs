//! A device and its host, as the benchmark needs them.

use std::time::Duration;

use gpunap::{Builder, Clock, Error, WaitOptions, Waiter};

use crate::{Host, Sim, Stream};

/// One stream to launch on and wait for, and the clocks to measure that by.
pub trait Rig {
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

/// The simulator as a rig.
pub struct SimRig {
    sim: Sim,
    stream: Stream,
}

impl SimRig {
    /// A fresh simulation of this host.
    pub fn new(host: Host, seed: u64) -> Self {
        let sim = Sim::with_host(host, seed);
        Self { stream: sim.stream(), sim }
    }
}

impl Rig for SimRig {
    fn launch(&mut self, run_time: Duration) -> Result<(), Error> {
        self.stream.launch(run_time);
        Ok(())
    }

    fn query(&mut self) -> Result<bool, Error> {
        self.stream.query()
    }

    fn synchronize(&mut self) -> Result<(), Error> {
        self.stream.synchronize()
    }

    fn block(&mut self) -> Result<(), Error> {
        self.stream.block()
    }

    fn wait(&mut self, waiter: &mut Waiter, options: WaitOptions<'_>) -> Result<(), Error> {
        waiter.wait_with(&self.stream, options)
    }

    fn sleep(&mut self, length: Duration) {
        self.sim.sleep(length);
    }

    fn now(&self) -> Duration {
        self.sim.now()
    }

    fn cpu_time(&self) -> Duration {
        self.sim.cpu_time()
    }

    fn clock(&self) -> impl Clock + 'static {
        self.sim.clock()
    }

    fn spin(&mut self) -> Result<(), Error> {
        self.stream.synchronize()
    }
}
