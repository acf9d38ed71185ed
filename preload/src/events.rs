//! Which of the program's events block when they are waited for. The driver does not tell.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gpunap_protocol::Mode;

use crate::driver::Handle;
use crate::locked::Locked;

pub const BLOCKING: u32 = 1;

/// Who made an event a blocking one.
#[derive(Clone, Copy, PartialEq)]
pub enum Blocking {
    ByProgram,
    ByMode,
}

impl Blocking {
    /// For an event that the program asks for with these flags.
    pub fn of_new(flags: u32, mode: Mode) -> Option<Self> {
        let by_mode = (mode == Mode::Block).then_some(Self::ByMode);
        if flags & BLOCKING != 0 { Some(Self::ByProgram) } else { by_mode }
    }
}

static EVENTS: Locked<BTreeMap<usize, Blocking>> = Locked::new(BTreeMap::new());

/// Most programs never make one, and are spared the lock.
static IS_ANY: AtomicBool = AtomicBool::new(false);

/// Notes an event that has been made, or with `None` destroyed.
pub fn note(event: Handle, blocking: Option<Blocking>) {
    if let Some(blocking) = blocking {
        IS_ANY.store(true, Relaxed);
        EVENTS.with(|events| events.insert(event.0, blocking));
    } else if IS_ANY.load(Relaxed) {
        EVENTS.with(|events| events.remove(&event.0));
    }
}

pub fn blocking(event: Handle) -> Option<Blocking> {
    IS_ANY.load(Relaxed).then(|| EVENTS.with(|events| events.get(&event.0).copied()))??
}
