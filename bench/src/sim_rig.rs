//! The simulator, as a rig to measure on.

use std::time::Duration;

use gpunap::{Clock, Error, WaitOptions, Waitable, Waiter};
use gpunap_sim::{Event, Host, Sim, Stream, internals};

use crate::rig::Rig;

/// The simulator as a rig.
pub struct SimRig {
    sim: Sim,
    stream: Stream,
}

impl SimRig {
    /// A fresh simulation of this host.
    pub fn new(host: Host, seed: u64) -> Self {
        Self::on(Sim::with_host(host, seed))
    }

    fn on(sim: Sim) -> Self {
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
        internals::query_event(event)
    }

    fn synchronize_event(&mut self, (event, blocking): &Self::Event) -> Result<(), Error> {
        internals::synchronize_event(event, *blocking)
    }

    /// A thread is a simulation of its own, so it has a core to itself.
    fn streams(&self, count: usize, thread_each: bool) -> Result<Vec<Self>, Error> {
        let rig = |index: usize| {
            Self::on(if thread_each {
                internals::another_thread(&self.sim, index)
            } else {
                self.sim.clone()
            })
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
