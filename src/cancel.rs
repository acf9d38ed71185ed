//! Ending a wait from another thread or a signal handler.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering, fence};

use crate::sys;

/// Ends a waiter's wait from elsewhere. Made by [`Waiter::canceller`](crate::Waiter::canceller).
#[derive(Clone, Debug)]
pub struct Canceller {
    /// 1 while a request is pending, and the word that a sleeper waits on.
    request: Arc<AtomicU32>,
}

impl Canceller {
    pub(crate) fn new() -> Self {
        Self { request: Arc::default() }
    }

    /// Makes the wait in progress, or else the next one that finds its work unfinished, return
    /// [`Error::Cancelled`](crate::Error::Cancelled). The request ends that one wait.
    ///
    /// This takes no lock and allocates nothing, so a signal handler may call it.
    pub fn cancel(&self) {
        self.request.store(1, Ordering::Release);
        sys::wake(&self.request);
    }

    /// Whether a request has been made and has not yet ended a wait.
    pub fn is_pending(&self) -> bool {
        self.request.load(Ordering::Acquire) != 0
    }

    /// Consumes the pending request, if there is one.
    pub(crate) fn take(&self) -> bool {
        self.is_pending() && self.request.swap(0, Ordering::AcqRel) != 0
    }

    /// Whether anyone else holds a handle. If not, every request made so far is visible.
    pub(crate) fn is_shared(&self) -> bool {
        let shared = Arc::strong_count(&self.request) > 1;
        fence(Ordering::Acquire);
        shared
    }

    pub(crate) fn word(&self) -> &AtomicU32 {
        &self.request
    }
}
