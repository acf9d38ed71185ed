//! `gpunap run`: its flags, and the report of the command that it runs.

#[allow(unsafe_code)]
mod child;
mod launch;
#[allow(unsafe_code)]
mod library;
#[allow(unsafe_code)]
mod platforms;
mod recording;
#[allow(unsafe_code)]
mod witness;

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;

use anyhow::Result;
use gpunap_protocol::{Mode, complain, report_path, say, variable, without_signals, write_report};
use gpunap_report::{Inbox, Report, SharedLedger, children_cpu};

pub use self::launch::{Launch, cannot_run};
use self::recording::Recording;

#[derive(clap::Args)]
#[command(
    after_help = "Each option is also a variable: GPUNAP_MODE, GPUNAP_REPORT=1, GPUNAP_REPORT_JSON, \
    GPUNAP_RECORD, GPUNAP_DAMP_POLLING=1, GPUNAP_TARGET_LATENCY, GPUNAP_TARGET_PERCENTILE, GPUNAP_MAX_LATENCY. \
    With GPUNAP_OFF=1, the command runs as it would without gpunap."
)]
pub struct Args {
    /// nap: predict and sleep; block: the driver's blocking waits; spin: only measure [default: nap]
    #[arg(long, value_name = "nap|block|spin")]
    mode: Option<Mode>,
    /// At the end, print the CPU saved, the time added and where the rest went, to standard error
    #[arg(long)]
    report: bool,
    /// Write that report to a file, as JSON; %p stands for the program's process ID
    #[arg(long, value_name = "FILE")]
    report_json: Option<PathBuf>,
    /// Write every wait to a trace for `gpunap bench`
    #[arg(long, value_name = "FILE.csv")]
    record: Option<PathBuf>,
    #[command(flatten)]
    launch: Launch,
}

/// Unless there is a report to give, this process becomes the command. Only a wrong flag keeps that from starting.
pub fn run(args: &Args) -> Result<ExitCode> {
    let as_it_is = |problem: Option<&dyn Display>| {
        problem.inspect(|problem| complain(&format!("{problem}; running the command as it is")));
        args.launch.plain().map(turn_into)
    };
    let settings = match args.launch.settings()? {
        Ok(settings) if settings.off => return as_it_is(None),
        Ok(settings) => settings,
        Err(problem) => return as_it_is(Some(&problem)),
    };
    let mut command = match args.launch.preloaded() {
        Ok(command) => command,
        Err(error) => return as_it_is(Some(&error)),
    };
    command.envs(args.mode.map(|mode| (variable::MODE, mode.name())));
    let (prints, json) = (
        args.report || settings.report,
        args.report_json.as_ref().or(settings.report_json.as_ref()),
    );
    let cannot = |what: &str, path: &Path, error: &io::Error| {
        complain(&format!("cannot {what} to {}: {error}", path.display()));
    };
    let json = json.filter(|path| {
        check_writable(path).inspect_err(|error| cannot("write the report", path, error)).is_ok()
    });
    // No process of the job is to try again what has failed here.
    command
        .env_remove(variable::REPORT)
        .env_remove(variable::REPORT_JSON)
        .env_remove(variable::RECORD);
    let mut recording = None;
    if let Some(path) = args.record.as_ref().or(settings.record.as_ref()) {
        // The variable adds to a trace, as it does without this command. The flag starts a new one.
        let begin = if args.record.is_some() { Recording::anew } else { Recording::add };
        match without_signals(|| Ok((begin(path)?, path::absolute(path)?))) {
            Ok((begun, path)) => {
                recording = Some(begun);
                command.env(variable::RECORD, path);
            }
            Err(error) => cannot("record", path, &error),
        }
    }
    let tell = |error: &_| complain(&format!("no shared memory for the report: {error}"));
    let begin = || args.launch.begin_job(&settings, args.mode.unwrap_or(settings.mode));
    let job = (prints || json.is_some()).then(|| begin().inspect_err(tell).ok());
    let Some((ledger, inbox, address)) = job.flatten() else {
        command.env(variable::JOB, SharedLedger::first_process(settings.job.as_deref()));
        return Ok(turn_into(command));
    };

    // A process that had this one's id before an `exec` may have had children.
    let (start, cpu_before) = (Instant::now(), children_cpu());
    let started = || recording.into_iter().for_each(Recording::keep);
    let (pid, status) = match child::supervise(command.env(variable::LEDGER, address), started) {
        Ok(ended) => ended,
        Err(error) if child::is_for_want_of_room(&error) => {
            return as_it_is(Some(&format!("cannot stay for the report: {error}")));
        }
        Err(error) => return Ok(cannot_run(&command, &error)),
    };
    let (wall, cpu) = (start.elapsed(), children_cpu() - cpu_before);
    ledger.note_throttling([std::process::id()]);
    let mut report = Report::new(Some(&ledger), wall, cpu, ledger.read());
    report.uncounted = inbox.as_ref().map(Inbox::read).unwrap_or_default();
    if prints {
        say(&report.to_string());
    }
    if let Some(path) = json.map(|path| report_path(path, pid))
        && let Err(error) = write_report(&report, &path)
    {
        cannot("write the report", &path, &error);
    }
    Ok(child::end_like(status))
}

fn turn_into(mut command: Command) -> ExitCode {
    let error = command.exec();
    cannot_run(&command, &error)
}

/// Tells of a mistake in a report's path before a long job and not after it, and changes nothing.
fn check_writable(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(found) if found.is_file() || found.is_dir() => {
            File::options().append(true).open(path).map(drop)
        }
        // Opening a pipe and closing it would end its reader.
        Ok(_) => Ok(()),
        Err(_) => tempfile::tempfile_in(path::absolute(path)?.parent().unwrap_or(path)).map(drop),
    }
}

pub fn print_library() -> Result<()> {
    Ok(io::stdout().write_all(&[library::path()?.as_os_str().as_bytes(), b"\n"].concat())?)
}
