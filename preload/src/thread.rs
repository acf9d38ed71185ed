//! What is kept for each thread of the program, and what a thread does at a launch.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use gpunap::{Mark, Waiter};
use gpunap_protocol::{Cost, Kind, Mode, Way};

use crate::clock::MeteredClock;
use crate::driver::{Event, SUCCESS, Status};
use crate::history::{History, Submission};
use crate::pace::{Pacer, SLOW_LAUNCH};
use crate::{claims, process};

const MAX_HOLD_OFF: u32 = 1024;

/// No queue is full with fewer submissions than this.
const SMALLEST_QUEUE: u32 = 64;

/// How often a thread notes the process's CPU time, which takes a system call.
const CPU_PERIOD: Duration = Duration::from_millis(50);

/// Queries in a row that found the work unfinished.
#[derive(Clone, Copy)]
pub struct Loop {
    pub began: Instant,
    /// When the last one returned, and up to when their time has been counted.
    pub last: Instant,
    pub counted: Instant,
    pub launch: Mark,
}

pub struct Thread {
    pub waiter: Waiter,
    pub history: History,
    pub pacer: Pacer,
    pub pin: Option<Event>,
    /// The last launch since the last wait.
    pub mark: Option<Mark>,
    /// The number of submissions since then.
    pub submissions: u32,
    pub looping: Option<Loop>,
    cpu_noted: Instant,
    pub hold_off: HoldOff,
}

thread_local! {
    static THREAD: RefCell<Option<Box<Thread>>> = const { RefCell::new(None) };
}

/// Gives `None` while the thread is ending, and within a call that comes from inside our own, as a
/// profiler's may.
pub fn with_thread<T>(act: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    process::guarded(|| {
        let lend = |thread: &RefCell<Option<Box<Thread>>>| {
            let mut thread = thread.try_borrow_mut().ok()?;
            if thread.is_none() {
                *thread = Thread::new();
            }
            thread.as_deref_mut().map(act)
        };
        THREAD.try_with(lend).ok()?
    })
}

/// Makes a call that adds work to a stream.
pub fn submit(submission: Submission, real: impl FnOnce() -> Status) -> Status {
    let is_napping = process::get().settings.mode == Mode::Nap;
    let legacy_submissions = submission.announce();
    claims::submitting(submission.stream);
    let may_stall = |thread: &Thread| {
        if is_napping { thread.pacer.is_backlog() } else { thread.submissions >= SMALLEST_QUEUE }
    };
    let from =
        THREAD.try_with(|it| it.try_borrow().is_ok_and(|it| it.as_deref().is_some_and(may_stall)));
    let from = (from == Ok(true)).then(Instant::now);
    let status = real();
    if status == SUCCESS {
        let took = from.map(|from| from.elapsed());
        with_thread(|thread| {
            thread.history.submitted(submission, legacy_submissions);
            if submission.takes_time {
                thread.mark = Some(thread.waiter.mark());
            }
            thread.submissions = thread.submissions.saturating_add(1);
            if let Some((from, took)) = from.zip(took) {
                if took > SLOW_LAUNCH {
                    let way = if is_napping { Way::FullQueue } else { Way::Mode };
                    process::count(
                        Kind::Launch,
                        way,
                        0,
                        Cost::spinning((took - SLOW_LAUNCH).as_secs_f64()),
                    );
                }
                thread.note_cpu(from);
            }
            if is_napping {
                thread.pacer.submitted(submission.stream, took);
            }
        });
    }
    status
}

impl Thread {
    #[inline(never)]
    fn new() -> Option<Box<Self>> {
        let waiter =
            process::get().settings.builder().clock(MeteredClock::default()).build().ok()?;
        let (history, pacer) = (History::new(), Pacer::default());
        process::note_cpu();
        Some(Box::new(Self {
            waiter,
            history,
            pacer,
            pin: None,
            mark: None,
            submissions: 0,
            looping: None,
            cpu_noted: Instant::now(),
            hold_off: HoldOff::default(),
        }))
    }

    pub fn note_cpu(&mut self, now: Instant) {
        if now.saturating_duration_since(self.cpu_noted) >= CPU_PERIOD {
            self.cpu_noted = now;
            process::note_cpu();
        }
    }
}

/// A wait that another thread's work has overtaken can no longer block. After one that needed to, the next is
/// left to the driver from its start, and twice as many after each further one.
#[derive(Default)]
pub struct HoldOff {
    length: u32,
    served: u32,
}

impl HoldOff {
    /// Counts a wait, and returns whether to leave it to the driver. An event's would spin there.
    pub fn applies_to(&mut self, kind: Kind) -> bool {
        let applies = kind != Kind::Event && self.served < self.length;
        self.served += u32::from(applies);
        applies
    }

    pub fn note(&mut self, is_needed: bool) {
        let length = if is_needed { (2 * self.length).clamp(1, MAX_HOLD_OFF) } else { 0 };
        *self = Self { length, served: 0 };
    }
}
