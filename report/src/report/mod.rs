//! What a job gained and what that cost, from its ledger.

mod json;
mod text;
mod uses;
mod verdict;

use std::time::{Duration, SystemTime};

use crate::ledger::{Cost, Entry, Kind, Lateness, Ledger, Mode, Process, Way};

/// A job's figures. Printing it gives the text. Times are seconds.
pub struct Report {
    wall: f64,
    cpu: f64,
    processes: Vec<Process>,
    /// The job's mode.
    pub mode: Mode,
    started: SystemTime,
    throttled: Option<f64>,
    /// The parts of the job that count elsewhere, and why.
    pub uncounted: Vec<String>,
}

impl Report {
    /// The report on some of a ledger's processes.
    ///
    /// The system's count of the CPU misses a process that outlived its parent. Those that used the GPU have
    /// noted their own.
    pub fn new(
        ledger: Option<&Ledger>,
        wall: Duration,
        cpu: Duration,
        processes: Vec<Process>,
    ) -> Self {
        let noted = processes.iter().map(|process| process.cpu).sum();
        Self {
            wall: wall.as_secs_f64(),
            cpu: cpu.as_secs_f64().max(noted),
            mode: ledger.map(|it| it.switches.mode(&processes)).unwrap_or_default(),
            processes,
            started: ledger.map_or(SystemTime::now(), Ledger::started),
            throttled: ledger.and_then(|it| it.throttling.time()).map(|it| it.as_secs_f64()),
            uncounted: Vec::new(),
        }
    }

    /// Whether no process has used the GPU.
    pub fn is_empty(&self) -> bool {
        self.processes.is_empty()
    }

    /// The CPU time of the processes that have used the GPU, which never falls.
    pub fn noted_cpu(&self) -> f64 {
        self.processes.iter().fold(0.0, |sum, process| sum + process.cpu)
    }

    /// The number of waits.
    pub fn waits(&self) -> u64 {
        self.sum(|_| true).calls
    }

    /// The time in which the job used the GPU, summed over its threads.
    pub fn gpu_time(&self) -> f64 {
        self.processes.iter().fold(0.0, |sum, process| sum + process.gpu_time)
    }

    /// The lateness of all waits, as a share of that.
    fn added_share(&self) -> f64 {
        let used = Some(self.gpu_time()).filter(|&time| time > 0.0).unwrap_or(self.wall);
        self.sum(|_| true).cost.added / used.max(f64::MIN_POSITIVE)
    }

    /// The median and the 99th percentile, among the waits that gpunap freed the core in.
    fn lateness(&self) -> [Option<f64>; 2] {
        let all = || self.processes.iter().map(|process| &process.lateness);
        [0.5, 0.99].map(|share| Lateness::quantile(all(), share))
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.processes.iter().flat_map(|process| &process.entries)
    }

    fn sum(&self, is_wanted: impl Fn(&Entry) -> bool) -> Sum {
        Sum::of(self.entries().filter(|entry| is_wanted(entry)))
    }

    fn total(&self) -> Cost {
        self.within_wall(self.entries())
    }

    /// Waits that overlap in time delay the job together, not one after another.
    fn within_wall<'a>(&self, entries: impl Iterator<Item = &'a Entry> + Clone) -> Cost {
        let cost = Sum::of(entries.clone()).cost;
        let waited = Sum::of(entries.filter(|entry| entry.way.is_taken())).cost.waited;
        let added = if waited > self.wall { cost.added * self.wall / waited } else { cost.added };
        let added_bound = cost.added_bound.max(added).min(self.wall);
        Cost { added: added.min(added_bound), added_bound, ..cost }
    }

    /// The kinds of call that waited.
    fn rows(&self) -> impl Iterator<Item = (Kind, Row)> {
        let rows = Kind::ALL.into_iter().map(|kind| (kind, self.row(|it| it == kind)));
        rows.filter(|(_, row)| row.waits > 0)
    }

    fn row(&self, is_wanted: impl Fn(Kind) -> bool) -> Row {
        let by_way = |is_way: fn(Way) -> bool| self.sum(|it| is_wanted(it.kind) && is_way(it.way));
        let taken = by_way(Way::is_taken);
        Row {
            waits: by_way(|_| true).calls,
            taken: taken.calls,
            waited: taken.cost.waited,
            slept: (taken.cost.waited - taken.cost.cpu).max(0.0),
            saved: taken.cost.saved,
            blocked: by_way(|way| way == Way::Blocked).calls,
            spun: by_way(|way| way.spins() && way != Way::Brief).calls,
        }
    }
}

struct Sum {
    calls: u64,
    cost: Cost,
}

impl Sum {
    fn of<'a>(entries: impl Iterator<Item = &'a Entry>) -> Self {
        let mut calls = 0_u64;
        let cost =
            entries.inspect(|it| calls = calls.saturating_add(it.calls)).map(|it| it.cost).sum();
        Self { calls, cost }
    }
}

/// A line of the table. Its times are those of the waits that were taken.
struct Row {
    waits: u64,
    taken: u64,
    waited: f64,
    slept: f64,
    saved: f64,
    blocked: u64,
    spun: u64,
}

#[cfg(test)]
mod tests;
