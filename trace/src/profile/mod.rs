//! The waits in a profile: a PyTorch export, the CSV of nsys, or a trace.
//!
//! A profile's reader turns it into events, in any order. The timeline gives each call its GPU activity and puts
//! the calls in order. `waits` picks those that waited, and the tally makes workloads of them.

mod event;
mod field;
mod files;
mod json;
mod mend;
mod nsys;
mod pytorch;
mod recorded;
mod sorter;
mod tally;
mod threads;
mod timeline;
mod waits;

use std::path::Path;
use std::time::Duration;

use crate::error::TraceError;
use crate::workload::Workload;

/// The kind of a call that waited for room in the driver's queue, and not for the end of any work.
const FULL_QUEUE: &str = "launch";

/// A program's waits for the GPU.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// The file's name, less `.gz` and `.csv` or `.json`.
    pub name: String,
    /// A workload for each thread, the one that waited longest first. Of more than eight threads, the eighth
    /// workload holds all but seven, one after another. Launches into a full queue are in none of them.
    pub workloads: Vec<Workload>,
    /// All waits by their kind of call, the longest total first.
    pub calls: Vec<Calls>,
    /// The waits' part in the run, if the file says when they were made.
    pub run: Option<Run>,
    /// Whether the file's last row was cut off, and so left out.
    pub is_cut: bool,
}

/// How much of a run went to waiting.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// From the first event on the host to the end of the last.
    pub length: Duration,
    /// The time during which at least one thread waited.
    pub waiting: Duration,
    /// The number of threads that waited.
    pub threads: usize,
    /// Whether copies and frees were judged by their length, since the profile has no GPU activity.
    pub is_estimate: bool,
}

/// The waits in one kind of call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Calls {
    /// `stream`, `event`, `context`, `copy`, `free`, `launch`, `opencl` or `other`.
    pub kind: &'static str,
    /// Their number.
    pub waits: u64,
    /// Their total time.
    pub time: Duration,
}

impl Profile {
    /// Reads a PyTorch profiler export, the CSV of `nsys stats --report cuda_api_trace`, or a trace as
    /// [`Workload::read`] does. Any of them may be compressed with gzip. Where the file tells threads apart, the
    /// workloads hold its first million waits. A large profile is sorted in the folder for temporary files.
    ///
    /// # Errors
    /// If the file cannot be read, is none of these, is cut off, has no CUDA wait, or is over a limit: 4 GiB
    /// unpacked, 16 MiB for one event, or 100,000 threads.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, TraceError> {
        files::read_one(path.as_ref())
    }

    /// Reads several files, where nsys's two reports of one run make one profile. The workloads hold up to 20
    /// million waits in all, of which each file may have an equal share.
    ///
    /// # Errors
    /// The first that [`read`](Self::read) would give.
    pub fn read_all(paths: &[impl AsRef<Path>]) -> Result<Vec<Self>, TraceError> {
        files::read_all(paths.iter().map(AsRef::as_ref).collect())
    }

    /// The launches that waited for room in a full queue.
    pub fn full_queue(&self) -> Option<&Calls> {
        self.calls.iter().find(|calls| calls.kind == FULL_QUEUE)
    }
}

impl Run {
    /// The share of the run, from 0 to 1, during which at least one thread waited.
    pub fn wait_share(&self) -> f64 {
        self.waiting.div_duration_f64(self.length.max(Duration::from_nanos(1)))
    }
}
