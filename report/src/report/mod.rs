//! What a job gained and what that cost, from its ledger.

mod json;
mod text;
mod uses;
mod verdict;

use std::time::Duration;

pub use self::text::Seconds;
use crate::call::{Cost, Kind, Way};
use crate::ledger::{Entry, Process};

/// A job's figures. Printing it gives the text. Times are seconds.
pub struct Report {
    wall: f64,
    cpu: f64,
    processes: Vec<Process>,
}

impl Report {
    /// The system's count of the CPU misses a process that outlived its parent. Those that used CUDA have
    /// noted their own.
    pub fn new(wall: Duration, cpu: Duration, processes: Vec<Process>) -> Self {
        let noted = processes.iter().map(|process| process.cpu).sum();
        Self { wall: wall.as_secs_f64(), cpu: cpu.as_secs_f64().max(noted), processes }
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
