//! A command with the library preloaded, and the flags that tune it.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use gpunap_protocol::{Settings, variable};
use gpunap_report::{Inbox, Mode, SharedLedger, command_name, printable, tell_uncounted};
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
    /// The variables together with the flags. The outer error is a wrong flag, and the inner one a bad variable.
    pub fn settings(&self) -> Result<Result<Settings, String>> {
        let with_flags = |settings: Settings| Settings {
            target_latency: self.target_latency.or(settings.target_latency),
            target_percentile: self.target_percentile.or(settings.target_percentile),
            max_latency: self.max_latency.or(settings.max_latency),
            ..settings
        };
        // A percentile needs a target, which may be a variable's.
        let is_set = env::var_os(variable::TARGET_LATENCY).is_some_and(|it| !it.is_empty());
        let target_latency = is_set.then_some(Duration::from_secs(1));
        with_flags(Settings { target_latency, ..Settings::default() }).check()?;
        let checked = |it: Settings| match it.check() {
            Err(error) if !it.off => Err(error.to_string()),
            _ => Ok(it),
        };
        Ok(Settings::from_env().map(with_flags).and_then(checked))
    }

    /// A ledger that this process will report on, the place for notes from what cannot count there, and their address.
    pub fn begin_job(
        &self,
        settings: &Settings,
        mode: Mode,
    ) -> io::Result<(SharedLedger, Option<Inbox>, String)> {
        let name = command_name(self.command.iter().map(|word| word.as_bytes()));
        let ledger = SharedLedger::create(&name, mode)?;
        if let Some(outer) = &settings.ledger {
            tell_uncounted(outer, &name, "is under a gpunap command with a report of its own");
        }
        let inbox = Inbox::open(&ledger).ok();
        let address = inbox.as_ref().map_or(ledger.address(), Inbox::address);
        Ok((ledger, inbox, address))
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
    let program = printable(&command.get_program().to_string_lossy());
    let _ = writeln!(io::stderr(), "error: cannot run {program}: {error}");
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}
