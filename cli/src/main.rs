//! The `gpunap` command.

mod bench;
mod calibrate;
#[allow(unsafe_code)]
mod gpu;
mod plot;
mod report;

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
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Bench(args) => bench::run(&args),
        Command::Calibrate => calibrate::run(),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // The reader has seen enough, as under `| head`.
    if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let _ = writeln!(io::stderr(), "error: {error:#}");
    ExitCode::FAILURE
}
