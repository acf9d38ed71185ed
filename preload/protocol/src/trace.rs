//! Writing a trace from any number of processes.
//!
//! Whole rows go in one write to a descriptor that is kept open. No lock is held between writes, so a
//! fork leaves none taken.

use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU8};
use std::time::Duration;

use gpunap_report::Kind;

use crate::output::{Output, without_signals};

const HEADER: &[u8] = b"key,duration_us,time_s,pid,tid,call,work_size\n";

/// A trace that begins so goes on with only these columns.
const FIRST_HEADER: &[u8; 16] = b"key,duration_us\n";

/// One wait.
#[derive(Clone, Copy)]
pub struct Row {
    /// The call that it was in.
    pub kind: Kind,
    /// With the kind, this names its work.
    pub key: u32,
    /// The size of that work.
    pub size: Option<u64>,
    /// When it began, since the Unix epoch.
    pub began: Duration,
    /// How long it lasted.
    pub time: Duration,
    /// Its process and its thread.
    pub ids: [u32; 2],
}

/// A trace file, which is opened at its first row.
pub struct Trace {
    path: PathBuf,
    /// Null, or a box that is never freed, since another thread may be using it.
    kept: AtomicPtr<Output>,
    /// The number of columns, or zero before the first row.
    columns: AtomicU8,
}

impl Trace {
    /// Does not touch the file.
    pub fn new(path: PathBuf) -> Self {
        Self { path, kept: AtomicPtr::default(), columns: AtomicU8::new(0) }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it is a file of its own, and not a device, a pipe or the process's output.
    pub fn is_own_file(&self) -> bool {
        self.path.is_file() && Output::standard(&self.path).is_none()
    }

    /// Checks that rows can be added, gives an empty file its header, and ends a last line that has no end.
    ///
    /// # Errors
    /// If the file cannot be written, or is a pipe that nobody reads.
    pub fn prepare(&self) -> io::Result<()> {
        let mut last = *b"\n";
        if self.is_own_file() {
            let _ = File::open(&self.path).and_then(|mut file| {
                file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last))
            });
        }
        self.write(if last == *b"\n" { b"" } else { b"\n" })
    }

    /// Begins a new trace. Only a [file of its own](Self::is_own_file) is emptied for that.
    ///
    /// # Errors
    /// As for [`prepare`](Self::prepare).
    pub fn restart(&self) -> io::Result<()> {
        if self.is_own_file() {
            fs::write(&self.path, "")?;
        }
        let gets_header = fs::metadata(&self.path).ok().is_none_or(|it| is_empty_file(&it));
        self.write(if gets_header { b"" } else { HEADER })
    }

    /// Lends the text of a row, without allocating.
    ///
    /// # Errors
    /// Those of `take`.
    pub fn with_row(&self, row: Row, take: impl FnOnce(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let Row { key, size, began, ids: [process, thread], .. } = row;
        let tenths = u64::try_from((row.time.as_nanos() + 50) / 100).unwrap_or(u64::MAX);
        let (mut text, kind) = (Cursor::new([0; 160]), row.kind.name());
        write!(text, "{kind}-{key:08x},{}.{}", tenths / 10, tenths % 10)?;
        if self.columns() > 2 {
            let (seconds, micros) = (began.as_secs(), began.subsec_micros());
            write!(text, ",{seconds}.{micros:06},{process},{thread},{kind},")?;
            size.map(|size| write!(text, "{size}")).transpose()?;
        }
        writeln!(text)?;
        take(&text.get_ref()[..text.position() as usize])
    }

    fn columns(&self) -> u8 {
        if self.columns.load(Relaxed) == 0 {
            let mut start = [0; FIRST_HEADER.len()];
            if self.is_own_file() {
                let _ = File::open(&self.path).and_then(|mut file| file.read_exact(&mut start));
            }
            self.columns.store(if &start == FIRST_HEADER { 2 } else { 7 }, Relaxed);
        }
        self.columns.load(Relaxed)
    }

    /// Adds whole rows, after the header if the file is empty.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub(crate) fn write(&self, bytes: &[u8]) -> io::Result<()> {
        without_signals(|| self.append(bytes))
    }

    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let kept = self.kept.load(Acquire);
        // SAFETY: the pointer is null, or a box that is never freed.
        if let Some(output) = unsafe { kept.as_ref() }.filter(|output| output.is_intact()) {
            return write_whole(&output.file, bytes);
        }
        let output = Output::open(&self.path)?;
        if let Err(error) = write_header_if_empty(&output.file) {
            output.close();
            return Err(error);
        }
        let written = write_whole(&output.file, bytes);
        let output = Box::into_raw(Box::new(output));
        if self.kept.compare_exchange(kept, output, AcqRel, Acquire).is_err() {
            // SAFETY: another thread's box was kept in place of this one, which no other has seen.
            unsafe { Box::from_raw(output) }.close();
        }
        written
    }
}

/// A full disk takes a part of a write. A row that is cut is taken back, or the next writer's would be joined to it.
fn write_whole(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    let taken = match file.write(bytes) {
        Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
        taken => taken?,
    };
    file.write_all(&bytes[taken..]).inspect_err(|_| {
        let cut = bytes[..taken].iter().rev().take_while(|&&byte| byte != b'\n').count() as u64;
        if let (Ok(end), Ok(found)) = (file.stream_position(), file.metadata())
            && end == found.len()
            && file.as_raw_fd() > libc::STDERR_FILENO
        {
            let _ = file.set_len(end.saturating_sub(cut));
        }
    })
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
