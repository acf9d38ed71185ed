//! A job's processes and their CPU time, while workers come and go.

use std::collections::BTreeMap;
use std::fs;

use gpunap_report::cpu_of_process;
use procfs::process::{Process, Stat};
use procfs::ticks_per_second;

pub struct Members {
    /// Whether each process on the machine is the job's, so that only new ones have to be read.
    known: BTreeMap<i32, bool>,
    pub are_running: bool,
    /// The members' seconds of CPU at the last reading, and all that this has risen by.
    sum: f64,
    risen: f64,
}

impl Members {
    pub fn new(pids: impl Iterator<Item = i32>) -> Self {
        Self {
            known: pids.map(|pid| (pid, true)).collect(),
            are_running: true,
            sum: 0.0,
            risen: 0.0,
        }
    }

    pub fn pids(&self) -> impl Iterator<Item = i32> {
        self.known.iter().filter(|it| *it.1).map(|it| *it.0)
    }

    /// The job's seconds of CPU so far. Those of a worker that has gone are in its parent's account. If that is no
    /// member, the job's time since the last reading is lost.
    pub fn cpu(&mut self) -> f64 {
        self.follow();
        let members = Vec::from_iter(self.pids().filter_map(stat));
        self.are_running = members.iter().any(|it| it.state != 'Z' || it.num_threads > 1);
        let cpu = |it: &Stat| {
            let children = (it.cutime + it.cstime) as f64 / ticks_per_second() as f64;
            cpu_of_process(it.pid).unwrap_or_default().as_secs_f64() + children
        };
        let before = std::mem::replace(&mut self.sum, members.iter().map(cpu).sum());
        self.risen += (self.sum - before).max(0.0);
        self.risen
    }

    fn follow(&mut self) {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|it| it.file_name().to_str()?.parse().ok());
        let (before, mut new) = (std::mem::take(&mut self.known), Vec::new());
        for pid in pids {
            match before.get(&pid) {
                Some(&is_member) => _ = self.known.insert(pid, is_member),
                None => new.extend(stat(pid)),
            }
        }
        new.sort_by_key(|it| (it.starttime, it.pid));
        for it in new {
            let is_child = self.known.get(&it.ppid) == Some(&true);
            self.known.insert(it.pid, is_child && it.pid as u32 != std::process::id());
        }
    }
}

fn stat(pid: i32) -> Option<Stat> {
    Process::new(pid).ok()?.stat().ok()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn the_cpu_of_a_worker_that_came_and_went_between_two_readings_is_counted() {
        // The worker runs until the system has charged it a second.
        let script = "read _; (ulimit -t 1; while :; do :; done); echo; read _";
        let mut shell = Command::new("sh");
        shell
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut shell = shell.spawn().unwrap();
        let mut members = Members::new([shell.id() as i32].into_iter());
        let before = members.cpu();
        shell.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
        BufReader::new(shell.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let counted = members.cpu() - before;
        assert!(members.are_running && (0.5..1.5).contains(&counted), "{counted}");
        shell.wait().unwrap();
        members.cpu();
        assert!(!members.are_running);
    }
}
