//! Files that are written from inside someone else's program, and that may be its own output.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gpunap_report::{Report, printable};

/// The kept descriptor is moved up to here, clear of the low numbers that programs and shells count on.
const LOWEST_KEPT: RawFd = 512;

/// The signals that a write can raise. The terminal's is not sent while it is blocked.
const SIGNALS: [i32; 3] = [libc::SIGPIPE, libc::SIGXFSZ, libc::SIGTTOU];

static IS_MUTE: AtomicBool = AtomicBool::new(false);

/// Makes writes that can only fail. A closed pipe, a limit on file sizes or a terminal would otherwise kill or stop
/// the process.
///
/// # Errors
/// Those of `write`.
pub fn without_signals<T>(write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    // SAFETY: the sets and the time are plain data, and the calls affect only this thread.
    unsafe {
        let (mut ours, mut before, mut pending, mut raised, at_once) = std::mem::zeroed();
        SIGNALS.iter().for_each(|&signal| _ = libc::sigaddset(&mut ours, signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, &ours, &mut before);
        // A signal that the program has blocked may be waiting for it.
        if SIGNALS.iter().any(|&signal| libc::sigismember(&before, signal) == 1) {
            libc::sigpending(&mut pending);
        }
        let result = write();
        if result.is_err() {
            let new =
                SIGNALS[..2].iter().filter(|&&signal| libc::sigismember(&pending, signal) == 0);
            new.for_each(|&signal| _ = libc::sigaddset(&mut raised, signal));
            libc::sigtimedwait(&raised, null_mut(), &at_once);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
        result
    }
}

/// A program that starts without a standard error gets that number for a file of its own, so nothing is said in it.
pub fn note_standard_error() {
    IS_MUTE.store(identity(libc::STDERR_FILENO).is_err(), Relaxed);
}

/// Writes to standard error, without the lock of `io::stderr`, which a fork could leave taken.
pub fn say(text: &str) {
    let write = || (&*Output::at(libc::STDERR_FILENO)?.file).write_all(text.as_bytes());
    if !IS_MUTE.load(Relaxed) {
        let _ = without_signals(write);
    }
}

/// Says one line about a problem.
pub fn complain(problem: &str) {
    say(&format!("gpunap: {}\n", printable(problem)));
}

/// The path of a process's report, in which `%p` stands for its id.
pub fn report_path(path: &Path, pid: u32) -> PathBuf {
    path.to_str().map_or(path.into(), |name| name.replace("%p", &pid.to_string()).into())
}

/// Writes a report as JSON. It replaces a file's contents, or adds to standard output or error if the path leads there.
///
/// # Errors
/// If the file cannot be written.
pub fn write_report(report: &Report, path: &Path) -> io::Result<()> {
    let text = format!("{:#}\n", report.to_json());
    without_signals(|| match Output::standard(path) {
        Some(stream) => (&*stream.file).write_all(text.as_bytes()),
        None => open(File::options().write(true).truncate(true), path)?.write_all(text.as_bytes()),
    })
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
        if let Some(stream) = Self::standard(path) {
            return Ok(stream);
        }
        Self::at(moved_up(open(File::options().append(true), path)?)?)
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

/// Opens or makes a file. A pipe that nobody reads is an error, since waiting for a reader would hold the job up.
fn open(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    let file = options.create(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    // SAFETY: the calls take no pointers. Writes to a full pipe are to wait, and not to be lost.
    unsafe {
        let flags = libc::fcntl(file.as_raw_fd(), libc::F_GETFL);
        libc::fcntl(file.as_raw_fd(), libc::F_SETFL, flags & !libc::O_NONBLOCK);
    }
    Ok(file)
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
