//! What other threads do that makes polling unsafe. It is all atomics, so a `fork` leaves nothing locked.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::driver::{self, Handle, SUCCESS, Status};

/// The number of graph captures in progress. A wait may be illegal then, and that is for the real
/// call to say.
static CAPTURES: AtomicUsize = AtomicUsize::new(0);

pub fn is_any_capturing() -> bool {
    CAPTURES.load(SeqCst) > 0
}

pub fn begin_capture(real: impl FnOnce() -> Status) -> Status {
    CAPTURES.fetch_add(1, SeqCst);
    let status = real();
    if status != SUCCESS {
        capture_is_over();
    }
    status
}

/// The status does not tell whether a capture ended, since a spoiled one ends with an error.
pub fn end_capture(stream: Handle, real: impl FnOnce() -> Status) -> Status {
    let was_capturing = driver::is_capturing(stream) == Some(true);
    let status = real();
    if was_capturing && driver::is_capturing(stream) == Some(false) {
        capture_is_over();
    }
    status
}

fn capture_is_over() {
    let _ = CAPTURES.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
}

/// The program's events that are being polled. A synchronize waits for the recording that it found,
/// but a query asks after the latest, which another thread could keep unfinished for ever.
static CLAIMS: [AtomicUsize; 64] = [const { AtomicUsize::new(FREE) }; 64];
const FREE: usize = 0;
const RECORDED_AGAIN: usize = usize::MAX;

pub struct Claim(&'static AtomicUsize);

impl Claim {
    pub fn new(event: Handle) -> Option<Self> {
        CLAIMS.iter().find(|claim| replace(claim, FREE, event.0)).map(Self)
    }

    pub fn holds(&self) -> bool {
        self.0.load(SeqCst) != RECORDED_AGAIN
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.store(FREE, SeqCst);
    }
}

/// Ends the claims on an event that is about to be recorded.
pub fn recording(event: Handle) {
    if event.0 != FREE {
        for claim in &CLAIMS {
            replace(claim, event.0, RECORDED_AGAIN);
        }
    }
}

fn replace(claim: &AtomicUsize, old: usize, new: usize) -> bool {
    claim.load(SeqCst) == old && claim.compare_exchange(old, new, SeqCst, SeqCst).is_ok()
}
