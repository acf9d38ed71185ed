//! A device and its host, as the benchmark needs them.

use std::time::Duration;

use gpunap::{Builder, Clock, Error, WaitOptions, Waitable, Waiter};

use crate::{Event, Host, Sim, Stream};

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
    /// An event, and whether it blocks.
    type Event = (Event, bool);
    const SHARES_CLOCKS: bool = false;

    fn work(&self) -> impl Waitable + Send + 'static {
        self.stream.record()
    }

    fn record(&mut self, _: Option<Self::Event>, blocking: bool) -> Result<Self::Event, Error> {
        Ok((self.stream.record(), blocking))
    }

    fn query_event(&mut self, (event, _): &Self::Event) -> Result<bool, Error> {
        self.sim.world().query(event.target)
    }

    fn synchronize_event(&mut self, (event, blocking): &Self::Event) -> Result<(), Error> {
        let mut world = self.sim.world();
        if *blocking { world.block(event.target) } else { world.synchronize(event.target) }
    }

    /// A thread is a simulation of its own, so it has a core to itself.
    fn streams(&self, count: usize, thread_each: bool) -> Result<Vec<Self>, Error> {
        let rig = |index: usize| {
            if thread_each {
                let world = self.sim.world();
                Self::new(world.host.clone(), world.seed.wrapping_add(1 + index as u64))
            } else {
                Self { sim: self.sim.clone(), stream: self.sim.stream() }
            }
        };
        Ok((0..count).map(rig).collect())
    }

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
