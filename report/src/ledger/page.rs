//! One process's counts.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};
use std::time::Duration;

use super::call::{Cost, Kind, Way};
use super::command::Name;
use super::lateness::{Histogram, Lateness};
use super::switches::Mode;

/// One process's counts.
#[repr(C)]
pub struct Page {
    /// Written last, when the page is opened.
    pid: AtomicU32,
    /// One more than the rank, if there is one.
    rank: AtomicU32,
    program: AtomicU64,
    mode: AtomicU64,
    cpu_nanos: AtomicU64,
    gpu_nanos: AtomicU64,
    command: Name,
    lateness: Histogram,
    cells: [[Cell; Way::ALL.len()]; Kind::ALL.len()],
}

#[repr(C)]
struct Cell {
    calls: AtomicU64,
    nanos: [AtomicI64; 5],
}

/// Which process a page is that of.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    /// Its id, in its own namespace.
    pub pid: u32,
    /// The number that it shares with its forks.
    pub program: u64,
    /// Its program's name, and an interpreter's script.
    pub command: String,
    /// The rank that its launcher gave it.
    pub rank: Option<u32>,
    /// The mode that it was started in.
    pub mode: Mode,
}

/// What a page said.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// Which it is.
    pub identity: Identity,
    /// Its CPU time in seconds, when it last noted that.
    pub cpu: f64,
    /// The seconds in which its threads launched work or waited for it.
    pub gpu_time: f64,
    pub(crate) lateness: Lateness,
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

impl Page {
    pub(super) fn open(&self, Identity { pid, program, command, rank, mode }: Identity) -> &Self {
        if self.pid.load(Relaxed) == 0 {
            self.command.set(&command);
            self.mode.store(mode.code(), Relaxed);
            self.program.store(program, Relaxed);
            self.rank.store(rank.map_or(0, |rank| rank.wrapping_add(1)), Relaxed);
            self.pid.store(pid, Release);
        }
        self
    }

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

    /// Counts seconds in which a thread used the GPU.
    pub fn add_use(&self, seconds: f64) {
        self.gpu_nanos.fetch_add((seconds * 1e9) as u64, Relaxed);
    }

    /// Counts how late a wait was in which gpunap freed the core.
    pub fn add_lateness(&self, seconds: f64) {
        self.lateness.add(seconds);
    }

    /// Notes the process's CPU time so far.
    pub fn note_cpu(&self, time: Duration) {
        self.cpu_nanos.fetch_max(time.as_nanos() as u64, Relaxed);
    }

    pub(super) fn read(&self) -> Option<Process> {
        let pid = Some(self.pid.load(Acquire)).filter(|&pid| pid != 0)?;
        let entry = |kind: Kind, way: Way| {
            let cell = &self.cells[kind as usize][way as usize];
            let seconds = cell.nanos.each_ref().map(|nanos| nanos.load(Relaxed) as f64 / 1e9);
            Entry { kind, way, calls: cell.calls.load(Relaxed), cost: Cost::from_array(seconds) }
        };
        let entries = Kind::ALL.into_iter().flat_map(|kind| Way::ALL.map(|way| entry(kind, way)));
        Some(Process {
            identity: Identity {
                pid,
                program: self.program.load(Relaxed),
                command: self.command.get(),
                rank: self.rank.load(Relaxed).checked_sub(1),
                mode: Mode::of_code(self.mode.load(Relaxed)).unwrap_or_default(),
            },
            cpu: self.cpu_nanos.load(Relaxed) as f64 / 1e9,
            gpu_time: self.gpu_nanos.load(Relaxed) as f64 / 1e9,
            lateness: self.lateness.read(),
            entries: entries.filter(|it| it.calls > 0 || it.cost != Cost::default()).collect(),
        })
    }
}
