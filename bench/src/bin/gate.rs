//! The gate. It exits with 1 if a cell fails, and with 2 if it could not be run.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use gpunap_bench::gate::{Args, run};

fn main() -> ExitCode {
    match run(&Args::parse(), &mut io::stdout()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(message) => {
            let _ = writeln!(io::stderr(), "error: {message}");
            ExitCode::from(2)
        }
    }
}
