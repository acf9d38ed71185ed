//! Adding up waits, and making a few workloads of them.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::Duration;

use super::event::hash;
use super::threads::Threads;
use super::{Calls, FULL_QUEUE, Profile, Run};
use crate::workload::Workload;

/// More workloads would be too many to read, and to replay on a GPU.
const MAX_WORKLOADS: usize = 8;

/// Later waits are counted, and not kept for replay.
const MAX_KEPT: usize = 1_000_000;

pub(super) struct Wait {
    pub thread: u32,
    pub kind: &'static str,
    /// In nanoseconds.
    pub time: Range<i64>,
    pub key: u64,
    pub size: Option<u64>,
}

struct Kept {
    thread: u32,
    key: u32,
    nanos: u64,
    size: Option<u64>,
}

pub(super) struct Tally<'a> {
    threads: &'a Threads,
    kept: Vec<Kept>,
    /// The most waits to keep.
    room: usize,
    /// Each thread's total, if it has waited.
    waited: Vec<Option<Duration>>,
    calls: Vec<Calls>,
    /// The time for which any thread has waited, and the end of that.
    waiting: Duration,
    until: i64,
}

fn length(time: Range<i64>) -> Duration {
    Duration::from_nanos(time.end.saturating_sub(time.start).max(0).unsigned_abs())
}

/// Adds a wait to those of its kind, and keeps the longest total first.
pub(super) fn count(all: &mut Vec<Calls>, kind: &'static str, time: Duration) {
    match all.iter_mut().find(|calls| calls.kind == kind) {
        Some(calls) => (calls.waits, calls.time) = (calls.waits + 1, calls.time + time),
        None => all.push(Calls { kind, waits: 1, time }),
    }
    all.sort_by_key(|calls| Reverse(calls.time));
}

impl<'a> Tally<'a> {
    pub fn new(threads: &'a Threads, room: usize) -> Self {
        let waited = vec![None; threads.all.len()];
        Self {
            threads,
            kept: Vec::new(),
            room: room.min(MAX_KEPT),
            waited,
            calls: Vec::new(),
            waiting: Duration::ZERO,
            until: i64::MIN,
        }
    }

    /// Waits must come in the order in which they began.
    pub fn add(&mut self, Wait { thread, kind, time, key, size }: Wait) {
        self.waiting += length(time.start.max(self.until)..time.end);
        self.until = self.until.max(time.end);
        let time = length(time);
        *self.waited[thread as usize].get_or_insert_default() += time;
        count(&mut self.calls, kind, time);
        if kind != FULL_QUEUE && self.kept.len() < self.room {
            // Each thread learns by itself, also where several share a workload.
            let key = hash((thread, key)) as u32;
            self.kept.push(Kept { thread, key, nanos: time.as_nanos() as u64, size });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// The longest total of any one thread.
    pub fn longest(&self) -> Duration {
        self.waited.iter().flatten().copied().max().unwrap_or_default()
    }

    pub fn finish(mut self, name: String, span: Option<Range<i64>>, is_estimate: bool) -> Profile {
        self.kept.sort_by_key(|wait| (Reverse(self.waited[wait.thread as usize]), wait.thread));
        let threads = self.waited.iter().flatten().count();
        let groups: Vec<&[Kept]> = self.kept.chunk_by(|a, b| a.thread == b.thread).collect();
        let alone = if groups.len() > MAX_WORKLOADS { MAX_WORKLOADS - 1 } else { groups.len() };
        let workload = |name: String, waits: &[Kept]| {
            let kernels = waits.iter().map(|it| (it.key.into(), Duration::from_nanos(it.nanos)));
            Workload::keyed(name, kernels).with_sizes(waits.iter().map(|wait| wait.size))
        };
        let own = groups[..alone].iter().map(|&waits| match threads {
            1 => workload(name.clone(), waits),
            _ => workload(
                format!("{name} thread {}", self.threads.label(waits[0].thread as usize)),
                waits,
            ),
        });
        let rest = &self.kept[groups[..alone].iter().map(|waits| waits.len()).sum()..];
        let shared = (!rest.is_empty())
            .then(|| workload(format!("{name} {} other threads", groups.len() - alone), rest));
        let workloads = own.chain(shared).collect();

        let Self { calls, waiting, .. } = self;
        let run = span.map(|span| Run {
            length: length(span).max(waiting),
            waiting,
            threads,
            is_estimate,
        });
        Profile { name, workloads, calls, run, is_cut: false }
    }
}
