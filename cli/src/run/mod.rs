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

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use gpunap_protocol::{Mode, say, variable, without_signals, write_report};
use gpunap_report::{Report, SharedLedger, children_cpu};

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
    /// Write that report to a file, as JSON
    #[arg(long, value_name = "FILE")]
    report_json: Option<PathBuf>,
    /// Write every wait to a trace for `gpunap bench`
    #[arg(long, value_name = "FILE.csv")]
    record: Option<PathBuf>,
    #[command(flatten)]
    launch: Launch,
}

/// Unless there is a report to give, this process becomes the command.
pub fn run(args: &Args) -> Result<ExitCode> {
    let settings = args.launch.settings()?;
    let complain = |error: &_| say(&format!("gpunap: {error}; running the command as it is\n"));
    let preloaded = (!settings.off).then(|| args.launch.preloaded().inspect_err(complain).ok());
    let Some(mut command) = preloaded.flatten() else {
        let mut command = args.launch.plain()?;
        let error = command.exec();
        return Ok(cannot_run(&command, &error));
    };
    command.envs(args.mode.map(|mode| (variable::MODE, mode.name())));
    let (prints, json) = (
        args.report || settings.report,
        args.report_json.as_ref().or(settings.report_json.as_ref()),
    );
    let cannot = |what: &str, path: &Path, error: &io::Error| {
        say(&format!("gpunap: cannot {what} to {}: {error}\n", path.display()));
    };
    let json = json.filter(|path| {
        check_writable(path).inspect_err(|error| cannot("write the report", path, error)).is_ok()
    });
    // No process of the job is to try again what has failed here.
    command.env_remove(variable::REPORT_JSON).env_remove(variable::RECORD);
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
    if !prints && json.is_none() {
        let error = command.exec();
        return Ok(cannot_run(&command, &error));
    }

    let ledger = SharedLedger::create().context("no shared memory for the report")?;
    // A process that had this one's id before an `exec` may have had children.
    let (start, cpu_before) = (Instant::now(), children_cpu());
    let started = || recording.into_iter().for_each(Recording::keep);
    let status = match child::supervise(command.env(variable::LEDGER, ledger.address()), started) {
        Ok(status) => status,
        Err(error) => return Ok(cannot_run(&command, &error)),
    };
    let report = Report::new(start.elapsed(), children_cpu() - cpu_before, ledger.read());
    if prints {
        say(&report.to_string());
    }
    if let Some(path) = json
        && let Err(error) = write_report(&report, path)
    {
        cannot("write the report", path, &error);
    }
    Ok(child::end_like(status))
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
