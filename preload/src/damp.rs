//! Putting a program's own tight loop of queries to sleep.

use std::time::{Duration, Instant};

use gpunap::{WaitOptions, from_fn};
use gpunap_protocol::{Kind, Way};

use crate::driver::{NOT_READY, Status};
use crate::thread::with_thread;
use crate::{meter, process};

/// Queries count as a tight loop once they have gone on for the first time, each within the second of the
/// last one's return.
const LOOP: Duration = Duration::from_micros(30);
const TIGHT: Duration = Duration::from_micros(10);

/// With a late wake-up on top, a query takes at most 1 ms.
const LONGEST: Duration = Duration::from_micros(800);

/// Makes a query. In a tight loop it is repeated between sleeps, until it has news or its time is up.
pub fn query(mut real: impl FnMut() -> Status) -> Status {
    let (at, mut status) = (Instant::now(), real());
    with_thread(|thread| {
        let looping = thread
            .looping
            .take()
            .filter(|&(_, last, _)| at.saturating_duration_since(last) <= TIGHT);
        if status != NOT_READY {
            return;
        }
        let (since, _, mark) = looping
            .unwrap_or_else(|| (at, at, thread.mark.unwrap_or_else(|| thread.waiter.mark())));
        if at - since >= LOOP {
            let ledger = process::get().ledger;
            let before = ledger.map(|_| meter::read());
            let options = WaitOptions::new()
                .key(thread.history.key_of_loop())
                .launched(mark)
                .timeout(LONGEST);
            let has_news = from_fn(|| {
                status = real();
                status != NOT_READY
            });
            let _ = thread.waiter.wait_with(has_news, options);
            ledger.inspect(|ledger| {
                ledger.add(Kind::Query, Way::Polled, before.map(|before| meter::since(before, at)))
            });
        }
        if status == NOT_READY {
            thread.looping = Some((since, Instant::now(), mark));
        } else {
            thread.mark = None;
            thread.history.key(Kind::Query as u64);
        }
    });
    status
}
