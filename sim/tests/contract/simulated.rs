use std::sync::Mutex;
use std::time::Duration;

use gpunap::{Builder, Canceller, Completion, Waitable};
use gpunap_sim::{Event, Sim, Stream};

use crate::Backend;

pub struct Simulated {
    sim: Sim,
    stream: Stream,
    launches: Mutex<Vec<Event>>,
}

impl Simulated {
    pub fn new() -> Self {
        Self::on(Sim::new(1))
    }

    fn on(sim: Sim) -> Self {
        Self { stream: sim.stream(), sim, launches: Mutex::default() }
    }
}

impl Backend for Simulated {
    fn waiter(&self) -> Builder {
        self.sim.waiter()
    }

    fn stream(&self) -> impl Waitable + Send {
        &self.stream
    }

    fn neighbour(&self) -> Self {
        Self::on(self.sim.clone())
    }

    fn is_apart_from(&self, _: &Self) -> bool {
        true
    }

    fn launch(&self, run_time: Duration) {
        self.stream.launch(run_time);
        self.launches.lock().unwrap().push(self.stream.record());
    }

    fn launch_fault(&self, run_time: Duration) {
        self.stream.launch_fault(run_time);
    }

    fn launch_held(&self) {
        self.stream.hang();
        self.launch(Duration::ZERO);
    }

    fn release(&self) {
        self.stream.release();
    }

    fn launched(&self) -> u32 {
        self.launches.lock().unwrap().len() as u32
    }

    fn finished(&self) -> u32 {
        let mut launches = self.launches.lock().unwrap();
        launches
            .iter_mut()
            .rposition(|launch| launch.poll().unwrap())
            .map_or(0, |last| last as u32 + 1)
    }

    fn cancel_after(&self, delay: Duration, canceller: Canceller) {
        self.sim.cancel_after(delay, canceller);
    }
}
