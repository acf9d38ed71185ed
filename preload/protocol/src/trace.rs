//! Writing a trace from any number of processes.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::shared::{lock, unlock};

const HEADER: &str = "key,duration_us\n";

/// Adds whole rows to a trace in one write, after the header if the file is new.
///
/// No descriptor is kept, since a program may close all that it does not know and reuse the numbers.
///
/// # Errors
/// If the file cannot be written.
pub fn append_to_trace(path: &Path, rows: &str) -> io::Result<()> {
    let mut file = File::options().append(true).create(true).open(path)?;
    let is_new = |file: &File| file.metadata().is_ok_and(|it| it.is_file() && it.len() == 0);
    if is_new(&file) {
        lock(&file);
        let written = if is_new(&file) { file.write_all(HEADER.as_bytes()) } else { Ok(()) };
        unlock(&file);
        written?;
    }
    file.write_all(rows.as_bytes())
}
