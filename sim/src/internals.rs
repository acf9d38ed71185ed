//! What gpunap's own benchmark and tests need. It is not part of the stable interface.

use std::time::Duration;

use gpunap::Error;

pub use crate::costs::{Block, Cold, Costs, SLEEP_QUANTILES, Sleep, Table};
use crate::host::Host;
use crate::sim::Sim;
use crate::stream::{Event, Stream};
pub use crate::units::{duration, micros};

/// What calibration finds. Each field is the [`Host`]'s of that name, in microseconds.
pub struct Measured {
    pub nap: Sleep,
    /// The host's own three tables.
    pub idle: Costs,
    pub busy: Costs,
    pub stale: Table<f64>,
    pub launch: f64,
    pub device_overhead: f64,
    pub query_busy: f64,
    pub query_done: f64,
    pub planning: f64,
    pub deciding: f64,
    pub returning: f64,
}

impl Measured {
    /// A host with these figures, and the default host's for the rest.
    pub fn into_host(self, name: String) -> Host {
        Host {
            name,
            nap: self.nap,
            sleeps: self.idle.sleeps,
            blocks: self.idle.blocks,
            cold: self.idle.cold,
            busy: Some(self.busy),
            stale: self.stale,
            launch: self.launch,
            device_overhead: self.device_overhead,
            query_busy: self.query_busy,
            query_done: self.query_done,
            planning: self.planning,
            deciding: self.deciding,
            returning: self.returning,
            ..Host::cloud()
        }
    }
}

/// A fresh simulation of the same host, as another thread with a core and a seed of its own.
pub fn another_thread(sim: &Sim, index: usize) -> Sim {
    let world = sim.world();
    Sim::with_host(world.host.clone(), world.seed.wrapping_add(1 + index as u64))
}

/// The longest that the thread has slept or blocked since the last launch.
pub fn longest_sleep(sim: &Sim) -> Duration {
    duration(sim.world().longest_sleep)
}

/// `cuEventQuery`.
pub fn query_event(event: &Event) -> Result<bool, Error> {
    event.stream.sim.world().query(event.target)
}

/// `cuEventSynchronize`, on an event that blocks or else one that spins.
pub fn synchronize_event(event: &Event, blocking: bool) -> Result<(), Error> {
    let mut world = event.stream.sim.world();
    if blocking { world.block(event.target) } else { world.synchronize(event.target) }
}

/// Sleeps until a host function behind the stream's work wakes the thread.
pub fn wait_for_alarm(stream: &Stream) -> Result<(), Error> {
    let target = stream.record().target;
    stream.sim.world().sleep_on_alarm(target)
}

/// The same host with its core to itself.
pub fn uncontended(host: &Host) -> Host {
    Host { crowded: false, ..host.clone() }
}
