//! `gpunap compare`: what each mode does to a command that is run again and again, or to a job that is running.

mod advice;
mod live;
mod output;
mod runs;

use std::process::ExitCode;

use anyhow::Result;

use crate::run::Launch;

#[derive(clap::Args)]
#[command(
    after_help = "The command gets no input. Its output is shown only if it fails.",
    mut_arg("command", |it| it.required(false).required_unless_present("pid"))
)]
pub struct Args {
    /// Switch the running job of this process between spin and nap, in place of running a command
    #[arg(long, conflicts_with_all = ["Launch", "runs", "warmup"], value_parser = clap::value_parser!(i32).range(1..))]
    pid: Option<i32>,
    /// For how long to do that
    #[arg(long, value_name = "N", default_value_t = 20.0, conflicts_with = "command", value_parser = seconds)]
    seconds: f64,
    /// The number of runs under each mode
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    runs: u32,
    /// Runs beforehand that are not counted, for a command that fills a cache
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=10_000))]
    warmup: u32,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    launch: Launch,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| (1.0..=3600.0).contains(it)).ok_or("expected 1 to 3600")
}

pub fn run(args: &Args) -> Result<ExitCode> {
    match args.pid {
        Some(pid) => live::run(pid, args.seconds, args.json).map(|()| ExitCode::SUCCESS),
        None => runs::run(args),
    }
}
