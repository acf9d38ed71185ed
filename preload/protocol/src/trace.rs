//! Writing a trace from any number of processes.
//!
//! Whole rows go in one write to a descriptor that is kept open. No lock is held between writes, so a
//! fork leaves none taken.

use std::fs::{self, File};
use std::io::{self, Cursor, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::Duration;

use crate::output::Output;

const HEADER: &[u8] = b"key,duration_us\n";

/// A trace file, which is opened at its first row.
pub struct Trace {
    path: PathBuf,
    /// Null, or a box that is never freed, since another thread may be using it.
    kept: AtomicPtr<Output>,
}

impl Trace {
    /// Does not touch the file.
    pub fn new(path: PathBuf) -> Self {
        Self { path, kept: AtomicPtr::default() }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it is a file of its own, and not a device, a pipe or the process's output.
    pub fn is_own_file(&self) -> bool {
        self.path.is_file() && Output::standard(&self.path).is_none()
    }

    /// Checks that rows can be added, and gives an empty file its header.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn prepare(&self) -> io::Result<()> {
        self.write(b"")
    }

    /// Begins a new trace. Only a [file of its own](Self::is_own_file) is emptied for that.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn restart(&self) -> io::Result<()> {
        if self.is_own_file() {
            fs::write(&self.path, "")?;
        }
        let gets_header = fs::metadata(&self.path).ok().is_none_or(|it| is_empty_file(&it));
        self.write(if gets_header { b"" } else { HEADER })
    }

    /// Lends the row of one wait, without allocating.
    ///
    /// # Errors
    /// Those of `take`, or if the kind's name is too long for a row.
    pub fn with_row(
        kind: &str,
        key: u32,
        time: Duration,
        take: impl FnOnce(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let tenths = u64::try_from((time.as_nanos() + 50) / 100).unwrap_or(u64::MAX);
        let mut row = Cursor::new([0; 96]);
        writeln!(row, "{kind}-{key:08x},{}.{}", tenths / 10, tenths % 10)?;
        take(&row.get_ref()[..row.position() as usize])
    }

    /// Adds whole rows, after the header if the file is empty.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let kept = self.kept.load(Acquire);
        // SAFETY: the pointer is null, or a box that is never freed.
        if let Some(output) = unsafe { kept.as_ref() }.filter(|output| output.is_intact()) {
            return (&*output.file).write_all(bytes);
        }
        let output = Output::open(&self.path)?;
        if let Err(error) = write_header_if_empty(&output.file) {
            output.close();
            return Err(error);
        }
        let written = (&*output.file).write_all(bytes);
        let output = Box::into_raw(Box::new(output));
        if self.kept.compare_exchange(kept, output, AcqRel, Acquire).is_err() {
            // SAFETY: another thread's box was kept in place of this one, which no other has seen.
            unsafe { Box::from_raw(output) }.close();
        }
        written
    }
}

fn is_empty_file(file: &fs::Metadata) -> bool {
    file.is_file() && file.len() == 0
}

fn write_header_if_empty(mut file: &File) -> io::Result<()> {
    let is_empty = |file: &File| file.metadata().is_ok_and(|it| is_empty_file(&it));
    if !is_empty(file) {
        return Ok(());
    }
    let descriptor = file.as_raw_fd();
    // SAFETY: the call takes no pointers.
    let lock = |operation| unsafe { libc::flock(descriptor, operation) } == 0;
    while !lock(libc::LOCK_EX) && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted {}
    let written = if is_empty(file) { file.write_all(HEADER) } else { Ok(()) };
    lock(libc::LOCK_UN);
    written
}
