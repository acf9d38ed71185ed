//! `gpunap compare --pid`: the true change in a running job's speed and CPU.

mod finding;
mod members;
#[cfg(test)]
mod tests;
mod turns;

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gpunap_report::{Launches, Lease, Mark, Mode, Trial, printable};
use indicatif::{ProgressBar, ProgressStyle};
use procfs::process::Process;

use self::finding::Finding;
use self::members::Members;
use self::turns::{Subject, play};
use crate::jobs::{Job, Processes};

/// How often to look whether the job is still there, where no mark comes.
const RECOUNT: Duration = Duration::from_secs(1);

struct Running<'a> {
    /// The jobs that are switched, and the one that is measured.
    leases: Vec<Lease<'a>>,
    job: &'a Job,
    is_taken: bool,
    began: Instant,
    bar: ProgressBar,
    members: Members,
    counted: Instant,
}

impl Running<'_> {
    fn trial(&self) -> &Trial {
        &self.job.ledger().trial
    }

    /// Returns whether no lease had lapsed.
    fn renew(&mut self, mode: Mode) -> bool {
        let renewed = Vec::from_iter(self.leases.iter_mut().map(|lease| lease.renew(mode)));
        self.is_taken |= renewed.contains(&None);
        renewed.iter().all(|&it| it == Some(true))
    }
}

impl Subject for Running<'_> {
    fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    fn hold(&mut self, mode: Mode, time: f64) -> bool {
        let (end, mut is_whole) = (self.now() + time, self.renew(mode));
        if self.counted.elapsed() > RECOUNT {
            self.cpu();
        }
        while let Ok(left) = Duration::try_from_secs_f64(end - self.now())
            && !self.is_taken
        {
            std::thread::sleep(left.min(Lease::TIME / 4));
            is_whole &= self.renew(mode);
            self.bar.set_position(self.began.elapsed().as_millis() as u64);
        }
        is_whole
    }

    fn take_launches(&self) -> Vec<Launches> {
        self.trial().take_launches()
    }

    fn ask(&self, kernel: Option<usize>) {
        self.trial().ask(kernel);
    }

    fn mark(&self) -> Option<Mark> {
        self.trial().mark()
    }

    fn cpu(&mut self) -> f64 {
        self.counted = Instant::now();
        self.members.cpu()
    }

    fn held_back(&self) -> f64 {
        let threads = self.members.pids().flat_map(|pid| Process::new(pid)?.tasks()).flatten();
        let queued =
            threads.flat_map(|thread| thread?.schedstat()).map(|it| it.run_delay as f64 / 1e9);
        let throttled = self.job.throttled().unwrap_or_default();
        queued.sum::<f64>() + throttled.as_secs_f64()
    }

    fn gpu_times(&self) -> Vec<f64> {
        self.job.ledger().read().iter().map(|process| process.gpu_time).collect()
    }

    fn is_over(&self) -> bool {
        !self.members.are_running || self.is_taken
    }
}

pub fn run(pid: i32, seconds: f64, is_json: bool) -> Result<()> {
    let processes = Processes::read()?;
    let jobs = processes.jobs_of(pid)?;
    jobs.iter().try_for_each(Job::check_switchable)?;
    let leases =
        jobs.iter().flat_map(|job| &job.ledgers).map(|it| Lease::of(&it.switches)).collect();
    let job = jobs.iter().max_by_key(|job| processes.report(job).waits()).context("no job")?;
    let style = ProgressStyle::with_template("{bar:30} {eta} left")?;
    let bar = ProgressBar::new((1e3 * seconds) as u64).with_style(style);
    let (began, members) = (Instant::now(), Members::new(processes.of(job).map(|it| it.pid)));
    let mut running = Running { leases, job, is_taken: false, began, bar, members, counted: began };
    running.cpu();
    let turns = play(&mut running, seconds, || RandomState::new().hash_one(0) & 1 == 0);
    running.leases.clear();
    running.bar.finish_and_clear();

    ensure!(!running.is_taken, "job {} is being compared already", job.pid);
    ensure!(turns.rounds.len() > 1 || !running.is_over(), "job {} ended too soon", job.pid);
    ensure!(
        turns.rounds.len() > 1 || turns.launches_a_step.is_some(),
        "job {} launched too little in {seconds} s to be measured. It may be idle or stopped. \
         Launches are not seen if gpunap.enable() came after CUDA was loaded",
        job.pid
    );
    ensure!(
        turns.rounds.len() > 1,
        "job {} needs more than {seconds} s for two rounds of turns. Use more --seconds",
        job.pid
    );
    let (finding, command) = (Finding(turns), job.ledger().command());
    let text = if is_json {
        let mut json = finding.json();
        (json["pid"], json["command"]) = (job.pid.into(), command.into());
        format!("{json:#}")
    } else {
        let others = match jobs.len() {
            1 => String::new(),
            all => format!(", the busiest of {all} jobs that were switched"),
        };
        format!("Job {}: {}{others}\n{}", job.pid, printable(&command), finding.text())
    };
    Ok(writeln!(io::stdout(), "{text}")?)
}
