//! Where a job's CPU went, and what the user can do about each part.

use super::Report;
use crate::ledger::{Kind, Way};

/// One use of CPU.
pub(super) struct Use {
    pub cpu: f64,
    /// `None` for the program's own work.
    pub way: Option<Way>,
    /// The calls that it was in, with the dearest first.
    pub kinds: Vec<Kind>,
}

impl Use {
    pub fn spins(&self) -> bool {
        self.way.is_some_and(Way::spins)
    }

    /// Its name in JSON.
    pub fn cause(&self) -> &'static str {
        match self.way {
            None => "own_work",
            Some(Way::Polled) => "polling",
            Some(Way::Blocked | Way::OwnBlock) => "blocking",
            Some(Way::Brief) => "short_waits",
            Some(Way::Mode) => "mode",
            Some(Way::NotCovered) => "not_covered",
            Some(Way::FullQueue) => "full_queue",
            Some(Way::OwnLoop) => "own_polling",
        }
    }

    pub fn description(&self) -> String {
        let calls = Vec::from_iter(self.kinds.iter().map(|&kind| function(kind))).join(", ");
        let why = match self.way {
            None => return "the program's own work".into(),
            Some(Way::Polled) => return "polling and waking in gpunap's waits".into(),
            Some(Way::Blocked | Way::OwnBlock) => {
                return format!("the driver's blocking waits in {calls}");
            }
            Some(Way::Brief) => "the waits are too short to sleep in",
            Some(Way::Mode) => "the chosen mode leaves them to spin",
            Some(Way::NotCovered) => "this driver's waits are not covered",
            Some(Way::FullQueue) => "the launch queue was full",
            Some(Way::OwnLoop) => "the program polls in a loop of its own",
        };
        format!("spinning in {calls}, since {why}")
    }

    pub fn remedy(&self) -> Option<&'static str> {
        match self.way? {
            Way::Blocked if self.kinds.first() == Some(&Kind::Copy) => {
                Some("A copy of pageable memory is the CPU's work: use pinned memory.")
            }
            Way::Brief => {
                Some("Launch more work between two waits, or read results back less often.")
            }
            Way::Mode if self.kinds.contains(&Kind::OpenCl) => {
                Some("Use --mode nap: the mode block does not apply to OpenCL.")
            }
            Way::NotCovered if self.kinds == [Kind::OpenCl] => None,
            Way::Mode => Some("Use --mode nap."),
            Way::NotCovered => Some("Use --mode block."),
            Way::FullQueue => Some("Wait for the GPU every few hundred launches."),
            Way::OwnLoop => Some("Use --damp-polling, in the mode nap."),
            Way::Polled | Way::Blocked | Way::OwnBlock => None,
        }
    }
}

/// The driver's function, or family of them.
pub(super) fn function(kind: Kind) -> &'static str {
    match kind {
        Kind::Stream => "cuStreamSynchronize",
        Kind::Event => "cuEventSynchronize",
        Kind::Context => "cuCtxSynchronize",
        Kind::Copy => "cuMemcpy",
        Kind::Free => "cuMemFree",
        Kind::Launch => "cuLaunchKernel",
        Kind::Query => "cuEventQuery, cuStreamQuery or sched_yield",
        Kind::Other => "the driver's other calls",
        Kind::OpenCl => "OpenCL's waits",
    }
}

impl Report {
    /// The uses, with the largest first. They add up to the job's CPU.
    pub(super) fn uses(&self) -> Vec<Use> {
        let mut uses = Vec::from_iter(Way::ALL.into_iter().filter_map(|way| self.use_in(way)));
        // A spin is measured by the clock, so it counts too much on a core that it has to share.
        let in_calls: f64 = uses.iter().map(|it| it.cpu).sum();
        if in_calls > self.cpu {
            uses.iter_mut().for_each(|it| it.cpu *= self.cpu / in_calls);
        }
        uses.push(Use { cpu: (self.cpu - in_calls).max(0.0), way: None, kinds: Vec::new() });
        uses.sort_by(|a, b| b.cpu.total_cmp(&a.cpu));
        uses
    }

    fn use_in(&self, way: Way) -> Option<Use> {
        let cpu_in = |kind| self.sum(|entry| entry.way == way && entry.kind == kind).cost.cpu;
        let mut parts = Kind::ALL.map(|kind| (kind, cpu_in(kind)));
        parts.sort_by(|a, b| b.1.total_cmp(&a.1));
        let cpu: f64 = parts.iter().map(|part| part.1).sum();
        let kinds = parts.iter().filter(|part| part.1 > 0.01 * cpu).map(|part| part.0).collect();
        (cpu > 0.0).then_some(Use { cpu, way: Some(way), kinds })
    }
}
