//! The engines, with all that they have learned. A thread borrows one for each wait, and never waits for one.
//!
//! It takes the one that it had last, or else the first that is free. So a new thread starts with what others have
//! learned, and threads that wait at the same time come to have one each.

use std::sync::{Mutex, MutexGuard};

use gpunap::internals::Watcher;

/// Any more waits at one time are left to spin.
const SEATS: usize = 4096;

pub type Seat = MutexGuard<'static, Option<Box<Watcher>>>;

pub struct Pool([Mutex<Option<Box<Watcher>>>; SEATS]);

impl Pool {
    pub const fn new() -> Self {
        Self([const { Mutex::new(None) }; SEATS])
    }

    /// `usual` is the thread's own note of its seat.
    pub fn borrow(&'static self, usual: &mut usize, new: impl FnOnce() -> Watcher) -> Option<Seat> {
        let take = |place: usize| Some((place, self.0[place].try_lock().ok()?));
        let mut seat;
        (*usual, seat) = take(*usual).or_else(|| (0..SEATS).find_map(take))?;
        seat.get_or_insert_with(|| Box::new(new()));
        Some(seat)
    }
}
