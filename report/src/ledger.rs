//! The counts behind the report: a page for each process of a job that has used CUDA.
//!
//! It holds only atomic integers, so any process may add to it, and one that is killed has still counted.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU8, AtomicU32, AtomicU64};
use std::time::Duration;

use crate::call::{Cost, Kind, Way};

/// Any further processes share the last page. A page takes memory only once it is used.
const PAGES: usize = 1024;

/// A longer command is cut.
const COMMAND_BYTES: usize = 1000;

/// All zeros is an empty one.
#[repr(C)]
pub struct Ledger {
    /// Tell a ledger of this layout from other shared memory, and one job's from another's.
    pub(crate) magic: AtomicU64,
    pub(crate) token: AtomicU64,
    opened: AtomicU64,
    pages: [Page; PAGES],
}

/// One process's counts.
#[repr(C)]
pub struct Page {
    /// Written last, when the page is opened.
    pid: AtomicU32,
    /// One more than the rank, if there is one.
    rank: AtomicU32,
    cpu_nanos: AtomicU64,
    command: [AtomicU8; COMMAND_BYTES],
    cells: [[Cell; Way::ALL.len()]; Kind::ALL.len()],
}

#[repr(C)]
struct Cell {
    calls: AtomicU64,
    nanos: [AtomicI64; 5],
}

/// What a page said.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// Its id, in its own namespace.
    pub pid: u32,
    /// Its arguments, with spaces between them.
    pub command: String,
    /// The rank that its launcher gave it.
    pub rank: Option<u32>,
    /// Its CPU time in seconds, when it last noted that.
    pub cpu: f64,
    pub(crate) entries: Vec<Entry>,
}

impl Process {
    /// The kinds of call in which it has waited inside a driver.
    pub fn kinds_waited_in(&self) -> impl Iterator<Item = Kind> {
        self.entries.iter().map(|entry| entry.kind).filter(|&kind| kind != Kind::Query)
    }
}

/// The calls of one kind that waited in one way.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub kind: Kind,
    pub way: Way,
    pub calls: u64,
    pub cost: Cost,
}

impl Ledger {
    /// Gives a process its page. The command's arguments each end in a zero.
    pub fn open(&self, pid: u32, command: &[u8], rank: Option<u32>) -> &Page {
        let place = self.opened.fetch_add(1, Relaxed).min(PAGES as u64) as usize;
        let (page, command, rank) = match self.pages[..PAGES - 1].get(place) {
            Some(page) => (page, command, rank),
            None => (&self.pages[PAGES - 1], &b"(this and all later processes)"[..], None),
        };
        if page.pid.load(Relaxed) == 0 {
            page.command.iter().zip(command).for_each(|(place, &byte)| place.store(byte, Relaxed));
            page.rank.store(rank.map_or(0, |rank| rank.wrapping_add(1)), Relaxed);
            page.pid.store(pid, Release);
        }
        page
    }

    /// The processes, in the order in which they first used CUDA.
    pub fn read(&self) -> Vec<Process> {
        let opened = self.opened.load(Relaxed).min(PAGES as u64) as usize;
        self.pages[..opened].iter().filter_map(Page::read).collect()
    }
}

impl Page {
    /// Counts so many calls. Time that is spun outside a wait counts as none.
    pub fn add(&self, kind: Kind, way: Way, calls: u64, cost: Cost) {
        let cell = &self.cells[kind as usize][way as usize];
        if calls > 0 {
            cell.calls.fetch_add(calls, Relaxed);
        }
        for (sum, seconds) in cell.nanos.iter().zip(cost.to_array()) {
            if seconds != 0.0 {
                sum.fetch_add((seconds * 1e9) as i64, Relaxed);
            }
        }
    }

    /// Notes the process's CPU time so far.
    pub fn note_cpu(&self, time: Duration) {
        self.cpu_nanos.fetch_max(time.as_nanos() as u64, Relaxed);
    }

    fn read(&self) -> Option<Process> {
        let pid = Some(self.pid.load(Acquire)).filter(|&pid| pid != 0)?;
        let bytes = Vec::from_iter(self.command.iter().map(|byte| byte.load(Relaxed)));
        let entry = |kind: Kind, way: Way| {
            let cell = &self.cells[kind as usize][way as usize];
            let seconds = cell.nanos.each_ref().map(|nanos| nanos.load(Relaxed) as f64 / 1e9);
            Entry { kind, way, calls: cell.calls.load(Relaxed), cost: Cost::from_array(seconds) }
        };
        let entries = Kind::ALL.into_iter().flat_map(|kind| Way::ALL.map(|way| entry(kind, way)));
        Some(Process {
            pid,
            command: String::from_utf8_lossy(&bytes).trim_end_matches('\0').replace('\0', " "),
            rank: self.rank.load(Relaxed).checked_sub(1),
            cpu: self.cpu_nanos.load(Relaxed) as f64 / 1e9,
            entries: entries.filter(|it| it.calls > 0 || it.cost != Cost::default()).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SharedLedger;

    #[test]
    fn processes_past_the_last_page_still_count() {
        let ledger = SharedLedger::create().unwrap();
        for pid in 1..=PAGES as u32 + 10 {
            ledger.open(pid, b"a\0b c\0", Some(0)).add(Kind::Copy, Way::Brief, 1, Cost::default());
        }
        let processes = ledger.read();
        let (first, last) = (&processes[0], &processes[PAGES - 1]);
        assert_eq!((first.pid, &*first.command, first.rank), (1, "a b c", Some(0)));
        assert_eq!((processes.len(), last.entries[0].calls, last.rank), (PAGES, 11, None));
    }
}
