//! Which calls waited for the GPU, and under what key.

use gpunap::internals::{History, Work};

use super::event::{Ends, Event, Kind};
use super::tally::{Tally, Wait};
use super::timeline::Timeline;
use super::{FULL_QUEUE, Profile};
use crate::error::Problem;

/// A call that only queues work returns within this many nanoseconds. Most take 5 to 30 µs under a profiler.
const PROMPT: i64 = 50_000;

/// The driver's queue holds about a thousand launches, and some take two places. Fewer than this cannot fill it.
const LAUNCHES: u32 = 500;

/// The same for small uploads from pageable memory, of which the queue holds 68.
const UPLOADS: u32 = 60;

/// Without GPU activity to go by, a longer free is taken for a library that starts up, which takes up to seconds.
const START_UP: i64 = 500_000_000;

/// What a thread has done.
#[derive(Clone, Default)]
struct Thread {
    history: History,
    /// The number of submissions since the last wait.
    submissions: u32,
    /// The last call that was not within another.
    outer: Option<Event>,
}

impl Thread {
    fn submit(&mut self, call: &Event) {
        self.history.submitted(call.print, call.size);
        self.submissions = self.submissions.saturating_add(1);
    }

    /// Begins a wait, and gives its work.
    fn wait(&mut self, kind: Kind) -> Work {
        // A launch waits for one place in the queue, and not for the work before it.
        if kind == Kind::Launch {
            return Work::named(kind as u64);
        }
        let work = self.history.work(kind as u64);
        self.history.waited();
        self.submissions = 0;
        work
    }
}

/// As what kind of call one waited and for how long, if it did. `busy_until` is the end of its process's earlier work.
fn waited(call: &Event, thread: &Thread, busy_until: i64) -> Option<(Kind, i64)> {
    let is_slow = call.length() > PROMPT;
    let while_busy = (busy_until > call.start).then(|| busy_until.min(call.end) - call.start);
    let for_room = |entries: u32| {
        let length = while_busy.filter(|_| is_slow && thread.submissions > entries);
        length.map(|length| (Kind::Launch, length))
    };
    let whole = Some((call.kind, call.length()));
    match (call.kind, call.ends) {
        (Kind::Stream | Kind::Event | Kind::Context, _) => whole,
        (Kind::Free, _) => while_busy.map(|length| (Kind::Free, length)),
        (Kind::Activity, _) => None,
        (Kind::Launch, _) | (_, Ends::Devices) => for_room(LAUNCHES),
        (Kind::Copy, _) | (Kind::AsyncCopy, Ends::ToPageable) => whole,
        // An upload returns once its last piece is staged, which is before the GPU has it. One that is too
        // small to have a size is a single piece, which is queued as a launch is.
        (Kind::AsyncCopy, Ends::FromPageable) => {
            for_room(UPLOADS).filter(|_| call.size == 0).or(whole.filter(|_| is_slow))
        }
        (Kind::AsyncCopy, Ends::Other) if call.gpu_end <= call.end => whole.filter(|_| is_slow),
        (Kind::AsyncCopy, Ends::Other) => for_room(LAUNCHES),
    }
}

fn name(kind: Kind) -> &'static str {
    match kind {
        Kind::Stream => "stream",
        Kind::Event => "event",
        Kind::Context => "context",
        Kind::Copy | Kind::AsyncCopy => "copy",
        Kind::Free => "free",
        Kind::Launch | Kind::Activity => FULL_QUEUE,
    }
}

/// Keeps up to `room` waits for replay.
pub(super) fn find(profile: String, timeline: Timeline, room: usize) -> Result<Profile, Problem> {
    let Timeline { events, threads, span, has_activity, has_cuda, foreign } = timeline;
    let mut histories = vec![Thread::default(); threads.all.len()];
    // Without GPU activity, a process counts as busy from a submission to its next wait.
    let (mut processes, mut unclaimed) = (vec![i64::MIN; threads.all.len()], i64::MIN);
    let (mut tally, mut is_estimate) = (Tally::new(&threads, room), false);
    events.in_order(|call| {
        if call.kind == Kind::Activity {
            unclaimed = unclaimed.max(call.gpu_end);
            return Ok(());
        }
        let thread = call.thread as usize;
        let (history, busy_until) =
            (&mut histories[thread], &mut processes[threads.all[thread].process]);
        let is_inner = history.outer.is_some_and(|outer| call.is_within(&outer));
        if !is_inner {
            history.outer = Some(call);
        }
        is_estimate |= !has_activity && matches!(call.kind, Kind::AsyncCopy | Kind::Free);
        if !has_activity && call.kind == Kind::Free && call.length() > START_UP {
            *busy_until = i64::MIN;
        }
        let wait = waited(&call, history, unclaimed.max(*busy_until)).filter(|_| !is_inner);
        let submits = matches!(call.kind, Kind::Launch | Kind::Copy | Kind::AsyncCopy);
        if submits && (!is_inner || call.gpu_end != 0) {
            history.submit(&call);
            *busy_until = if has_activity { call.gpu_end.max(*busy_until) } else { i64::MAX };
        }
        if let Some((kind, length)) = wait {
            let Work { key, size } = history.wait(kind);
            let time = call.start..call.start + length;
            tally.add(Wait { thread: call.thread, kind: name(kind), time, key, size });
            if !has_activity && kind != Kind::Launch {
                *busy_until = i64::MIN;
            }
        }
        Ok(())
    })?;
    if !tally.is_empty() {
        return Ok(tally.finish(profile, span, is_estimate));
    }
    Err(match foreign {
        _ if has_cuda => {
            let unsure = match is_estimate {
                true => {
                    " Without GPU activity, copies and frees are judged by their length, and a free of over \
                         0.5 s is taken for a start-up; with nsys, add the report cuda_gpu_trace."
                }
                false => "",
            };
            format!(
                "the profile has no CUDA wait: none of its CUDA calls waited for the GPU.{unsure} A loop of \
                 queries is not seen as a wait; `gpunap run --report` measures one"
            )
            .into()
        }
        Some(call) => {
            let whose = if call.starts_with("hip") {
                "AMD's HIP (ROCm)"
            } else {
                "another vendor's runtime"
            };
            format!("the profile is of {whose}, with calls such as {call:?}; gpunap waits only for NVIDIA's CUDA").into()
        }
        None if has_activity && span.is_none() => {
            "the file has GPU activity and no CUDA call; with nsys, pass the same run's report \
             cuda_api_trace next to it"
                .into()
        }
        None => "the profile has no CUDA wait, and no CUDA call at all; record one with \
                 ProfilerActivity.CUDA in PyTorch, or with the report cuda_api_trace in nsys"
            .into(),
    })
}
