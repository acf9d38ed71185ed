//! A run of the gate, from its flags to its verdict.

use std::io::{ErrorKind, Write};

use clap::ValueEnum;

use super::args::Args;
use super::form::Form;
use super::grid::Grid;
use super::report::{changes, every_cell, report};
use super::rule::Rule;
use super::{saved, suite};
use crate::hosts::parse_host;

const SEEDS: u64 = 5;

/// Where `--quick` cuts a workload.
const QUICK_WAITS: usize = 2500;

fn grid(args: &Args) -> Result<Grid, String> {
    let host = |name: &String| match parse_host(name) {
        Ok(host) => Ok((name.clone(), host)),
        Err(why) => Err(format!("--host {name:?}: {why}")),
    };
    let is_wanted = |form: &Form| args.form.is_empty() || args.form.contains(form);
    let seeds = args.seeds.unwrap_or(if args.quick { 1 } else { SEEDS });
    Ok(Grid {
        hosts: args.host.iter().map(host).collect::<Result<_, _>>()?,
        cases: suite::cases(&args.extra, &args.workload, seeds)?,
        forms: Form::value_variants().iter().copied().filter(is_wanted).collect(),
        seeds,
        most_waits: if args.quick { QUICK_WAITS } else { usize::MAX },
    })
}

/// Runs the gate, writes its report, and returns whether every cell passed.
///
/// # Errors
/// A message, for an unknown host or workload, a file that cannot be read or written, or a failed wait.
pub fn run(args: &Args, out: &mut impl Write) -> Result<bool, String> {
    let earlier = args.against.as_deref().map(saved::load).transpose()?;
    let cells = grid(args)?.cells()?;
    let mut sections = Vec::from_iter(args.all.then(|| every_cell(&cells)));
    sections.push(report(&cells, args.worst));
    let (changes, worse) = earlier.map(|earlier| changes(&cells, &earlier, args.worst)).unzip();
    sections.extend(changes);
    let printed = writeln!(out, "{}", sections.join("\n\n"));
    args.save.iter().try_for_each(|path| saved::save(path, &cells))?;
    match printed {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.to_string()),
        _ => {
            Ok(worse.unwrap_or(0) == 0 && cells.iter().all(|cell| Rule::broken_by(cell).is_empty()))
        }
    }
}
