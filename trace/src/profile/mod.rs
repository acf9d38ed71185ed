//! The waits in a profile: a PyTorch export, the CSV of nsys, or a trace.
//!
//! A profile's reader turns it into events, in any order. The timeline gives each call its GPU activity and puts
//! the calls in order. `waits` picks those that waited, and the tally makes workloads of them.

mod event;
mod field;
mod nsys;
mod pytorch;
mod recorded;
mod sorter;
mod source;
mod tally;
mod threads;
mod timeline;
mod waits;

use std::path::Path;
use std::time::Duration;

use crate::error::{Problem, TraceError};
use crate::sheet::Sheet;
use crate::workload::Workload;
use source::Source;
use timeline::Timeline;

/// A program's waits for the GPU.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// The file's name, less `.gz` and `.csv` or `.json`.
    pub name: String,
    /// A workload for each thread, the one that waited longest first. Of more than eight threads, the eighth
    /// workload holds all but seven, one after another.
    pub workloads: Vec<Workload>,
    /// The waits' part in the run, if the file says when they were made.
    pub run: Option<Run>,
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
    /// The waits of all threads by their kind of call, the longest total first.
    pub calls: Vec<Calls>,
    /// Whether copies and frees were judged by their length, since the profile has no GPU activity.
    pub is_estimate: bool,
}

/// The waits in one kind of call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Calls {
    /// `stream`, `event`, `context`, `copy`, `free`, `launch` or `other`.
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
        let path = path.as_ref();
        read(path).map_err(|problem| TraceError { path: path.to_owned(), problem })
    }
}

impl Run {
    /// The share of the run, from 0 to 1, during which at least one thread waited.
    pub fn wait_share(&self) -> f64 {
        self.waiting.div_duration_f64(self.length.max(Duration::from_nanos(1)))
    }
}

fn read(path: &Path) -> Result<Profile, Problem> {
    let Source { head, text, length } = Source::open(path)?;
    let name = name(path);
    let mut timeline = Timeline::default();
    if pytorch::recognises(&head) {
        pytorch::read(text, &mut timeline)?;
    } else if let Some(separator) = nsys::separator(&head) {
        nsys::read(&head, text, separator, &mut timeline)?;
    } else if Sheet::find(&head).is_ok() {
        return recorded::read(name, &crate::reader::load(text, length)?);
    } else if head.trim().is_empty() {
        return Err("the file is empty".into());
    } else if let Some(line) = head.lines().find(|line| line.starts_with("SKIPPED:")) {
        return Err(
            format!("nsys wrote no report of CUDA calls: {:?}", format!("{line:.200}")).into()
        );
    } else {
        return Err("no header row with a duration_us column was found, so it is no trace; nor is it a \
                    PyTorch export or the output of `nsys stats --report cuda_api_trace --format csv`"
            .into());
    }
    waits::find(name, timeline)
}

fn name(path: &Path) -> String {
    let has =
        |path: &Path, ending| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending));
    let stem = |path: &Path| path.with_extension("");
    let path = if has(path, "gz") { stem(path) } else { path.to_owned() };
    let path = if has(&path, "csv") || has(&path, "json") { stem(&path) } else { path };
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
