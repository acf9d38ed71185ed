//! The waits as rows of a trace.

use std::cell::Cell;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

use gpunap_protocol::{Batches, Row, Trace};
use gpunap_report::Kind;

use super::cancel::{Uncancellable, complain};
use crate::watch::Waited;

/// The number of forks between the program's start and this process.
static FORKS: AtomicU64 = AtomicU64::new(0);

pub struct Recording {
    batches: Batches,
    has_failed: AtomicBool,
}

impl Recording {
    pub fn new(path: PathBuf) -> Self {
        Self { batches: Batches::new(Trace::new(path)), has_failed: AtomicBool::new(false) }
    }

    /// Adds a wait, if it is of a kind that a waiter could replace.
    pub fn add(&self, Waited { kind, work, began, ended, .. }: Waited, now: f64) {
        if matches!(kind, Kind::Free | Kind::Launch | Kind::Query) {
            return;
        }
        let since = |time: f64| Duration::from_nanos(((time - began) * 1e3) as u64);
        let (time, ago) = (since(ended), since(now));
        let began = UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(ago);
        let (key, size) = ((work.key >> 32) as u32, work.size);
        let row = Row { kind, key, size, began, time, ids: own_ids() };
        self.write(|batches| batches.trace.with_row(row, |row| batches.add(row)));
    }

    pub fn finish(&self) {
        self.write(Batches::finish);
    }

    /// The first failure is told, and ends the recording.
    fn write(&self, write: impl FnOnce(&Batches) -> io::Result<()>) {
        let _uncancellable = Uncancellable::new();
        if !self.has_failed.load(Relaxed)
            && let Err(error) = write(&self.batches)
            && !self.has_failed.swap(true, Relaxed)
        {
            let path = self.batches.trace.path().display();
            complain(&format!("cannot record to {path}: {error}"));
        }
    }
}

pub fn forget_ids() {
    FORKS.fetch_add(1, Relaxed);
}

/// The ids of this process and this thread. Asking the system at each row would double a row's cost.
fn own_ids() -> [u32; 2] {
    thread_local! {
        static KNOWN: Cell<Option<(u64, [u32; 2])>> = const { Cell::new(None) };
    }
    let forks = FORKS.load(Relaxed);
    let known = KNOWN.get().filter(|known| known.0 == forks).unwrap_or_else(|| {
        // SAFETY: the call takes nothing and cannot fail.
        (forks, [std::process::id(), unsafe { libc::syscall(libc::SYS_gettid) } as u32])
    });
    KNOWN.set(Some(known));
    known.1
}
