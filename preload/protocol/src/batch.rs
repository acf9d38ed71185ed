//! Writing the rows of a trace in batches, but only while waits are so frequent that it matters.
//!
//! A write costs a few microseconds, and a row that is held back is lost if the process is killed. So
//! rows are written at once for as long as writes stay within a rate. Held rows lie in memory that
//! forks share: none is written twice, and those of a child that calls `_exit` go out with its parent's.

use std::cell::UnsafeCell;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use crate::trace::Trace;

/// The mean time between writes. They then take about 0.3% of a thread's time. A longer gap costs
/// less and risks more rows.
const GAP: Duration = Duration::from_millis(1);
/// How far writes may run ahead of that rate, so that a short burst of waits is not held back.
const BURST: Duration = GAP.saturating_mul(64);
/// `PIPE_BUF`: longer writes to a pipe could be mixed with other processes'.
const CAPACITY: usize = 4096;
/// How long an exit waits for another thread's write. That thread's process may have been killed.
const PATIENCE: Duration = Duration::from_millis(100);

/// All zeros is an empty one.
struct Shared {
    is_taken: AtomicBool,
    held: UnsafeCell<Held>,
}

// SAFETY: only the thread that has set `is_taken` touches the rest.
unsafe impl Sync for Shared {}

struct Held {
    /// When the writes so far will have been paid for, in nanoseconds from the start.
    paid_at: u64,
    length: usize,
    rows: [u8; CAPACITY],
}

/// A trace, and the rows that are held back from it.
pub struct Batches {
    /// Where the rows go.
    pub trace: Trace,
    start: Instant,
    shared: Option<&'static Shared>,
    is_exiting: AtomicBool,
}

impl Batches {
    /// Holds no row yet.
    pub fn new(trace: Trace) -> Self {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
        // SAFETY: the mapping is new, zeroed, aligned to a page and never unmapped.
        let shared = unsafe {
            let at = libc::mmap(std::ptr::null_mut(), size_of::<Shared>(), access, flags, -1, 0);
            (at != libc::MAP_FAILED).then(|| &*at.cast())
        };
        Self { trace, start: Instant::now(), shared, is_exiting: AtomicBool::new(false) }
    }

    /// Never waits for another thread: where one is in the way, the row is written by itself.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn add(&self, row: &[u8]) -> io::Result<()> {
        let batched = self.with_held(|held| {
            if held.length + row.len() > CAPACITY {
                held.write_to(&self.trace)?;
            }
            held.rows[held.length..][..row.len()].copy_from_slice(row);
            held.length += row.len();
            let now = self.start.elapsed().as_nanos() as u64;
            if held.paid_at > now + BURST.as_nanos() as u64 && !self.is_exiting.load(Relaxed) {
                return Ok(());
            }
            held.paid_at = held.paid_at.max(now) + GAP.as_nanos() as u64;
            held.write_to(&self.trace)
        });
        batched.unwrap_or_else(|| self.trace.write(row))
    }

    /// Writes what is held, and holds nothing back from now on.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn finish(&self) -> io::Result<()> {
        self.is_exiting.store(true, Relaxed);
        let from = Instant::now();
        while self.shared.is_some() && from.elapsed() < PATIENCE {
            match self.with_held(|held| held.write_to(&self.trace)) {
                Some(written) => return written,
                None => std::thread::yield_now(),
            }
        }
        Ok(())
    }

    fn with_held<T>(&self, act: impl FnOnce(&mut Held) -> T) -> Option<T> {
        let shared = self.shared.filter(|shared| !shared.is_taken.swap(true, Acquire))?;
        // SAFETY: this thread has set `is_taken`.
        let result = act(unsafe { &mut *shared.held.get() });
        shared.is_taken.store(false, Release);
        Some(result)
    }
}

impl Held {
    fn write_to(&mut self, trace: &Trace) -> io::Result<()> {
        match std::mem::take(&mut self.length) {
            0 => Ok(()),
            length => trace.write(&self.rows[..length]),
        }
    }
}
