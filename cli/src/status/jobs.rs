//! Finding the jobs that run under gpunap.
//!
//! A job is a process that has the library or a ledger in its memory and whose parent has neither, with all
//! that it has started. The system shows a process's memory, and opens a ledger, only to its own user.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use gpunap_report::{Report, SharedLedger};
use procfs::process::{MMPermissions, MMapPath, Process, Stat, all_processes};
use procfs::{Current, Uptime, ticks_per_second};

struct Found {
    stat: Stat,
    command: String,
    has_library: bool,
    /// The ids of the shared segments that are its ledgers.
    ledgers: Vec<i32>,
}

impl Found {
    fn of(process: &Process) -> Option<Self> {
        let (stat, maps) = (process.stat().ok()?, process.maps().map_or(Vec::new(), |maps| maps.0));
        let has_library = maps.iter().any(|map| {
            matches!(&map.pathname, MMapPath::Path(path) if path.to_string_lossy().contains("libgpunap_preload"))
        });
        // Another `gpunap status` only reads.
        let segments = maps.iter().filter(|map| {
            matches!(map.pathname, MMapPath::Vsys(_)) && map.perms.contains(MMPermissions::WRITE)
        });
        let ledgers =
            segments.map(|map| map.inode as i32).filter(|&id| SharedLedger::peek(id).is_some());
        let command = process.cmdline().unwrap_or_default().join(" ");
        Some(Self { stat, command, has_library, ledgers: ledgers.collect() })
    }

    fn is_under_gpunap(&self) -> bool {
        self.has_library || !self.ledgers.is_empty()
    }
}

pub struct Job {
    pub pid: i32,
    pub command: String,
    pub report: Report,
}

/// The processes that are running, apart from this one.
pub struct Processes(BTreeMap<i32, Found>);

impl Processes {
    pub fn read() -> Result<Self> {
        let others = all_processes()?.flatten().filter(|it| it.pid as u32 != std::process::id());
        Ok(Self(others.filter_map(|process| Some((process.pid, Found::of(&process)?))).collect()))
    }

    /// A process, its parent, and so on.
    fn line(&self, pid: i32) -> impl Iterator<Item = &Found> {
        std::iter::successors(self.0.get(&pid), |found| self.0.get(&found.stat.ppid))
            .take(self.0.len())
    }

    fn is_under(&self, pid: i32, ancestor: i32) -> bool {
        self.line(pid).any(|found| found.stat.pid == ancestor)
    }

    /// All jobs, or else the one that a process is part of, or those that it has started.
    pub fn jobs(&self, pid: Option<i32>) -> Result<Vec<Job>> {
        let is_first = |found: &&Found| {
            found.is_under_gpunap() && !self.line(found.stat.ppid).any(Found::is_under_gpunap)
        };
        let is_wanted = |first: &&Found| {
            pid.is_none_or(|pid| {
                self.is_under(pid, first.stat.pid) || self.is_under(first.stat.pid, pid)
            })
        };
        let now = Uptime::current()?.uptime_duration();
        Ok(self
            .0
            .values()
            .filter(is_first)
            .filter(is_wanted)
            .map(|first| self.job(first, now))
            .collect())
    }

    fn job(&self, first: &Found, now: Duration) -> Job {
        let pid = first.stat.pid;
        let members = || self.0.values().filter(|found| self.is_under(found.stat.pid, pid));
        let time = |ticks: u64| Duration::from_secs_f64(ticks as f64 / ticks_per_second() as f64);
        let ticks = |Found { stat, .. }: &Found| {
            stat.utime + stat.stime + (stat.cutime + stat.cstime) as u64
        };
        let ledgers =
            BTreeSet::from_iter(members().flat_map(|found| found.ledgers.iter().copied()));
        let processes = ledgers.into_iter().filter_map(SharedLedger::peek).flatten().collect();
        let (wall, cpu) =
            (now.saturating_sub(time(first.stat.starttime)), time(members().map(ticks).sum()));
        Job { pid, command: first.command.clone(), report: Report::new(wall, cpu, processes) }
    }
}

/// Why a process has no job.
pub fn why_none(pid: i32) -> String {
    match Process::new(pid).and_then(|process| process.maps()) {
        Ok(_) => format!("process {pid} is not running under gpunap"),
        Err(procfs::ProcError::PermissionDenied(_)) => format!("process {pid} is another user's"),
        Err(_) => format!("there is no process {pid}"),
    }
}
