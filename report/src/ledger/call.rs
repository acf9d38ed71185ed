//! What is counted of one of the program's calls.

/// The call that a program waited in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Kind {
    /// `cuStreamSynchronize`.
    Stream,
    /// `cuEventSynchronize`.
    Event,
    /// `cuCtxSynchronize`.
    Context,
    /// A copy that blocks.
    Copy,
    /// Freeing memory.
    Free,
    /// A launch on a full queue.
    Launch,
    /// The program's own loop of queries or yields.
    Query,
    /// A call that no hook saw.
    Other,
    /// Any wait in NVIDIA's OpenCL.
    OpenCl,
}

impl Kind {
    pub(crate) const ALL: [Self; 9] = [
        Self::Stream,
        Self::Event,
        Self::Context,
        Self::Copy,
        Self::Free,
        Self::Launch,
        Self::Query,
        Self::Other,
        Self::OpenCl,
    ];

    /// Its name in reports and traces.
    pub fn name(self) -> &'static str {
        ["stream", "event", "context", "copy", "free", "launch", "query", "other", "opencl"]
            [self as usize]
    }
}

/// How a call waited. All but the first three are reasons for which the driver or the program spun.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Way {
    /// With sleeps between its looks.
    Polled,
    /// In the driver's blocking wait, which the mode chose.
    Blocked,
    /// In the driver's blocking wait, which the program chose.
    OwnBlock,
    /// It was too short to sleep in.
    Brief,
    /// The mode leaves it to spin.
    Mode,
    /// The driver showed none of its looks.
    NotCovered,
    /// A launch met a queue that was full of work too short to sleep through.
    FullQueue,
    /// The program queried or yielded in a tight loop.
    OwnLoop,
}

impl Way {
    pub(crate) const ALL: [Self; 8] = [
        Self::Polled,
        Self::Blocked,
        Self::OwnBlock,
        Self::Brief,
        Self::Mode,
        Self::NotCovered,
        Self::FullQueue,
        Self::OwnLoop,
    ];

    /// Whether gpunap kept the call from spinning.
    pub(crate) fn is_taken(self) -> bool {
        matches!(self, Self::Polled | Self::Blocked)
    }

    pub(crate) fn spins(self) -> bool {
        !self.is_taken() && self != Self::OwnBlock
    }
}

/// What calls cost and gained. Times are seconds. One call's may be below zero, to correct an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Cost {
    /// The time in the calls.
    pub waited: f64,
    /// The CPU that they took, with that of the driver's thread that ends a block.
    pub cpu: f64,
    /// The CPU that they would have taken without gpunap, less that.
    pub saved: f64,
    /// An estimate of how much later they let the program go on.
    pub added: f64,
    /// The most that they can have returned later than spinning would have.
    pub added_bound: f64,
}

impl Cost {
    /// A call that kept its core throughout.
    pub fn spinning(seconds: f64) -> Self {
        Self { waited: seconds, cpu: seconds, ..Self::default() }
    }

    /// A call that was asleep for part of its time, at the price of some CPU and some lateness. Without gpunap it
    /// would have kept its core until the work ended.
    pub fn sleeping(waited: f64, off_core: f64, added: f64, added_bound: f64) -> Self {
        Self { waited, cpu: waited - off_core, saved: off_core - added, added, added_bound }
    }

    pub(crate) fn to_array(self) -> [f64; 5] {
        [self.waited, self.cpu, self.saved, self.added, self.added_bound]
    }

    pub(crate) fn from_array([waited, cpu, saved, added, added_bound]: [f64; 5]) -> Self {
        Self { waited, cpu, saved, added, added_bound }
    }
}

impl std::iter::Sum for Cost {
    /// Only the saving can be below zero.
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let add =
            |sums: [f64; 5], cost: Self| std::array::from_fn(|at| sums[at] + cost.to_array()[at]);
        let sums = costs.fold([0.0; 5], add);
        Self { saved: sums[2], ..Self::from_array(sums.map(|sum| sum.max(0.0))) }
    }
}
