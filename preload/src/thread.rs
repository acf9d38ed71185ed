//! What a thread of the program does at a launch and at a wait.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use gpunap::internals::Scope;
use gpunap::{Mark, WaitOptions, Waiter, from_fn};
use gpunap_protocol::{Kind, Nap};

use crate::driver::{self, Handle, SUCCESS, Status};
use crate::history::{History, Submission};
use crate::meter::{self, MeteredClock};
use crate::watch::{Target, Watch};
use crate::{hazards, process};

/// After a wait that another thread's work overtook, this many are left to the driver, and twice as
/// many after each further one. Threads that share a stream would otherwise wait for each other's
/// work, and leave the GPU idle while they all prepare the next.
const MIN_HOLD_OFF: u32 = 4;
const MAX_HOLD_OFF: u32 = 1024;

struct Thread {
    waiter: Waiter,
    history: History,
    /// The last launch since the last wait.
    mark: Option<Mark>,
    hold_off: u32,
    held_off: u32,
}

thread_local! {
    static THREAD: RefCell<Option<Thread>> = const { RefCell::new(None) };
}

/// Gives `None` while the thread is ending, and within a call that comes from inside our own, as a
/// profiler's may.
fn with_thread<T>(act: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    process::guarded(|| {
        let lend = |thread: &RefCell<Option<Thread>>| {
            let mut thread = thread.try_borrow_mut().ok()?;
            if thread.is_none() {
                *thread = Thread::new();
            }
            thread.as_mut().map(act)
        };
        THREAD.try_with(lend).ok()?
    })
}

/// Notes work that the driver has accepted.
pub fn submitted(submission: Submission) {
    with_thread(|thread| {
        thread.history.submitted(submission);
        if submission.takes_time {
            thread.mark = Some(thread.waiter.mark());
        }
    });
}

/// A wait, up to the real call.
struct Begun {
    key: u64,
    admitted: u64,
    at: Instant,
    way: Way,
    /// It lasts through the real call. The program made that before any capture that has begun since.
    _relaxed: Option<Scope>,
}

enum Way {
    /// Left to the driver.
    Aside,
    Taken {
        waited: Duration,
    },
    /// Taken and over, and the real call would now fail and destroy another thread's capture.
    Complete,
}

/// Makes a call that waits for `target`, once there is nothing left for it to wait for.
pub fn wait(kind: Kind, target: Target, real: impl FnOnce() -> Status) -> Status {
    let Some(begun) = with_thread(|thread| thread.begin(kind, target)) else { return real() };
    let status = if matches!(begun.way, Way::Complete) { SUCCESS } else { real() };
    if status == SUCCESS {
        with_thread(|thread| thread.end(kind, target, &begun));
    }
    status
}

impl Thread {
    fn new() -> Option<Self> {
        let waiter =
            process::get().settings.builder().clock(MeteredClock::default()).build().ok()?;
        Some(Self { waiter, history: History::new(), mark: None, hold_off: 0, held_off: 0 })
    }

    fn begin(&mut self, kind: Kind, target: Target) -> Begun {
        let (at, mark) = (Instant::now(), self.mark.take());
        if let Some(ledger) = process::get().ledger {
            ledger.count(kind);
        }
        let key = self.history.key(kind as u64);
        let admitted = self.history.admit(key);
        let mut begun = Begun { key, admitted, at, way: Way::Aside, _relaxed: None };
        if self.held_off < self.hold_off {
            self.held_off += 1;
        } else if self.history.is_worth_taking(admitted)
            && !hazards::is_any_capturing()
            && let Some(relaxed) = driver::relaxed()
            && let Some(watch) = Watch::start(target, |it| self.history.follows_its_own(it))
        {
            let options = WaitOptions::new().key(key);
            let options = mark.map_or(options, |mark| options.launched(mark));
            begun.way = self.take(kind, &watch, options, at);
            begun._relaxed = Some(relaxed);
        }
        begun
    }

    fn take(&mut self, kind: Kind, watch: &Watch, options: WaitOptions<'_>, at: Instant) -> Way {
        let before = process::get().ledger.map(|ledger| (ledger, meter::read()));
        // With no timeout, no canceller and a poll that cannot fail, neither can this.
        let _ = self.waiter.wait_with(from_fn(|| watch.is_over()), options);
        let waited = at.elapsed();
        if let Some((ledger, before)) = before {
            let (slept, cpu) = meter::read();
            let (slept, cpu) = (slept - before.0, cpu.saturating_sub(before.1));
            ledger.add(kind, Nap { waited, slept, cpu });
        }
        if hazards::is_any_capturing() {
            return if watch.has_succeeded() { Way::Complete } else { Way::Taken { waited } };
        }
        let longer = (2 * self.hold_off).clamp(MIN_HOLD_OFF, MAX_HOLD_OFF);
        (self.hold_off, self.held_off) = (if watch.was_overtaken() { longer } else { 0 }, 0);
        Way::Taken { waited }
    }

    fn end(&mut self, kind: Kind, target: Target, begun: &Begun) {
        let time = match begun.way {
            Way::Taken { waited } => waited,
            Way::Aside | Way::Complete => begun.at.elapsed(),
        };
        self.history.lasted(begun.admitted, time);
        if matches!(target, Target::Context(_) | Target::Stream(Handle::LEGACY)) {
            self.history.legacy_is_done();
        }
        process::get().record(kind, begun.key, time);
    }
}
