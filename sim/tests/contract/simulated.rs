use std::time::Duration;

use gpunap::{Builder, Canceller, Error, WaitOptions, Waiter};
use gpunap_sim::{Sim, Stream};

use crate::Backend;

pub struct Simulated {
    sim: Sim,
    stream: Stream,
}

impl Simulated {
    pub fn new() -> Self {
        let sim = Sim::new(1);
        Self { stream: sim.stream(), sim }
    }
}

impl Backend for Simulated {
    fn waiter(&self) -> Builder {
        self.sim.waiter()
    }

    fn launch(&self, run_time: Duration) {
        self.stream.launch(run_time);
    }

    fn launch_fault(&self, run_time: Duration) {
        self.stream.launch_fault(run_time);
    }

    fn launch_held(&self) {
        self.stream.hang();
    }

    fn release(&self) {
        self.stream.release();
    }

    fn is_finished(&self) -> bool {
        self.stream.query().unwrap()
    }

    fn wait_with(&self, waiter: &mut Waiter, options: WaitOptions<'_>) -> Result<(), Error> {
        waiter.wait_with(&self.stream, options)
    }

    fn cancel_after(&self, delay: Duration, canceller: Canceller) {
        self.sim.cancel_after(delay, canceller);
    }
}
