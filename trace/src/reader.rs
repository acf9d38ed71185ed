//! Reading the rows of a trace file.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use csv::StringRecord;

use crate::error::{Problem, TraceError};
use crate::number::Notation;
use crate::row::Row;
use crate::sheet::{Sheet, cell, quoted};
use crate::source::Source;

const MAX_MICROS: f64 = 3600e6;

/// This many keys are numbered in order, in a table of 36 MB. No strategy remembers nearly as many.
const NUMBERED_KEYS: u32 = 1_000_000;

pub(crate) fn read(path: &Path) -> Result<Vec<Row>, TraceError> {
    let rows = || {
        let trace = Trace::survey(Sheet::open(Source::open(path)?)?, None)?;
        let mut rows = room_for(trace.rows)?;
        trace.each_wait(|_, row, _| {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    };
    rows().map_err(|problem| TraceError { path: path.to_owned(), problem })
}

/// An empty list that need not grow, since growing would take up to twice the memory.
pub(crate) fn room_for(rows: usize) -> Result<Vec<Row>, Problem> {
    let mut list = Vec::new();
    list.try_reserve_exact(rows)
        .map_err(|_| format!("there is not enough memory for its {rows} rows; use a part of it"))?;
    Ok(list)
}

/// A duration, or the end of a sentence that says what is wrong with it.
pub(crate) fn checked_micros(micros: f64) -> Result<f64, &'static str> {
    match micros {
        _ if micros < 0.0 => Err("is negative"),
        _ if micros > MAX_MICROS => Err("is longer than an hour"),
        _ => Ok(micros),
    }
}

/// A sheet that has been read once, to count its rows and to see how it writes numbers.
pub(crate) struct Trace {
    sheet: Sheet,
    size: Option<usize>,
    /// Of the durations, the sizes and the caller's own column.
    notations: [Notation; 3],
    pub rows: usize,
    /// Whether a last row is left out because it was cut off.
    pub is_cut: bool,
}

impl Trace {
    /// `own` is a further column of numbers, which the caller parses.
    pub fn survey(mut sheet: Sheet, own: Option<usize>) -> Result<Self, Problem> {
        let size = sheet.column("work_size")?;
        let columns = [Some(sheet.duration), size, own];
        let (mut notations, mut rows) = (columns.map(|_| sheet.notation()), 0);
        let is_cut = sheet.each_row(|record| {
            rows += 1;
            for (notation, column) in notations.iter_mut().zip(columns) {
                notation.observe(cell(record, column));
            }
            Ok(())
        })?;
        match rows {
            0 if is_cut => Err("the only row below the header is cut off".into()),
            0 => Err("there are no rows below the header".into()),
            _ => Ok(Self { sheet, size, notations, rows, is_cut }),
        }
    }

    /// Visits each row but a closing total, with its cells and the notation of the caller's own column.
    pub fn each_wait(
        self,
        mut visit: impl FnMut(&StringRecord, Row, &Notation) -> Result<(), String>,
    ) -> Result<(), Problem> {
        let Self { mut sheet, size, notations: [notation, size_notation, own], rows, .. } = self;
        let (size_notation, columns) =
            (size_notation.or(&notation), [Some(sheet.duration), size, sheet.key]);
        let (mut keys, mut seen, mut sum) = (HashMap::new(), 0, 0.0);
        sheet.each_row(|record| {
            let [duration, size, key] = columns.map(|column| cell(record, column));
            let micros = notation.parse(duration).and_then(checked_micros);
            let micros = micros.map_err(|why| format!("duration_us {} {why}", quoted(duration)))?;
            let work_size = (!size.is_empty()).then(|| size_notation.parse_whole(size)).transpose();
            let work_size = work_size.map_err(|why| format!("work_size {} {why}", quoted(size)))?;
            let key = key.to_lowercase();
            seen += 1;
            if seen == rows && rows > 2 && is_total(&key, micros, sum) {
                return Ok(());
            }
            sum += micros;
            visit(record, Row { key: number(&mut keys, &key), micros, work_size }, &own)
        })?;
        Ok(())
    }
}

/// A key's number. Keys are filed by hash, which takes far less memory than their names would.
fn number(keys: &mut HashMap<u64, u32>, key: &str) -> u32 {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(key);
    match keys.len() as u32 {
        next @ ..NUMBERED_KEYS => *keys.entry(hash).or_insert(next),
        _ => keys.get(&hash).copied().unwrap_or(hash as u32 | 1 << 31),
    }
}

/// Whether a row is a spreadsheet's total: labelled as one, and the sum of those above.
fn is_total(key: &str, micros: f64, above: f64) -> bool {
    let mut words = key.split([' ', ':']);
    words.any(|word| matches!(word, "total" | "totals" | "sum" | "summe"))
        && (above - micros).abs() <= 1e-3 * micros
}
