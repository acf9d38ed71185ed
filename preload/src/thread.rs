//! What is kept for each thread of the program, and what a thread does at a launch.

use std::cell::RefCell;
use std::time::Instant;

use gpunap::{Mark, Waiter};
use gpunap_protocol::{Kind, Mode};

use crate::driver::{Event, SUCCESS, Status};
use crate::history::{History, Submission};
use crate::meter::MeteredClock;
use crate::pace::Pacer;
use crate::{claims, process};

const MAX_HOLD_OFF: u32 = 1024;

pub struct Thread {
    pub waiter: Waiter,
    pub history: History,
    pub pacer: Pacer,
    pub pin: Option<Event>,
    /// The last launch since the last wait.
    pub mark: Option<Mark>,
    /// For a loop of queries: when it began, when its last query returned, and the launch before it.
    pub looping: Option<(Instant, Instant, Mark)>,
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
    let is_backlog = |thread: &RefCell<Option<Box<Thread>>>| {
        thread
            .try_borrow()
            .is_ok_and(|thread| thread.as_ref().is_some_and(|it| it.pacer.is_backlog()))
    };
    let from = (THREAD.try_with(is_backlog) == Ok(true)).then(Instant::now);
    let status = real();
    if status == SUCCESS {
        let took = from.map(|from| from.elapsed());
        with_thread(|thread| {
            thread.history.submitted(submission, legacy_submissions);
            if submission.takes_time {
                thread.mark = Some(thread.waiter.mark());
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
        Some(Box::new(Self {
            waiter,
            history,
            pacer,
            pin: None,
            mark: None,
            looping: None,
            hold_off: HoldOff::default(),
        }))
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
