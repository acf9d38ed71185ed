//! A window that moves over a JSON text, so that each value can be parsed by itself, and again if it must be mended.

use std::io::Read;

use serde::de::DeserializeOwned;

use crate::error::Problem;
use crate::source::{LONG_EVENT, MAX_EVENT};

/// A value is first tried with at least this many bytes in the window.
const USUAL: usize = 1 << 16;

/// A value, and the number of bytes that it took.
pub(super) type Parsed<T> = (T, usize);

pub(super) struct Json<R> {
    text: R,
    window: Vec<u8>,
    /// The place in the window up to which the text is parsed.
    at: usize,
    /// The bytes and the lines before the window.
    passed: (usize, usize),
}

/// The value at the start of a text.
pub(super) fn value<T: DeserializeOwned>(text: &[u8]) -> serde_json::Result<Parsed<T>> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_slice(b""))?;
    Ok((value, values.byte_offset()))
}

fn lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

impl<R: Read> Json<R> {
    pub fn new(text: R) -> Self {
        Self { text, window: Vec::new(), at: 0, passed: (0, 0) }
    }

    /// The text ahead. It has at least this length, unless the file ends sooner.
    fn ahead(&mut self, length: usize) -> Result<&[u8], Problem> {
        if self.window.len() - self.at < length {
            self.passed = (self.passed.0 + self.at, self.passed.1 + lines(&self.window[..self.at]));
            self.window.drain(..std::mem::take(&mut self.at));
            let more = length + 4 * USUAL - self.window.len();
            self.window.reserve_exact(more);
            self.text.by_ref().take(more as u64).read_to_end(&mut self.window)?;
        }
        Ok(&self.window[self.at..])
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Result<Option<u8>, Problem> {
        while let ahead @ [_, ..] = self.ahead(1)? {
            let rest = ahead.trim_ascii_start();
            let (next, spaces) = (rest.first().copied(), ahead.len() - rest.len());
            self.at += spaces;
            if next.is_some() {
                return Ok(next);
            }
        }
        Ok(None)
    }

    /// Passes this mark, if it is next.
    pub fn takes(&mut self, mark: u8) -> Result<bool, Problem> {
        let is_next = self.peek()? == Some(mark);
        self.at += usize::from(is_next);
        Ok(is_next)
    }

    pub fn expect(&mut self, mark: u8) -> Result<(), Problem> {
        match self.peek()? {
            None => Err(self.cut_off()),
            _ if self.takes(mark)? => Ok(()),
            _ => Err(self.invalid(format!("expected `{}`", char::from(mark)))),
        }
    }

    /// Visits the items of an array or an object that has been opened, up to its closing mark.
    pub fn items(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        if self.takes(close)? {
            return Ok(());
        }
        item(self)?;
        while !self.takes(close)? {
            self.expect(b',')?;
            item(self)?;
        }
        Ok(())
    }

    /// The next value, which one of the `marks` follows. If it is not valid, `mend` may still make sense of it.
    pub fn parse<T: DeserializeOwned>(
        &mut self,
        marks: &[u8],
        mend: impl Fn(&[u8]) -> Option<Parsed<T>>,
    ) -> Result<T, Problem> {
        self.peek()?;
        let mut length = USUAL;
        loop {
            let ahead = self.ahead(length)?;
            // A bare quote in a string can make a value seem to end early.
            let is_whole = |it: &Parsed<T>| {
                ahead[it.1..].trim_ascii_start().first().is_none_or(|next| marks.contains(next))
            };
            let parsed = match value(ahead) {
                Ok(parsed) if is_whole(&parsed) => Ok(parsed),
                Err(error) if error.is_eof() => Err(error),
                strict => mend(ahead).filter(is_whole).map_or(strict, Ok),
            };
            let is_last = ahead.len() < length;
            let is_open = !matches!(ahead.trim_ascii_end().last(), Some(b'}' | b']'));
            match parsed {
                Ok((value, taken)) => {
                    self.at += taken;
                    return Ok(value);
                }
                Err(_) if !is_last && length < MAX_EVENT as usize => length *= 16,
                Err(error) if error.is_eof() && !is_last => return Err(self.here(LONG_EVENT)),
                Err(error) if error.is_eof() => return Err(self.cut_off()),
                Err(error) => {
                    let (text, lines) = (error.to_string(), error.line().saturating_sub(1));
                    let why =
                        format!("{:.100}", text.rsplit_once(" at line ").map_or(&*text, |it| it.0));
                    let Problem { line, message } = self.invalid(why);
                    let end = if is_last && is_open { "; the file is also cut off" } else { "" };
                    return Err(Problem {
                        line: line.map(|it| it + lines),
                        message: message + end,
                    });
                }
            }
        }
    }

    /// A problem on the line that has been reached.
    pub fn here(&self, message: impl Into<String>) -> Problem {
        let line = self.passed.1 + lines(&self.window[..self.at]) + 1;
        Problem { line: Some(line), message: message.into() }
    }

    pub fn invalid(&self, why: String) -> Problem {
        self.here(format!(
            "the file is not valid JSON after byte {}: {why}",
            self.passed.0 + self.at
        ))
    }

    fn cut_off(&mut self) -> Problem {
        self.at = self.window.len();
        self.here("the file is cut off")
    }
}
