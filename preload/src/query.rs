//! A program's own tight loop of queries, which is measured or, on request, put to sleep.

use std::time::{Duration, Instant};

use gpunap::{Mark, from_fn};
use gpunap_protocol::{Cost, Kind, Mode, Way};

use crate::driver::{NOT_READY, Status};
use crate::meter::Meter;
use crate::process;
use crate::thread::{self, Loop, Thread, with_thread};

/// Queries count as a tight loop once they have gone on for the first time, each within the second of the
/// last one's return.
const LOOP: Duration = Duration::from_micros(30);
const TIGHT: Duration = Duration::from_micros(10);

/// With a late wake-up on top, a query takes at most 1 ms.
const LONGEST: Duration = Duration::from_micros(800);

/// Makes a query. In a tight loop that is damped, it is repeated between sleeps, until it has news or its
/// time is up.
pub fn query(mut real: impl FnMut() -> Status) -> Status {
    let entered = Instant::now();
    let mut status = real();
    with_thread(|thread| {
        let so_far = thread.looping.take();
        if status != NOT_READY {
            return;
        }
        let now = Instant::now();
        let mut it = so_far.filter(|it| entered - it.last <= TIGHT).unwrap_or_else(|| {
            let launch = thread.mark.unwrap_or_else(|| thread.waiter.mark());
            Loop { began: now, last: now, counted: now, launch }
        });
        if now - it.counted >= LOOP {
            process::count(
                Kind::Query,
                Way::OwnLoop,
                0,
                Cost::spinning((now - it.counted).as_secs_f64()),
            );
            it.counted = now;
            thread.note_cpu(now);
        }
        let is_damped = process::get().settings().damp_polling && thread::mode() != Mode::Spin;
        if is_damped && now - it.began >= LOOP {
            status = sleep(thread, it.launch, now, &mut real);
            it.counted = Instant::now();
            thread.note_cpu(it.counted);
        }
        if status == NOT_READY {
            thread.looping = Some(Loop { last: Instant::now(), ..it });
        } else {
            thread.mark = None;
            thread.history.work(Kind::Query as u64);
        }
    });
    status
}

fn sleep(
    thread: &mut Thread,
    launch: Mark,
    began: Instant,
    mut real: impl FnMut() -> Status,
) -> Status {
    let (meter, mut status) = (Meter::start(&thread.waiter), NOT_READY);
    let options = thread.history.work_of_loop().options().launched(launch).timeout(LONGEST);
    let has_news = from_fn(|| {
        status = real();
        status != NOT_READY
    });
    let _ = thread.waiter.wait_with(has_news, options);
    let cost = meter.cost(&thread.waiter, began.elapsed(), Duration::ZERO);
    process::count(Kind::Query, Way::Polled, 1, cost);
    status
}
