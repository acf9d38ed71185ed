//! The handle to a simulation, which is also its clock.

use std::fmt;
use std::sync::MutexGuard;
use std::time::Duration;

use gpunap::{Builder, Canceller, Clock, Waiter};

use crate::handle::Handle;
use crate::host::Host;
use crate::stream::Stream;
use crate::units::{duration, micros};
use crate::world::World;

/// One host thread and its GPU, in virtual time. Clones are handles to the same simulation.
#[derive(Clone)]
pub struct Sim(Handle);

impl Sim {
    /// A simulation of the default host.
    pub fn new(seed: u64) -> Self {
        Self::with_host(Host::default(), seed)
    }

    /// A simulation of the given host.
    pub fn with_host(host: Host, seed: u64) -> Self {
        Self(Handle::new(World::new(host, seed)))
    }

    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        self.0.world()
    }

    /// Changes the host from now on.
    pub fn set_host(&self, host: Host) {
        self.world().host = host;
    }

    /// A new, idle stream. Streams run side by side without slowing each other.
    pub fn stream(&self) -> Stream {
        Stream::new(self.0.clone())
    }

    /// The clock for [`Builder::clock`].
    pub fn clock(&self) -> impl Clock + use<> {
        SimClock(self.clone())
    }

    /// A builder for a waiter that runs on this simulation's clock.
    pub fn waiter(&self) -> Builder {
        Waiter::builder().clock(self.clock())
    }

    /// The virtual time since the simulation began.
    pub fn now(&self) -> Duration {
        duration(self.world().now)
    }

    /// The CPU time used so far, the driver's threads included.
    pub fn cpu_time(&self) -> Duration {
        let world = self.world();
        duration(world.thread_cpu + world.driver_cpu)
    }

    /// Runs your own code on the CPU for this long.
    pub fn work(&self, time: Duration) {
        self.world().work(micros(time));
    }

    /// Sleeps as [`std::thread::sleep`] would, with the host's ordinary timer slack.
    pub fn sleep(&self, length: Duration) {
        let mut world = self.world();
        let length = micros(length) + world.host.timer_slack;
        world.sleep(length, None);
    }

    /// Cancels after this much virtual time, as another thread would.
    pub fn cancel_after(&self, delay: Duration, canceller: Canceller) {
        let mut world = self.world();
        let at = world.now + micros(delay);
        world.cancels.push((at, canceller));
    }
}

impl fmt::Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

struct SimClock(Sim);

impl Clock for SimClock {
    fn now(&self) -> Duration {
        duration(self.0.world().read_clock())
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        self.0.world().sleep(micros(length), canceller);
    }

    fn spin(&mut self, remaining: Duration) {
        self.0.world().spin(micros(remaining));
    }

    fn tick(&self) -> Duration {
        duration(self.0.world().host.timer_tick)
    }

    fn cpu_time(&self) -> Option<Duration> {
        Some(duration(self.0.world().thread_cpu))
    }

    fn preemptions(&self) -> Option<u64> {
        let world = self.0.world();
        world.host.crowded.then_some(world.preemptions)
    }
}
