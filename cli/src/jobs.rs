//! Finding the jobs that run under gpunap.
//!
//! A job is the processes that have one ledger in their memory, with all that they have started. The system shows a process's memory, and opens a
//! ledger, only to its own user and to root.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use gpunap_report::{Ledger, Mode, Report, SharedLedger};
use procfs::process::{Process, Stat, all_processes};
use procfs::{page_size, ticks_per_second};

/// The processes that are running, apart from this one.
pub struct Processes(BTreeMap<i32, Stat>);

impl Processes {
    pub fn read() -> Result<Self> {
        let all = all_processes().context("cannot read the processes")?.flatten();
        let others = all.filter(|it| it.pid as u32 != std::process::id());
        Ok(Self(others.filter_map(|it| Some((it.pid, it.stat().ok()?))).collect()))
    }

    /// A process, its parent, and so on.
    fn line(&self, pid: i32) -> impl Iterator<Item = i32> {
        let line = std::iter::successors(self.0.get(&pid), |stat| self.0.get(&stat.ppid));
        line.take(self.0.len()).map(|stat| stat.pid)
    }

    /// A job's processes, and all that they have started.
    pub fn of<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = &'a Stat> {
        self.0.values().filter(|it| self.line(it.pid).any(|pid| job.holders.contains(&pid)))
    }

    /// A process whose first thread has exited shows its memory only through the others.
    fn living_thread(&self, pid: i32) -> i32 {
        let other = || Process::new(pid).ok()?.tasks().ok()?.flatten().find(|it| it.tid != pid);
        (self.0[&pid].state == 'Z').then(other).flatten().map_or(pid, |it| it.tid)
    }

    /// All jobs that this user may see.
    pub fn jobs(&self) -> Vec<Job> {
        let mut holders: BTreeMap<(u64, i32), Vec<i32>> = BTreeMap::new();
        for &pid in self.0.keys() {
            let thread = self.living_thread(pid);
            for id in likely_ledgers(&maps(thread).unwrap_or_default()) {
                holders.entry((namespace(&thread.to_string()), id)).or_default().push(pid);
            }
        }
        let mut jobs: BTreeMap<i32, Job> = BTreeMap::new();
        for ((space, id), holders) in holders {
            let mut threads = holders.iter().map(|&pid| self.living_thread(pid));
            let Some(ledger) = threads.find_map(|thread| open(thread, space, id)) else { continue };
            let age = |pid: &i32| (*pid != ledger.creator(), self.0[pid].starttime, *pid);
            let Some(pid) = holders.iter().copied().min_by_key(age) else { continue };
            // A command that was itself started with the library has made two.
            let job =
                jobs.entry(pid).or_insert(Job { pid, holders: Vec::new(), ledgers: Vec::new() });
            job.holders.extend(holders);
            job.ledgers.push(ledger);
            job.ledgers.sort_by_key(|ledger| std::cmp::Reverse(ledger.started()));
        }
        jobs.into_values().collect()
    }

    /// The innermost job that a process is part of, and those that the job or the process has started.
    pub fn jobs_of(&self, pid: i32) -> Result<Vec<Job>> {
        let mut jobs = self.jobs();
        let newest = |pid| {
            jobs.iter()
                .filter(|job| job.holders.contains(&pid))
                .max_by_key(|job| job.ledger().started())
        };
        let first = self.line(pid).find_map(newest).map_or(pid, |job| job.pid);
        jobs.retain(|job| self.line(job.pid).any(|pid| pid == first));
        if jobs.is_empty() {
            bail!(why_none(pid));
        }
        Ok(jobs)
    }

    /// A job's report so far.
    pub fn report(&self, job: &Job) -> Report {
        let ticks = self.of(job).map(|it| it.utime + it.stime + (it.cutime + it.cstime) as u64);
        let cpu = Duration::from_secs_f64(ticks.sum::<u64>() as f64 / ticks_per_second() as f64);
        let processes = job.ledgers.iter().flat_map(|ledger| ledger.read()).collect();
        let wall = job.ledger().started().elapsed().unwrap_or_default();
        job.throttled();
        let mut report = Report::new(Some(job.ledger()), wall, cpu, processes);
        report.mode = job.mode();
        report
    }
}

