//! The text of a trace, which is read several times and is never in memory as a whole.

use std::io::{self, BufRead, BufReader, Read, Seek};

use tempfile::SpooledTempFile;

use crate::source::{Source, decoded};

const MAX_BYTES: u64 = 1 << 30;
const TOO_LARGE: &str = "the file is over the limit of 1 GiB; use a part of it";

pub(crate) const MAX_LINES: usize = 20_000_000;
const TOO_LONG: &str = "the file is over the limit of 20 million lines; use a part of it";

/// A pipe's text goes to a temporary file if it is longer than this.
const IN_MEMORY: usize = 16 << 20;

trait Store: Read + Seek {}
impl<T: Read + Seek> Store for T {}

pub(crate) struct Text {
    store: Box<dyn Store>,
    /// In bytes of UTF-8. Whatever a running program adds later is not read.
    pub length: u64,
}

impl Text {
    /// Refuses a text that is over a limit, before any of it is parsed.
    pub fn new(source: Source) -> io::Result<Self> {
        if let Some(file) = source.file {
            if file.metadata()?.len() > MAX_BYTES {
                return Err(io::Error::other(TOO_LARGE));
            }
            return Ok(Self { length: measure(source.text, io::sink())?.0, store: Box::new(file) });
        }
        let mut copy = SpooledTempFile::new(IN_MEMORY);
        Ok(Self { length: measure(source.text, &mut copy)?.0, store: Box::new(copy) })
    }

    /// The text from its start.
    pub fn open(&mut self) -> io::Result<impl Read + '_> {
        self.store.rewind()?;
        Ok(decoded(BufReader::new(&mut self.store))?.take(self.length))
    }

    /// The number of the first line that is not empty, from this byte on.
    pub fn line_from(&mut self, byte: u64) -> io::Result<usize> {
        let mut text = BufReader::new(self.open()?);
        io::copy(&mut text.by_ref().take(byte), &mut io::sink())?;
        let empty = text.bytes().take_while(|it| matches!(it, Ok(b'\r' | b'\n'))).count();
        Ok(measure(self.open()?.take(byte + empty as u64), io::sink())?.1 + 1)
    }
}

/// Copies a text, and counts its bytes and its line ends, which may be `\n`, `\r\n` or `\r`.
fn measure(text: impl Read, mut copy: impl io::Write) -> io::Result<(u64, usize)> {
    let (mut text, mut bytes, mut lines, mut last) = (BufReader::new(text), 0, 0, 0);
    while let part @ &[.., end] = text.fill_buf()? {
        let before = |at: usize| at.checked_sub(1).map_or(last, |at| part[at]);
        let ends = memchr::memchr2_iter(b'\r', b'\n', part);
        lines += ends.filter(|&at| [before(at), part[at]] != *b"\r\n").count();
        let length = part.len();
        (bytes, last) = (bytes + length as u64, end);
        if bytes > MAX_BYTES || lines > MAX_LINES {
            return Err(io::Error::other(if lines > MAX_LINES { TOO_LONG } else { TOO_LARGE }));
        }
        copy.write_all(part).map_err(|error| {
            io::Error::other(format!("cannot copy it to a temporary file: {error}"))
        })?;
        text.consume(length);
    }
    Ok((bytes, lines))
}
