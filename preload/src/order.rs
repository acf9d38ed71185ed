//! Whether an event of ours would tie a stream to work that it does not wait for already.
//!
//! Anything on a blocking stream waits for the legacy stream's earlier work, and anything on the legacy
//! stream for all blocking streams'. A synchronize adds nothing to either, but our event would. It is harmless
//! only if the other side has had nothing since this stream's last work.
//!
//! So submissions are counted in *turns*, which the legacy stream and the others take alternately.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::driver::{self, Handle};

const MAX_STREAMS: usize = 16;

/// Even in a turn of the legacy stream's, and odd in one of the others'. It is zero before the first, and at
/// most [`FIRST`] + 1 during that.
static TURN: AtomicU64 = AtomicU64::new(0);
const FIRST: u64 = 2;

/// A stream. The default ones' handles mean another in each context.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stream {
    pub handle: Handle,
    context: Handle,
}

impl Stream {
    pub fn of(handle: Handle) -> Self {
        let is_default = handle == Handle::LEGACY || handle == Handle::PER_THREAD;
        Self {
            handle,
            context: is_default.then(driver::current_context).flatten().unwrap_or_default(),
        }
    }
}

fn side(stream: Handle) -> u64 {
    (stream != Handle::LEGACY).into()
}

/// Tells other threads of a submission before it is made, and returns its turn. Within a turn this only reads.
pub fn announce(stream: Handle) -> u64 {
    let next = |turn: u64| match turn {
        0 => Some(FIRST + side(stream)),
        _ => (turn % 2 != side(stream)).then_some(turn + 3),
    };
    TURN.fetch_update(SeqCst, SeqCst, next).map_or_else(|turn| turn, |old| next(old).unwrap_or(old))
}

/// The streams that a thread has lately submitted to, each with the turn in which it last did.
#[derive(Default)]
pub struct Turns(Vec<(Stream, u64)>);

impl Turns {
    pub fn note(&mut self, stream: Stream, turn: u64) {
        match self.0.iter_mut().find(|known| known.0 == stream) {
            Some(known) => known.1 = turn,
            None => {
                self.0.truncate(MAX_STREAMS - 1);
                self.0.insert(0, (stream, turn));
            }
        }
    }

    /// Whether it is certain that the other side has had nothing since this stream's last work.
    pub fn came_last(&self, stream: Handle) -> bool {
        let now = TURN.load(SeqCst);
        now == 0 || now == FIRST + side(stream) || self.0.contains(&(Stream::of(stream), now))
    }
}
