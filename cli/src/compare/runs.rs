//! A command's wall time and CPU under each mode.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use gpunap_protocol::{Mode, variable};
use gpunap_report::{Kind, Process, SharedLedger, children_cpu};
use indicatif::{ProgressBar, ProgressStyle};

use super::advice::{Row, recommend};
use super::{Args, output};
use crate::run::cannot_run;

const MODES: [Mode; 3] = [Mode::Spin, Mode::Block, Mode::Nap];

/// Variables that would switch the modes off, or add work of their own.
const IGNORED: [&str; 4] =
    [variable::OFF, variable::REPORT, variable::REPORT_JSON, variable::RECORD];

pub fn run(args: &Args) -> Result<ExitCode> {
    let settings = args.launch.settings()?.map_err(anyhow::Error::msg)?;
    let (ledger, _inbox, address) = args
        .launch
        .begin_job(&settings, Mode::Nap)
        .context("no shared memory to count waits in")?;
    let mut command = args.launch.preloaded()?;
    IGNORED.iter().for_each(|name| _ = command.env_remove(name));
    command.env(variable::LEDGER, address).stdin(Stdio::null());

    // Each round starts with another mode, so that none always follows the same one.
    let rounds = (0..args.runs as usize)
        .flat_map(|round| [0, 1, 2].map(|turn| Some((round + turn) % MODES.len())));
    let turns = Vec::from_iter((0..args.warmup).map(|_| None).chain(rounds));
    let bar = ProgressBar::new(turns.len() as u64)
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {msg:7} {eta} left")?);
    let mut rows = MODES.map(|mode| Row { mode, wall: Vec::new(), cpu: Vec::new() });
    for turn in turns {
        let mode = MODES[turn.unwrap_or(0)];
        if mode == Mode::Block && is_only_opencl(&ledger) {
            bar.inc(1);
            continue;
        }
        bar.set_message(turn.map_or("warm-up", |_| mode.name()));
        let outputs = [tempfile::tempfile()?, tempfile::tempfile()?];
        command
            .env(variable::MODE, mode.name())
            .stdout(outputs[0].try_clone()?)
            .stderr(outputs[1].try_clone()?);
        let (start, cpu) = (Instant::now(), children_cpu());
        let status = command.status();
        if !status.as_ref().is_ok_and(ExitStatus::success) {
            bar.finish_and_clear();
            return Ok(failed(&command, mode, status, outputs));
        }
        if let Some(row) = turn.map(|place| &mut rows[place]) {
            row.wall.push(start.elapsed().as_secs_f64());
            row.cpu.push((children_cpu() - cpu).as_secs_f64());
        }
        bar.inc(1);
    }
    bar.finish_and_clear();

    let rows = Vec::from_iter(rows.into_iter().filter(|row| row.wall.len() == args.runs as usize));
    let (mode, advice) = recommend(&rows, !ledger.read().is_empty());
    let text = if args.json {
        format!("{:#}", output::json(&rows, mode, &advice))
    } else {
        output::table(&rows, &advice)
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}

/// Whether the runs so far have waited in OpenCL alone, to which the mode `block` does not apply.
fn is_only_opencl(ledger: &SharedLedger) -> bool {
    let kinds = Vec::from_iter(ledger.read().iter().flat_map(Process::kinds_waited_in));
    !kinds.is_empty() && kinds.iter().all(|&kind| kind == Kind::OpenCl)
}

/// Shows what the command wrote, and gives a shell's status for its end.
fn failed(
    command: &Command,
    mode: Mode,
    status: io::Result<ExitStatus>,
    [mut out, mut err]: [File; 2],
) -> ExitCode {
    let status = match status {
        Ok(status) => status,
        Err(error) => return cannot_run(command, &error),
    };
    let _ = out
        .rewind()
        .and_then(|()| io::copy(&mut out, &mut io::stdout()))
        .and_then(|_| io::stdout().flush());
    let _ = err.rewind().and_then(|()| io::copy(&mut err, &mut io::stderr()));
    let _ =
        writeln!(io::stderr(), "error: the command failed in the mode {} ({status})", mode.name());
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
