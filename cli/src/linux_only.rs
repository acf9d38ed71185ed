//! The commands that need the preload library, on a system that it is not built for.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};

/// Each takes any arguments, so that the answer is never a complaint about those.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Needs Linux.
    Run(Args),
    /// Needs Linux.
    Status(Args),
    /// Needs Linux.
    Set(Args),
    /// Needs Linux.
    Compare(Args),
    /// Needs Linux.
    Library(Args),
}

#[derive(clap::Args)]
pub struct Args {
    #[arg(hide = true, allow_hyphen_values = true)]
    ignored: Vec<OsString>,
}

pub fn refuse(command: &Command) -> Result<ExitCode> {
    let name = match command {
        Command::Run(_) => "run",
        Command::Status(_) => "status",
        Command::Set(_) => "set",
        Command::Compare(_) => "compare",
        Command::Library(_) => "library",
    };
    bail!(
        "`gpunap {name}` needs Linux. On this system, use the Rust or C library in your \
         program; `gpunap bench` shows what that would gain"
    )
}
