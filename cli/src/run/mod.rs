//! `gpunap run`: its flags, and the environment that they make for the command.

#[allow(unsafe_code)]
mod child;
#[allow(unsafe_code)]
mod library;
mod recording;
#[allow(unsafe_code)]
mod witness;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{self, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use gpunap_protocol::{Ledger, Mode, Settings, variable};
use humantime::{format_duration, parse_duration};

use self::recording::Recording;

#[derive(clap::Args)]
#[command(after_help = "Each option is also a variable: GPUNAP_MODE, GPUNAP_DAMP_POLLING=1, \
    GPUNAP_TARGET_LATENCY, GPUNAP_MAX_LATENCY, GPUNAP_REPORT=1, GPUNAP_RECORD. With GPUNAP_OFF=1, the command runs as it would without gpunap.")]
pub struct Args {
    /// nap: predict and sleep; block: the driver's blocking waits; spin: only measure [default: nap]
    #[arg(long, value_name = "nap|block|spin")]
    mode: Option<Mode>,
    /// Put the program's own tight loops of event or stream queries to sleep, for at most 1ms a query
    #[arg(long)]
    damp_polling: bool,
    /// The mean latency to hold, such as 20us
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    target_latency: Option<Duration>,
    /// The longest sleep [default: 100ms]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    max_latency: Option<Duration>,
    /// At the end, print the waits by kind, the time slept and the CPU saved, to standard error
    #[arg(long)]
    report: bool,
    /// Write every wait to a trace for `gpunap bench`
    #[arg(long, value_name = "FILE.csv")]
    record: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Unless there is a report to print, this process becomes the command.
pub fn run(args: &Args) -> Result<ExitCode> {
    let mut settings = Settings::from_env().map_err(|problem| anyhow!(problem))?;
    settings.target_latency = args.target_latency.or(settings.target_latency);
    settings.max_latency = args.max_latency.or(settings.max_latency);
    settings.check()?;

    let (program, arguments) = args.command.split_first().context("no command was given")?;
    let mut command = Command::new(program);
    child::keep_signals(command.args(arguments));
    if settings.off {
        return Ok(cannot_run(program, &command.exec()));
    }
    // Ours goes first: another library's `dlsym` may go straight to the C library's, past ours.
    put_first(&mut command, "LD_PRELOAD", library::path()?.into());
    // The library asks for the same, but a program's own `__asan_default_options` hides that.
    put_first(&mut command, "ASAN_OPTIONS", "verify_asan_link_order=0".into());
    for (name, time) in
        [(variable::TARGET_LATENCY, args.target_latency), (variable::MAX_LATENCY, args.max_latency)]
    {
        command.envs(time.map(|time| (name, format_duration(time).to_string())));
    }
    command.envs(args.mode.map(|mode| (variable::MODE, mode.name())));
    command.envs(args.damp_polling.then_some((variable::DAMP_POLLING, "1")));
    let mut recording = None;
    if let Some(path) = args.record.as_ref().or(settings.record.as_ref()) {
        // The variable adds to a trace, as it does without this command. The flag starts a new one.
        let begun =
            if args.record.is_some() { Recording::anew(path) } else { Recording::add(path) };
        recording = Some(begun.with_context(|| format!("cannot record to {}", path.display()))?);
        command.env(variable::RECORD, path::absolute(path)?);
    }
    if !(args.report || settings.report) {
        return Ok(cannot_run(program, &command.exec()));
    }

    let file = tempfile::NamedTempFile::with_prefix("gpunap-").context("no file for the report")?;
    let ledger = Ledger::in_file(file.path())?;
    let started = || recording.into_iter().for_each(Recording::keep);
    let status = match child::supervise(command.env(variable::LEDGER, file.path()), started) {
        Ok(status) => status,
        Err(error) => return Ok(cannot_run(program, &error)),
    };
    let _ = io::stderr().write_all(ledger.to_string().as_bytes());
    drop(file);
    Ok(child::end_like(status))
}

pub fn print_library() -> Result<()> {
    Ok(io::stdout().write_all(&[library::path()?.as_os_str().as_bytes(), b"\n"].concat())?)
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
fn cannot_run(program: &OsString, error: &io::Error) -> ExitCode {
    let _ = writeln!(io::stderr(), "error: cannot run {}: {error}", program.display());
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}
