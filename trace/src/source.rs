//! A file as a stream of text, within the limits.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

const MAX_BYTES: u64 = 4 << 30;
const TOO_LARGE: &str =
    "the file is over the limit of 4 GiB, unpacked; profile a shorter part of the run";

/// The parsers hold a whole string or row, so this bounds their memory. The longest kernel names have 10 kB.
pub(crate) const MAX_EVENT: u64 = 16 << 20;
pub(crate) const LONG_EVENT: &str = "an event or a row is over the limit of 16 MiB";

/// Enough to reach past the summaries that nsys may print before its trace.
const HEAD: u64 = 1 << 20;

/// Deflate packs no more than this many bytes into one.
const MAX_RATIO: u64 = 1032;

pub(crate) struct Source {
    /// The start of the text, which tells its format.
    pub head: String,
    /// The text from its start, as UTF-8.
    pub text: Box<dyn Read>,
    /// The file, if it can be read again. A pipe cannot.
    pub file: Option<File>,
}

impl Source {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.len() > MAX_BYTES {
            return Err(io::Error::other(TOO_LARGE));
        }
        let again = metadata.is_file().then(|| file.try_clone()).transpose()?;
        let mut file = BufReader::new(file);
        // Unpacking is many times faster than parsing, so a file that may be too large is measured first.
        if again.is_some() && metadata.len() * MAX_RATIO > MAX_BYTES && is_packed(&mut file)? {
            let unpacked = whole(Unpacked(MultiGzDecoder::new(&mut file)));
            io::copy(&mut BufReader::with_capacity(1 << 18, unpacked), &mut io::sink())?;
            file.rewind()?;
        }
        let (mut text, mut start) = (decoded(file)?, Vec::new());
        text.by_ref().take(HEAD).read_to_end(&mut start)?;
        let head = String::from_utf8_lossy(&start).into_owned();
        Ok(Self { head, text: Box::new(Cursor::new(start).chain(text)), file: again })
    }
}

fn is_packed(file: &mut impl BufRead) -> io::Result<bool> {
    Ok(file.fill_buf()?.starts_with(&[0x1f, 0x8b]))
}

/// A file's text as UTF-8, unpacked if need be.
pub(crate) fn decoded<'a>(mut file: impl BufRead + 'a) -> io::Result<impl Read + 'a> {
    let bytes: Box<dyn Read> = match is_packed(&mut file)? {
        true => Box::new(Unpacked(MultiGzDecoder::new(file))),
        false => Box::new(file),
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(whole(bytes)))
}

/// Gzip, with errors that name their cause.
struct Unpacked<R>(MultiGzDecoder<R>);

impl<R: BufRead> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the compressed file is cut off"),
            kind => io::Error::new(kind, format!("the compressed file is damaged: {error}")),
        })
    }
}

/// A reader that fails once it has given `limit` bytes since its count was last reset.
struct Limited<R, C> {
    reader: R,
    count: C,
    limit: u64,
    message: &'static str,
}

impl<R: Read, C: std::borrow::Borrow<Cell<u64>>> Read for Limited<R, C> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (length, count) = (self.reader.read(buffer)?, self.count.borrow());
        count.set(count.get() + length as u64);
        if count.get() > self.limit { Err(io::Error::other(self.message)) } else { Ok(length) }
    }
}

fn whole<R: Read>(reader: R) -> impl Read + use<R> {
    Limited { reader, count: Cell::new(0), limit: MAX_BYTES, message: TOO_LARGE }
}

/// Limits the size of an event. The caller sets `count` to zero after each.
pub(crate) fn by_event(reader: impl Read, count: &Cell<u64>) -> impl Read {
    Limited { reader, count, limit: MAX_EVENT, message: LONG_EVENT }
}
