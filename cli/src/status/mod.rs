//! `gpunap status`: the report of a job that is still running.

mod prometheus;

use std::io::{self, Write};

use anyhow::Result;
use gpunap_report::printable;

use crate::jobs::Processes;

#[derive(clap::Args)]
pub struct Args {
    /// Any process of the job [default: all of your jobs or, for root, all on this machine]
    #[arg(value_parser = clap::value_parser!(i32).range(1..))]
    pid: Option<i32>,
    /// Print one line of JSON for each job
    #[arg(long)]
    json: bool,
    /// Print metrics in Prometheus's text format
    #[arg(long, conflicts_with = "json")]
    prometheus: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let processes = Processes::read()?;
    let jobs = args.pid.map_or_else(|| Ok(processes.jobs()), |pid| processes.jobs_of(pid))?;
    let reports = Vec::from_iter(jobs.iter().map(|job| (job, processes.report(job))));
    let mut out = io::stdout().lock();
    if args.prometheus {
        return Ok(out.write_all(prometheus::text(&reports).as_bytes())?);
    } else if jobs.is_empty() {
        writeln!(io::stderr(), "No job of yours is running under gpunap.")?;
    }
    for (index, (job, report)) in reports.into_iter().enumerate() {
        let (pid, command) = (job.pid, job.ledger().command());
        if args.json {
            let mut json = report.to_json();
            (json["pid"], json["command"]) = (pid.into(), command.into());
            writeln!(out, "{json}")?;
        } else {
            let gap = if index > 0 { "\n" } else { "" };
            write!(out, "{gap}Job {pid}, so far: {}\n{report}", printable(&command))?;
        }
    }
    Ok(())
}
