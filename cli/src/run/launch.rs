//! A command with the library preloaded, and the flags that tune it.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use gpunap_protocol::{Settings, variable};
use humantime::{format_duration, parse_duration};

use super::{child, library};

#[derive(clap::Args)]
pub struct Launch {
    /// Put the program's own tight loops of queries or of sched_yield to sleep, for at most 1ms a turn
    #[arg(long)]
    damp_polling: bool,
    /// The mean latency to hold, such as 20us
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    target_latency: Option<Duration>,
    /// Hold that target for this share of the waits, from 50 to 99.9, and not for their mean
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true)]
    target_percentile: Option<f64>,
    /// The longest sleep [default: 100ms]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    max_latency: Option<Duration>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Launch {
    /// Those of the environment, once they have been checked together with the flags.
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::from_env().map_err(|problem| anyhow!(problem))?;
        settings.target_latency = self.target_latency.or(settings.target_latency);
        settings.target_percentile = self.target_percentile.or(settings.target_percentile);
        settings.max_latency = self.max_latency.or(settings.max_latency);
        settings.check()?;
        Ok(settings)
    }

    pub fn plain(&self) -> Result<Command> {
        let (program, arguments) = self.command.split_first().context("no command was given")?;
        let mut command = Command::new(program);
        child::keep_signals(command.args(arguments));
        Ok(command)
    }

    pub fn preloaded(&self) -> Result<Command> {
        let mut command = self.plain()?;
        // Ours goes first: another library's `dlsym` may go straight to the C library's, past ours.
        put_first(&mut command, "LD_PRELOAD", library::entry()?.into());
        // The library asks for the same, but a program's own `__asan_default_options` hides that.
        put_first(&mut command, "ASAN_OPTIONS", "verify_asan_link_order=0".into());
        for (name, time) in [
            (variable::TARGET_LATENCY, self.target_latency),
            (variable::MAX_LATENCY, self.max_latency),
        ] {
            command.envs(time.map(|time| (name, format_duration(time).to_string())));
        }
        command
            .envs(self.target_percentile.map(|it| (variable::TARGET_PERCENTILE, it.to_string())));
        command.envs(self.damp_polling.then_some((variable::DAMP_POLLING, "1")));
        Ok(command)
    }
}

/// Puts an item at the front of a variable that holds a list.
fn put_first(command: &mut Command, variable: &str, mut list: OsString) {
    if let Some(rest) = env::var_os(variable).filter(|rest| !rest.is_empty()) {
        list.push(":");
        list.push(rest);
    }
    command.env(variable, list);
}

/// Says so, and gives a shell's status for it.
pub fn cannot_run(command: &Command, error: &io::Error) -> ExitCode {
    let _ =
        writeln!(io::stderr(), "error: cannot run {}: {error}", command.get_program().display());
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}
