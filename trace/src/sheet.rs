//! The rows and columns of a CSV text, however a spreadsheet saved it.

use std::cell::Cell;
use std::io::Read;

use csv::{ReaderBuilder, StringRecord};

use crate::error::Problem;
use crate::number::Notation;
use crate::recorder;
use crate::source::{MAX_EVENT, Source, by_event};
use crate::text::Text;

/// How many rows of titles and notes may stand above the header.
const MAX_PREAMBLE: usize = 100;

/// The comma comes last. A file with one column is then read with semicolons, which keeps a decimal
/// comma inside its cell.
pub(crate) const SEPARATORS: [u8; 4] = [b';', b'\t', b'|', b','];

/// A cell as a message shows it: escaped, and not too long.
pub(crate) fn quoted(cell: &str) -> String {
    format!("{:?}", format!("{cell:.60}"))
}

/// A text, and where its header and columns are.
pub(crate) struct Sheet {
    text: Text,
    header: Header,
    pub duration: usize,
    pub key: Option<usize>,
}

/// The row that names the columns.
pub(crate) struct Header {
    separator: u8,
    row: usize,
    cells: StringRecord,
}

/// A cell of a column that may be absent.
pub(crate) fn cell(record: &StringRecord, column: Option<usize>) -> &str {
    column.and_then(|at| record.get(at)).unwrap_or("").trim()
}

pub(crate) fn reader<R: Read>(text: R, separator: u8) -> csv::Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

/// The columns with this name, ignoring letter case, spaces, brackets and underscores.
fn columns_named(header: &StringRecord, name: &str) -> Vec<usize> {
    let is_named = |cell: &str| {
        let letters = cell.chars().filter(|&c| !c.is_whitespace() && !"_-()[]\"#".contains(c));
        let letters = letters.flat_map(char::to_lowercase);
        letters
            .map(|c| if matches!(c, 'µ' | 'μ') { 'u' } else { c })
            .eq(name.chars().filter(|&c| c != '_'))
    };
    header.iter().enumerate().filter(|(_, cell)| is_named(cell)).map(|(index, _)| index).collect()
}

impl Header {
    /// Looks for it in the start of a text.
    pub fn find(head: &str) -> Option<Self> {
        SEPARATORS.into_iter().find_map(|separator| {
            let records = reader(head.as_bytes(), separator).into_records().map_while(Result::ok);
            let mut records = records.enumerate().take(MAX_PREAMBLE);
            let (row, cells) =
                records.find(|(_, cells)| !columns_named(cells, "duration_us").is_empty())?;
            Some(Self { separator, row, cells })
        })
    }

    fn column(&self, name: &str) -> Result<Option<usize>, Problem> {
        match columns_named(&self.cells, name)[..] {
            [_, _, ..] => Err(format!("the header has {name} twice; keep one").into()),
            ref columns => Ok(columns.first().copied()),
        }
    }

    /// Whether a last row without a line end has lost a part. People leave that end out too, so the row must
    /// lack something that its writer would have written.
    fn is_cut(&self, record: &StringRecord, key: &str, duration: &str) -> bool {
        let places = |name| columns_named(&self.cells, name);
        let is_recording = ["pid", "tid"].into_iter().flat_map(places).next().is_some();
        let mut columns =
            ["time_s", "pid", "tid", "call", "work_size"].into_iter().flat_map(places);
        match is_recording {
            _ if duration.is_empty() => true,
            true => columns.any(|column| column >= record.len()),
            false => record.len() == 2 && recorder::is_cut(key, duration),
        }
    }

    /// What is wrong with the shape of a row.
    fn check(&self, record: &StringRecord, duration: &str) -> Result<(), String> {
        let width = self.cells.len();
        let spill = record.iter().skip(width).find(|cell| is_filled(cell));
        match spill.filter(|_| self.separator == b',' || width == 1) {
            Some(cell) => Err(format!(
                "{} lies beyond the header's columns; name every column, and quote any value that \
                 holds a separator",
                quoted(cell)
            )),
            None if duration.is_empty() => {
                let row = record.iter().take(60).collect::<Vec<&str>>().join(",");
                Err(format!("duration_us is missing from {}", quoted(&row)))
            }
            None => Ok(()),
        }
    }
}

fn is_filled(cell: &str) -> bool {
    !cell.trim().is_empty()
}

impl Sheet {
    pub fn open(source: Source) -> Result<Self, Problem> {
        let header = Header::find(&source.head);
        let text = Text::new(source)?;
        let header = header.ok_or("no header row with a duration_us column was found")?;
        let (duration, key) = (header.column("duration_us")?.unwrap_or(0), header.column("key")?);
        Ok(Self { text, header, duration, key })
    }

    pub fn column(&self, name: &str) -> Result<Option<usize>, Problem> {
        self.header.column(name)
    }

    /// How a column writes its numbers, before any has been seen.
    pub fn notation(&self) -> Notation {
        Notation::new(self.header.separator == b',' || self.header.cells.len() == 1)
    }

    /// Visits each row that is not empty. It gives whether the last one was cut off, and so left out.
    pub fn each_row(
        &mut self,
        mut visit: impl FnMut(&StringRecord) -> Result<(), String>,
    ) -> Result<bool, Problem> {
        let (header, length, count) = (&self.header, self.text.length, Cell::new(0));
        // A last row without a line end takes the first of these two, and an open quote takes both.
        let text = self.text.open()?.chain(&b"\n\n"[..]);
        let (mut reader, mut record) =
            (reader(by_event(text, &count), header.separator), StringRecord::new());
        for _ in 0..=header.row {
            reader.read_record(&mut record)?;
        }
        let (start, message) = loop {
            let start = reader.position().byte();
            count.set(0);
            match reader.read_record(&mut record) {
                Ok(true) if record.iter().any(is_filled) => {}
                Ok(true) => continue,
                Ok(false) => return Ok(false),
                Err(error) if count.get() > MAX_EVENT => {
                    break (start, format!("{error}, or has a quote that is never closed"));
                }
                Err(error) => return Err(error.into()),
            }
            let (key, duration) = (cell(&record, self.key), cell(&record, Some(self.duration)));
            let result = match reader.position().byte().saturating_sub(length) {
                2.. => Err("a quote is opened and never closed".into()),
                1 if header.is_cut(&record, key, duration) => return Ok(true),
                _ => header.check(&record, duration).and_then(|()| visit(&record)),
            };
            if let Err(message) = result {
                break (start, message);
            }
        };
        drop(reader);
        Err(Problem { line: Some(self.text.line_from(start)?), message })
    }
}
