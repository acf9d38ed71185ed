//! Files that are written from inside someone else's program, and that may be its own output.

use std::fs::{self, File};
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The kept descriptor is moved up to here, clear of the low numbers that programs and shells count on.
const LOWEST_KEPT: RawFd = 512;

/// Replaces a file's contents, or adds to standard output or error if the path leads there.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match Output::standard(path) {
        Some(stream) => (&*stream.file).write_all(bytes),
        None => fs::write(path, bytes),
    }
}

/// A descriptor, and the file that it led to. A program may close it and reuse the number.
pub(crate) struct Output {
    pub file: ManuallyDrop<File>,
    identity: (u64, u64),
}

impl Output {
    fn at(descriptor: RawFd) -> io::Result<Self> {
        let identity = identity(descriptor)?;
        // SAFETY: the descriptor is open, and only `close` closes it, if it is ours.
        Ok(Self { file: ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }), identity })
    }

    /// Standard output or error, if the path leads there. Opened again, it would have a position of
    /// its own, and the program would write over the rows.
    pub fn standard(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        let mut streams = [libc::STDOUT_FILENO, libc::STDERR_FILENO].into_iter().flat_map(Self::at);
        streams.find(|stream| stream.identity == (file.dev(), file.ino()))
    }

    /// Opens a file to add to.
    pub fn open(path: &Path) -> io::Result<Self> {
        match Self::standard(path) {
            Some(stream) => Ok(stream),
            None => Self::at(moved_up(File::options().append(true).create(true).open(path)?)?),
        }
    }

    pub fn is_intact(&self) -> bool {
        identity(self.file.as_raw_fd()).is_ok_and(|now| now == self.identity)
    }

    pub fn close(self) {
        if self.file.as_raw_fd() > libc::STDERR_FILENO {
            drop(ManuallyDrop::into_inner(self.file));
        }
    }
}

/// The device and the inode.
fn identity(descriptor: RawFd) -> io::Result<(u64, u64)> {
    // SAFETY: the call fills in plain data, and refuses a descriptor that is not open.
    unsafe {
        let mut status: libc::stat64 = std::mem::zeroed();
        match libc::fstat64(descriptor, &mut status) {
            0 => Ok((status.st_dev, status.st_ino)),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

fn moved_up(file: File) -> io::Result<RawFd> {
    // SAFETY: the call takes no pointers.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, LOWEST_KEPT) } {
        // The limit on descriptors is lower. A clone is at least none of the standard three.
        ..0 => file.try_clone().map(File::into_raw_fd),
        descriptor => Ok(descriptor),
    }
}
