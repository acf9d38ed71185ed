//! The counts behind the report.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The call that a program waited in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `cuStreamSynchronize`.
    Stream,
    /// `cuEventSynchronize`.
    Event,
    /// `cuCtxSynchronize`.
    Context,
    /// A copy that blocks.
    Copy,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Stream, Self::Event, Self::Context, Self::Copy];

    /// Its name in reports and traces.
    pub fn name(self) -> &'static str {
        ["stream", "event", "context", "copy"][self as usize]
    }
}

/// A wait that the controller took.
#[derive(Clone, Copy, Debug)]
pub struct Nap {
    /// From the program's call until the work was seen to be done.
    pub waited: Duration,
    /// The part of that spent asleep.
    pub slept: Duration,
    /// The CPU time that it took.
    pub cpu: Duration,
}

/// Counts for each [`Kind`], which any number of processes may add to. Times are in nanoseconds.
#[derive(Default)]
#[repr(C)]
pub struct Ledger([Account; Kind::ALL.len()]);

#[derive(Default)]
#[repr(C)]
struct Account {
    waits: AtomicU64,
    naps: AtomicU64,
    waited: AtomicU64,
    slept: AtomicU64,
    cpu: AtomicU64,
}

impl Ledger {
    /// Counts a call that may have had to wait.
    pub fn count(&self, kind: Kind) {
        self.0[kind as usize].waits.fetch_add(1, Relaxed);
    }

    /// Adds what the controller did in such a call.
    pub fn add(&self, kind: Kind, nap: Nap) {
        let account = &self.0[kind as usize];
        account.naps.fetch_add(1, Relaxed);
        account.waited.fetch_add(nap.waited.as_nanos() as u64, Relaxed);
        account.slept.fetch_add(nap.slept.as_nanos() as u64, Relaxed);
        account.cpu.fetch_add(nap.cpu.as_nanos() as u64, Relaxed);
    }
}

impl Account {
    fn read(&self) -> [u64; 5] {
        [&self.waits, &self.naps, &self.waited, &self.slept, &self.cpu].map(|n| n.load(Relaxed))
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = Kind::ALL.map(|kind| (kind.name(), self.0[kind as usize].read())).to_vec();
        rows.retain(|(_, [waits, ..])| *waits > 0);
        if rows.is_empty() {
            return writeln!(f, "gpunap: saw no CUDA wait");
        }
        let sum = |column: usize| rows.iter().map(|row| row.1[column]).fold(0, u64::saturating_add);
        rows.push(("total", std::array::from_fn(sum)));

        writeln!(f, "gpunap:      waits      taken     waited      slept  CPU saved")?;
        for (name, [waits, naps, waited, slept, cpu]) in rows {
            write!(f, "{name:<8}{waits:>10} {naps:>10}")?;
            for time in [waited, slept, waited.saturating_sub(cpu)] {
                write!(f, " {:>10.1?}", Duration::from_nanos(time))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
