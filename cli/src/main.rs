//! The `gpunap` command.

mod answer;
mod bench;
mod calibrate;
#[cfg(has_preload)]
mod compare;
#[cfg(has_preload)]
mod jobs;
#[cfg(not(target_os = "linux"))]
mod linux_only;
mod plot;
mod report;
#[cfg(has_preload)]
mod run;
#[cfg(has_preload)]
mod set;
#[cfg(has_preload)]
mod status;
mod verdict;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use gpunap_report::printable;

/// Wait for CUDA work about as promptly as spinning does, without burning a core.
#[derive(Parser)]
#[command(name = "gpunap", version)]
enum Command {
    /// Compare ways of waiting, on the GPU or in the simulator.
    Bench(Box<bench::Args>),
    /// Measure this machine's GPU and host, and print them as JSON for `bench --host`.
    Calibrate,
    /// Run any CUDA or OpenCL program so that it sleeps while it waits for the GPU.
    #[cfg(has_preload)]
    Run(run::Args),
    /// Show what gpunap has saved and cost a job that is still running.
    #[cfg(has_preload)]
    Status(status::Args),
    /// Change the mode or the target of a job that is running.
    #[cfg(has_preload)]
    Set(set::Args),
    /// Measure what each mode does to a command or to a running job, and say which to use.
    #[cfg(has_preload)]
    Compare(compare::Args),
    /// Print the path of the library that `run` preloads, for LD_PRELOAD.
    #[cfg(has_preload)]
    Library,
    #[cfg(not(target_os = "linux"))]
    #[command(flatten)]
    LinuxOnly(linux_only::Command),
}

/// A complaint about an argument quotes it, so it is made again from arguments that are safe to print.
fn parse() -> Command {
    Command::try_parse().unwrap_or_else(|error| {
        let safe = std::env::args_os().map(|word| printable(&word.to_string_lossy()));
        Command::try_parse_from(safe).err().unwrap_or(error).exit()
    })
}

fn main() -> ExitCode {
    let succeeded = |()| ExitCode::SUCCESS;
    let result = match parse() {
        Command::Bench(args) => bench::run(&args).map(succeeded),
        Command::Calibrate => calibrate::run().map(succeeded),
        #[cfg(has_preload)]
        Command::Run(args) => run::run(&args),
        #[cfg(has_preload)]
        Command::Status(args) => status::run(&args).map(succeeded),
        #[cfg(has_preload)]
        Command::Set(args) => set::run(&args).map(succeeded),
        #[cfg(has_preload)]
        Command::Compare(args) => compare::run(&args),
        #[cfg(has_preload)]
        Command::Library => run::print_library().map(succeeded),
        #[cfg(not(target_os = "linux"))]
        Command::LinuxOnly(command) => linux_only::refuse(&command),
    };
    let error = match result {
        Ok(code) => return code,
        Err(error) => error,
    };
    // The reader has seen enough, as under `| head`.
    if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let _ = writeln!(io::stderr(), "error: {}", printable(&format!("{error:#}")));
    ExitCode::FAILURE
}