pub struct Job {
    /// Its first process, or the oldest that is left.
    pub pid: i32,
    holders: Vec<i32>,
    /// There is at least one, and the newest comes first.
    pub ledgers: Vec<SharedLedger>,
}

impl Job {
    pub fn ledger(&self) -> &Ledger {
        &self.ledgers[0]
    }

    /// For how long a quota has held it back, if it has one.
    pub fn throttled(&self) -> Option<Duration> {
        self.ledger().note_throttling(self.holders.iter().rev().map(|&pid| pid as u32));
        self.ledger().throttling.time()
    }

    /// Its processes that have used the GPU, and are still there.
    pub fn living(&self) -> Vec<gpunap_report::Process> {
        let own_id = |&pid: &i32| {
            let ids = Process::new(pid).and_then(|it| it.status()).ok().and_then(|it| it.nspid);
            ids.and_then(|mut ids| ids.pop()).unwrap_or(pid) as u32
        };
        let ids = BTreeSet::from_iter(self.holders.iter().map(own_id));
        let all = self.ledgers.iter().flat_map(|ledger| ledger.read());
        all.filter(|process| ids.contains(&process.identity.pid)).collect()
    }

    pub fn mode(&self) -> Mode {
        self.ledger().switches.mode(&self.living())
    }

    /// Fails for a job whose mode cannot be changed.
    pub fn check_switchable(&self) -> Result<()> {
        ensure!(
            self.mode() != Mode::Block,
            "job {} was started in the mode block, whose flag cannot be taken back; start it in nap or spin",
            self.pid
        );
        Ok(())
    }
}

fn maps(pid: i32) -> std::io::Result<String> {
    fs::read(format!("/proc/{pid}/maps")).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// The ids of the shared segments of a ledger's size, or of the one page that keeps it alive. Linux calls each `/SYSV…`, and gVisor `SYSV…`.
fn likely_ledgers(maps: &str) -> Vec<i32> {
    let id = |line: &str| {
        let [range, "rw-s", _, _, inode, name, ..] = Vec::from_iter(line.split_whitespace())[..]
        else {
            return None;
        };
        let (from, to) = range.split_once('-')?;
        let size = u64::from_str_radix(to, 16).ok()? - u64::from_str_radix(from, 16).ok()?;
        let is_ledger = [SharedLedger::SIZE as u64, 1]
            .map(|it| it.next_multiple_of(page_size()))
            .contains(&size);
        inode.parse().ok().filter(|_| is_ledger && name.trim_start_matches('/').starts_with("SYSV"))
    };
    maps.lines().filter(|line| line.contains("SYSV")).filter_map(id).collect()
}

/// Tells one IPC namespace from another.
fn namespace(process: &str) -> u64 {
    fs::metadata(format!("/proc/{process}/ns/ipc")).map_or(0, |it| it.ino())
}

fn open(pid: i32, space: u64, id: i32) -> Option<SharedLedger> {
    if space == namespace("self") {
        return SharedLedger::visit(id);
    }
    SharedLedger::in_container(&File::open(format!("/proc/{pid}/ns/ipc")).ok()?, id)
}

fn why_none(pid: i32) -> String {
    let why = match maps(pid) {
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            "is another user's, or hides its memory from its own"
        }
        Err(_) => return format!("there is no process {pid}"),
        Ok(maps) if !likely_ledgers(&maps).is_empty() => {
            "is under gpunap in a container or as another user, which only root can look into"
        }
        Ok(maps) if maps.contains("libgpunap_preload") => {
            "has gpunap's library, but no counters: the library is off or of another version, or has no shared memory"
        }
        Ok(_) => "is not running under gpunap",
    };
    format!("process {pid} {why}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ledger_is_found_by_its_size_under_either_name() {
        let end = (SharedLedger::SIZE as u64).next_multiple_of(page_size());
        let maps = format!(
            "0-{end:x} rw-s 0 00:01 7 /SYSV00000000 (deleted)\n0-{end:x} rw-s 0 00:00 8 SYSV00000000\n\
             0-30000 rw-s 0 00:01 9 /SYSV00000000\n0-{end:x} rw-s 0 00:01 10 /data/SYSV\n"
        );
        assert_eq!(likely_ledgers(&maps), [7, 8]);
    }
}
