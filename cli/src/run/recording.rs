//! Getting the trace file ready, in a way that is undone if the command does not start.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::Path;

use gpunap_protocol::Trace;

/// Dropping this puts back what was there. A successful `exec` drops nothing.
pub struct Recording {
    trace: Trace,
    undo: Undo,
}

enum Undo {
    Nothing,
    Remove,
    /// From a copy that has no name, and so goes with this process.
    Restore(File),
}

impl Recording {
    /// Adds to the trace that is there.
    pub fn add(path: &Path) -> io::Result<Self> {
        let recording = Self::of(path);
        recording.trace.prepare().map(|()| recording)
    }

    /// Replaces it.
    pub fn anew(path: &Path) -> io::Result<Self> {
        let mut recording = Self::of(path);
        if recording.trace.is_own_file() {
            let beside = path.parent().unwrap_or(path);
            let mut copy = tempfile::tempfile_in(beside).or_else(|_| tempfile::tempfile())?;
            io::copy(&mut File::open(path)?, &mut copy)?;
            recording.undo = Undo::Restore(copy);
        }
        recording.trace.restart().map(|()| recording)
    }

    fn of(path: &Path) -> Self {
        let undo = if path.symlink_metadata().is_ok() { Undo::Nothing } else { Undo::Remove };
        Self { trace: Trace::new(path.to_owned()), undo }
    }

    /// The command has started.
    pub fn keep(mut self) {
        self.undo = Undo::Nothing;
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let path = self.trace.path();
        let _ = match &mut self.undo {
            Undo::Nothing => Ok(()),
            Undo::Remove => fs::remove_file(path),
            Undo::Restore(copy) => {
                copy.rewind().and_then(|()| io::copy(copy, &mut File::create(path)?)).map(drop)
            }
        };
    }
}
