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
    /// Freeing memory.
    Free,
    /// A launch on a full queue.
    Launch,
    /// A query in the program's own loop.
    Query,
}

/// How a call that may have had to wait was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// At once, since it was short, idle or blocking already.
    Straight,
    /// After a wait with the engine.
    Polled,
    /// As the driver's blocking wait.
    Blocked,
    /// At once, for want of any other way.
    Spun,
}

impl Kind {
    const ALL: [Self; 7] = [
        Self::Stream,
        Self::Event,
        Self::Context,
        Self::Copy,
        Self::Free,
        Self::Launch,
        Self::Query,
    ];

    /// Its name in reports and traces.
    pub fn name(self) -> &'static str {
        ["stream", "event", "context", "copy", "free", "launch", "query"][self as usize]
    }
}

/// A wait that did not spin.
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
    /// The number of calls, by their [`Way`].
    ways: [AtomicU64; 4],
    waited: AtomicU64,
    slept: AtomicU64,
    cpu: AtomicU64,
}

impl Ledger {
    /// Counts a call, and adds its times if it did not spin.
    pub fn add(&self, kind: Kind, way: Way, nap: Option<Nap>) {
        let account = &self.0[kind as usize];
        account.ways[way as usize].fetch_add(1, Relaxed);
        let Some(nap) = nap else { return };
        account.waited.fetch_add(nap.waited.as_nanos() as u64, Relaxed);
        account.slept.fetch_add(nap.slept.as_nanos() as u64, Relaxed);
        account.cpu.fetch_add(nap.cpu.as_nanos() as u64, Relaxed);
    }
}

impl Account {
    /// The calls in all, those that were taken, blocked and spun, and the three times.
    fn read(&self) -> [u64; 7] {
        let [straight, polled, blocked, spun] =
            self.ways.each_ref().map(|calls| calls.load(Relaxed));
        let [waited, slept, cpu] =
            [&self.waited, &self.slept, &self.cpu].map(|time| time.load(Relaxed));
        let taken = polled.saturating_add(blocked);
        [
            taken.saturating_add(straight).saturating_add(spun),
            taken,
            blocked,
            spun,
            waited,
            slept,
            cpu,
        ]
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

        writeln!(
            f,
            "gpunap:      waits      taken     waited      slept  CPU saved    blocked       spun"
        )?;
        for (name, [waits, taken, blocked, spun, waited, slept, cpu]) in rows {
            write!(f, "{name:<8}{waits:>10} {taken:>10}")?;
            for time in [waited, slept, waited.saturating_sub(cpu)] {
                write!(f, " {:>10.1?}", Duration::from_nanos(time))?;
            }
            writeln!(f, " {blocked:>10} {spun:>10}")?;
        }
        Ok(())
    }
}
