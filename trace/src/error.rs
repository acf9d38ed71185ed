//! What can be wrong with a trace file.

use std::fmt;
use std::path::PathBuf;

/// Why a trace could not be read. Its message names the file and, where it can, line and value.
#[derive(Debug)]
pub struct TraceError {
    pub(crate) path: PathBuf,
    pub(crate) problem: Problem,
}

#[derive(Debug)]
pub(crate) struct Problem {
    pub(crate) line: Option<usize>,
    pub(crate) message: String,
}

impl<T: fmt::Display> From<T> for Problem {
    fn from(message: T) -> Self {
        Self { line: None, message: message.to_string() }
    }
}

impl fmt::Display for TraceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(line) = self.problem.line {
            write!(f, ", line {line}")?;
        }
        write!(f, ": {}", self.problem.message)
    }
}

impl std::error::Error for TraceError {}
