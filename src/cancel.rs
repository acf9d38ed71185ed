//! Ending a sleep from elsewhere: by a cancel from another thread or a signal handler, or by an alarm
//! that the driver rings.

use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Wake, Waker};

use crate::sys;

const CANCELLED: u32 = 1;
const RUNG: u32 = 2;

#[derive(Debug, Default)]
struct Shared {
    /// What has happened, and the word that a thread sleeps on.
    word: sys::Word,
    /// The task that sleeps in place of a thread.
    task: Mutex<Option<Waker>>,
}

/// Ends a waiter's wait from elsewhere. Made by [`Waiter::canceller`](crate::Waiter::canceller).
#[derive(Clone, Debug)]
pub struct Canceller {
    shared: Arc<Shared>,
    /// The bits of the word that make it pending.
    heeds: u32,
    /// Counts the clones.
    clones: Arc<()>,
}

impl Canceller {
    /// Makes the wait in progress, or else the next one that finds its work unfinished, return
    /// [`Error::Cancelled`](crate::Error::Cancelled). The request ends that one wait.
    ///
    /// This takes no lock and allocates nothing, so a signal handler may call it.
    pub fn cancel(&self) {
        self.shared.word.fetch_or(CANCELLED, Ordering::Release);
        sys::wake(&self.shared.word);
    }

    /// Whether a request has been made and has not yet ended a wait.
    pub fn is_pending(&self) -> bool {
        self.shared.word.load(Ordering::Acquire) & self.heeds != 0
    }

    pub(crate) fn word(&self) -> &sys::Word {
        &self.shared.word
    }
}

/// The sleeper's side of cancels and alarms.
pub(crate) struct Bell {
    /// What ends a sleep.
    pub canceller: Canceller,
    /// What a clock is given, which is pending after either.
    pub either: Canceller,
}

impl Bell {
    /// One that has not rung.
    pub fn new() -> Self {
        let shared = Arc::<Shared>::default();
        let heeding = |heeds| Canceller { shared: shared.clone(), heeds, clones: Arc::default() };
        Self { canceller: heeding(CANCELLED), either: heeding(CANCELLED | RUNG) }
    }

    /// Whether anyone else holds a canceller. If not, every request made so far is visible.
    pub fn can_be_cancelled(&self) -> bool {
        let is_shared = Arc::strong_count(&self.canceller.clones) > 1;
        fence(Ordering::Acquire);
        is_shared
    }

    /// Consumes the pending cancel, if there is one.
    pub fn take_cancel(&self) -> bool {
        self.take(CANCELLED)
    }

    /// Whether any alarm has rung since this was last asked.
    pub fn take_ring(&self) -> bool {
        self.take(RUNG)
    }

    fn take(&self, bit: u32) -> bool {
        let word = self.either.word();
        word.load(Ordering::Acquire) & bit != 0 && word.fetch_and(!bit, Ordering::AcqRel) & bit != 0
    }

    /// Sets the task that an alarm wakes.
    #[cfg(feature = "tokio")]
    pub fn set_task(&self, task: Option<Waker>) {
        *self.either.shared.task.lock().unwrap_or_else(PoisonError::into_inner) = task;
    }

    pub(crate) fn new_alarm(&self) -> Alarm {
        Alarm(Arc::new(Ringer { shared: self.either.shared.clone(), is_over: false.into() }))
    }
}

/// One wait's alarm. Once dropped, it wakes nobody.
pub(crate) struct Alarm(Arc<Ringer>);

struct Ringer {
    shared: Arc<Shared>,
    /// Whether it has rung or been dropped.
    is_over: AtomicBool,
}

impl Alarm {
    /// What rings it.
    pub fn waker(&self) -> Waker {
        self.0.clone().into()
    }

    pub fn has_rung(&self) -> bool {
        self.0.is_over.load(Ordering::Acquire)
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.0.is_over.store(true, Ordering::Release);
    }
}

impl Wake for Ringer {
    fn wake(self: Arc<Self>) {
        if !self.is_over.swap(true, Ordering::AcqRel) {
            self.shared.word.fetch_or(RUNG, Ordering::Release);
            let task = self.shared.task.lock().unwrap_or_else(PoisonError::into_inner).take();
            task.map_or_else(|| sys::ring(&self.shared.word), Waker::wake);
        }
    }
}
