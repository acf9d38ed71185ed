//! The `gpunap` command.

mod bench;
mod calibrate;
mod plot;
mod report;
#[cfg(has_preload)]
mod run;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

/// Wait for CUDA work with the latency of spinning, for less CPU than blocking.
#[derive(Parser)]
#[command(name = "gpunap", version)]
enum Command {
    /// Compare ways of waiting, on the GPU or in the simulator.
    Bench(Box<bench::Args>),
    /// Measure this machine's GPU and host, and print them as JSON for `bench --host`.
    Calibrate,
    /// Run any CUDA program so that it sleeps while it waits for the GPU.
    #[cfg(has_preload)]
    Run(run::Args),
    /// Print the path of the library that `run` preloads, for LD_PRELOAD.
    #[cfg(has_preload)]
    Library,
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Bench(args) => bench::run(&args),
        Command::Calibrate => calibrate::run(),
        #[cfg(has_preload)]
        Command::Run(args) => match run::run(&args) {
            Ok(code) => return code,
            Err(error) => Err(error),
        },
        #[cfg(has_preload)]
        Command::Library => run::print_library(),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // The reader has seen enough, as under `| head`.
    if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let _ = writeln!(io::stderr(), "error: {error:#}");
    ExitCode::FAILURE
}
