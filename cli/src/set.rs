//! `gpunap set`: changing a job that is running.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use gpunap_protocol::Settings;
use gpunap_report::{Mode, printable};

use crate::jobs::{Job, Processes};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub struct Args {
    /// Any process of the job
    #[arg(value_parser = clap::value_parser!(i32).range(1..))]
    pid: i32,
    /// nap: predict and sleep; spin: only measure
    #[arg(long, group = "change", value_name = "nap|spin", value_parser = mode)]
    mode: Option<Mode>,
    /// The latency to hold, such as 20us, or `default` for what the job was started with
    #[arg(long, group = "change", value_name = "TIME", value_parser = target)]
    target_latency: Option<Target>,
}

#[derive(Clone, Copy)]
struct Target(Option<Duration>);

fn mode(text: &str) -> Result<Mode, &'static str> {
    match text.parse() {
        Ok(Mode::Block) => Err("only a job that has yet to start can be made to block"),
        parsed => parsed.or(Err("expected nap or spin")),
    }
}

fn target(text: &str) -> Result<Target> {
    let is_default = text.eq_ignore_ascii_case("default");
    let target_latency = (!is_default).then(|| humantime::parse_duration(text)).transpose()?;
    Settings { target_latency, ..Settings::default() }.check()?;
    Ok(Target(target_latency))
}

pub fn run(args: &Args) -> Result<()> {
    let jobs = Processes::read()?.jobs_of(args.pid)?;
    jobs.iter().try_for_each(Job::check_switchable)?;
    for ledger in jobs.iter().flat_map(|job| &job.ledgers) {
        args.mode.inspect(|&mode| ledger.switches.set_mode(mode));
        args.target_latency.inspect(|target| ledger.switches.set_target(target.0));
    }
    for job in &jobs {
        let (command, switches) = (printable(&job.ledger().command()), &job.ledger().switches);
        let target =
            switches.target().map_or(String::new(), |it| format!(", with a target of {it:?}"));
        let mode = job.mode().name();
        writeln!(io::stdout(), "Job {} ({command}) is in the mode {mode}{target}.", job.pid)?;
        for it in job.living().into_iter().map(|it| it.identity).filter(|it| it.mode == Mode::Block)
        {
            let command = printable(&it.command);
            writeln!(io::stdout(), "Its process {} ({command}) stays in the mode block.", it.pid)?;
        }
    }
    Ok(())
}
