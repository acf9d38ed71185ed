//! `gpunap status`: the report of a job that is still running.

mod jobs;

use std::io::{self, Write};

use anyhow::{Context, Result, bail};

use self::jobs::{Job, Processes, why_none};
use crate::report::printable;

#[derive(clap::Args)]
pub struct Args {
    /// Any process of the job [default: all of your jobs]
    #[arg(value_parser = clap::value_parser!(i32).range(1..))]
    pid: Option<i32>,
    /// Print one line of JSON for each job
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let jobs =
        Processes::read().and_then(|it| it.jobs(args.pid)).context("cannot read the processes")?;
    let mut out = io::stdout().lock();
    match args.pid {
        Some(pid) if jobs.is_empty() => bail!(why_none(pid)),
        None if jobs.is_empty() => {
            writeln!(io::stderr(), "No job of yours is running under gpunap.")?
        }
        _ => {}
    }
    for (index, Job { pid, command, report }) in jobs.into_iter().enumerate() {
        if args.json {
            let mut json = report.to_json();
            (json["pid"], json["command"]) = (pid.into(), command.into());
            writeln!(out, "{json}")?;
        } else {
            let gap = if index > 0 { "\n" } else { "" };
            write!(out, "{gap}Job {pid}, so far: {:.200}\n{report}", printable(&command))?;
        }
    }
    Ok(())
}
