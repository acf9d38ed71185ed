//! The CSV of `nsys stats`: its report `cuda_api_trace`, and `cuda_gpu_trace` if that is in the same output.

use std::cell::Cell;
use std::io::Read;

use csv::StringRecord;

use super::event::{Event, cuda_function};
use super::timeline::{Timeline, interval};
use crate::error::Problem;
use crate::number::Notation;
use crate::sheet::{SEPARATORS, cell, quoted, reader};
use crate::source::by_event;

/// Units, in microseconds.
const TIMES: &[(&[&str], f64)] = &[
    (&["ns", "nsec"], 1e-3),
    (&["us", "µs", "μs", "usec"], 1.0),
    (&["ms", "msec"], 1e3),
    (&["s", "sec"], 1e6),
];

/// Units, in bytes.
const SIZES: &[(&[&str], f64)] = &[
    (&["", "b"], 1.0),
    (&["kb"], 1e3),
    (&["mb"], 1e6),
    (&["gb"], 1e9),
    (&["kib"], 1024.0),
    (&["mib"], 1_048_576.0),
    (&["gib"], 1_073_741_824.0),
];

/// A column of numbers, and its unit.
type Quantity = (usize, f64);

/// The columns of one of the two reports.
struct Report {
    width: usize,
    start: Quantity,
    duration: Quantity,
    name: usize,
    correlation: usize,
    /// Only the report of calls has these.
    ids: [Option<usize>; 2],
    /// Only the report of GPU activity has these.
    grid: Option<[usize; 3]>,
    bytes: Option<Quantity>,
    memories: [Option<usize>; 2],
}

impl Report {
    fn of(header: &StringRecord) -> Option<Self> {
        let squeeze = |cell: &str| cell.to_lowercase().replace([' ', '_', '(', ')', '"'], "");
        let names: Vec<String> = header.iter().take(100).map(squeeze).collect();
        let column = |name: &str| names.iter().position(|it| it == name);
        let quantity = |name: &str, units: &[(&[&str], f64)]| {
            names.iter().enumerate().find_map(|(index, it)| {
                let unit = it.strip_prefix(name)?;
                Some((index, units.iter().find(|it| it.0.contains(&unit))?.1))
            })
        };
        let grid = || Some([column("grdx")?, column("grdy")?, column("grdz")?]);
        Some(Self {
            width: names.iter().rposition(|name| !name.is_empty())? + 1,
            start: quantity("start", TIMES).or(quantity("starttime", TIMES))?,
            duration: quantity("duration", TIMES)?,
            name: column("name")?,
            correlation: column("corrid")?,
            ids: ["pid", "tid"].map(column),
            grid: grid(),
            bytes: quantity("bytes", SIZES),
            memories: ["srcmemkd", "dstmemkd"].map(column),
        })
    }

    fn add(
        &self,
        row: &StringRecord,
        notation: &Notation,
        timeline: &mut Timeline,
    ) -> Result<(), Problem> {
        if row.len() < self.width {
            return Err(format!(
                "the row is cut off: it has {} of {} cells",
                row.len(),
                self.width
            )
            .into());
        }
        let text = |column: usize| cell(row, Some(column));
        let wrong = |what: &str, column: usize, why: &str| {
            format!("the {what} {} {why}", quoted(text(column)))
        };
        let number = |what: &str, (column, unit): Quantity| {
            notation.parse(text(column)).map(|it| it * unit).map_err(|why| wrong(what, column, why))
        };
        let whole = |what: &str, column: usize| {
            let number = (!text(column).is_empty()).then(|| notation.parse_whole(text(column)));
            number.transpose().map_err(|why| wrong(what, column, why))
        };
        let time = interval(number("start", self.start)?, number("duration", self.duration)?);
        let time = time.map_err(|why| wrong("duration", self.duration.0, why))?;
        let (name, correlation) =
            (text(self.name), whole("CorrID", self.correlation)?.unwrap_or(0) as i64);
        let event = if let Some([x, y, z]) = self.grid {
            match (whole("grid", x)?, whole("grid", y)?, whole("grid", z)?) {
                (Some(x), Some(y), Some(z)) => Event::kernel(name, Some([x, y, z])),
                _ => {
                    let bytes = self.bytes.filter(|bytes| !text(bytes.0).is_empty());
                    let bytes = bytes.map(|bytes| number("size", bytes)).transpose()?;
                    let [from, to] = self.memories.map(|column| cell(row, column));
                    Event::copy(from, to, bytes.map(|bytes| bytes.round() as u64))
                }
            }
        } else {
            timeline.cover(&time);
            timeline.has_cuda |= cuda_function(name).is_some();
            let Some(call) = Event::call(name) else { return Ok(()) };
            let [pid, tid] = self.ids.map(|column| cell(row, column));
            Event { thread: timeline.threads.number(pid, tid)?, ..call }
        };
        Ok(timeline.add(event, time, correlation)?)
    }
}

fn rows(head: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    reader(head.as_bytes(), separator).into_records().map_while(Result::ok)
}

fn is_number(cell: &str) -> bool {
    cell.trim_start().trim_start_matches(['-', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
}

/// The separator of a text that has either report.
pub(super) fn separator(head: &str) -> Option<u8> {
    let is_header = |row: StringRecord| {
        row.len() > 3 && !row.iter().any(is_number) && Report::of(&row).is_some()
    };
    SEPARATORS.into_iter().find(|&separator| rows(head, separator).any(is_header))
}

pub(super) fn read(
    head: &str,
    text: impl Read,
    separator: u8,
    timeline: &mut Timeline,
) -> Result<(), Problem> {
    let mut notation = Notation::new(separator == b',');
    rows(head, separator).for_each(|row| row.iter().for_each(|cell| notation.observe(cell.trim())));
    // The reader has passed a row's `\n` when it gives the row, unless a `\r` came first.
    let overshoot = u64::from(!head.contains('\r'));

    let count = Cell::new(0);
    let (mut reader, mut row) = (reader(by_event(text, &count), separator), StringRecord::new());
    let mut report: Option<Report> = None;
    while reader.read_record(&mut row)? {
        count.set(0);
        if !row.iter().any(is_number) {
            // A header begins a report, be it one of the two or another. A note or a row of units has
            // fewer words.
            if row.iter().filter(|cell| cell.trim().len() > 3).count() > 2 {
                report = Report::of(&row);
            }
            continue;
        }
        // A spreadsheet's total has neither a start nor a name.
        let is_event = |it: &&Report| {
            is_number(cell(&row, Some(it.start.0))) || !cell(&row, Some(it.name)).is_empty()
        };
        if let Some(report) = report.as_ref().filter(is_event) {
            let (at, before) = (reader.position(), row.position().map_or(0, csv::Position::line));
            let line = (at.line() - overshoot).max(before).max(at.record()) as usize;
            report
                .add(&row, &notation, timeline)
                .map_err(|it| Problem { line: Some(line), ..it })?;
        }
    }
    Ok(())
}
