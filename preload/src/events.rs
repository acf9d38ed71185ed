//! Which of the program's events block when they are waited for. The driver does not tell.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::driver::Handle;
use crate::locked::Locked;

pub const BLOCKING: u32 = 1;

static EVENTS: Locked<BTreeSet<usize>> = Locked::new(BTreeSet::new());

/// Most programs never make one, and are spared the lock.
static IS_ANY: AtomicBool = AtomicBool::new(false);

/// Notes an event that has been made with these flags, or destroyed with none.
pub fn note(event: Handle, flags: u32) {
    if flags & BLOCKING != 0 {
        IS_ANY.store(true, Relaxed);
        EVENTS.with(|events| events.insert(event.0));
    } else if IS_ANY.load(Relaxed) {
        EVENTS.with(|events| events.remove(&event.0));
    }
}

pub fn is_blocking(event: Handle) -> bool {
    IS_ANY.load(Relaxed) && EVENTS.with(|events| events.contains(&event.0)) == Some(true)
}
