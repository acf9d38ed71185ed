//! What threads are polling in place of a call that they have yet to make.
//!
//! A call that is put off would also wait for whatever other threads add meanwhile, which may in turn wait
//! for it. So a thread that adds work *overtakes* the claims on it. A synchronize then polls on and leaves
//! the real call out. A copy or an event's wait cannot be left out, so the thread *gives way*: it wakes the
//! claim's thread, and lets that make its call first. It does the same for a synchronize whose work is done, and
//! which has gone on to the real call.
//!
//! It is all atomics, so a `fork` leaves nothing locked.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use gpunap::internals::Bell;
use gpunap::{Clock, SystemClock};
use gpunap_protocol::{Cost, Kind, Way};

use crate::driver::{self, Handle};
use crate::process;

/// The longest that a thread gives way for: until the other is about to make its call, and then for that
/// call to reach the driver's queue.
const WAKING: Duration = Duration::from_millis(200);
const CALLING: Duration = Duration::from_millis(2);

/// A call whose work is done returns within this long, so a thread that gives way sleeps only after that, and for
/// as long at a time.
const RETURNING: Duration = Duration::from_micros(50);

const FREE: u32 = 0;
const TAKEN: u32 = 1;
const POLLING: u32 = 2;
const IN_CALL: u32 = 3;

/// What a call waits for.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Stream(Handle),
    Event(Handle),
    Context,
}

struct Place {
    state: AtomicU32,
    is_overtaken: AtomicBool,
    /// Whether its thread is in a query that must end before the claim is overtaken.
    is_asking: AtomicBool,
    /// The stream or event, or zero for a whole context.
    handle: AtomicUsize,
    /// Zero for an event.
    context: AtomicUsize,
    /// How many streams its thread has lately used.
    streams: AtomicUsize,
    follows_legacy: AtomicBool,
    must_go_first: AtomicBool,
    /// Until when its call is given way to, in nanoseconds by [`now`].
    calls_until: AtomicU64,
    bell: OnceLock<Bell>,
}

static PLACES: [Place; 64] = [const {
    Place {
        state: AtomicU32::new(FREE),
        is_overtaken: AtomicBool::new(false),
        is_asking: AtomicBool::new(false),
        handle: AtomicUsize::new(0),
        context: AtomicUsize::new(0),
        streams: AtomicUsize::new(0),
        follows_legacy: AtomicBool::new(false),
        must_go_first: AtomicBool::new(false),
        calls_until: AtomicU64::new(0),
        bell: OnceLock::new(),
    }
}; 64];

/// The number of claims, and of the places that have ever been used.
static CLAIMS: AtomicUsize = AtomicUsize::new(0);
static USED: AtomicUsize = AtomicUsize::new(0);

impl Place {
    fn change(&self, from: u32, to: u32) -> bool {
        self.state.load(SeqCst) == from
            && self.state.compare_exchange(from, to, SeqCst, SeqCst).is_ok()
    }

    fn overtake(&self) {
        self.is_overtaken.store(true, SeqCst);
        let began = now();
        while self.is_asking.load(SeqCst) && now() < began + WAKING.as_nanos() as u64 {
            std::thread::yield_now();
        }
        if !self.must_go_first.load(SeqCst) {
            return;
        }
        let is_pending = || match self.state.load(SeqCst) {
            POLLING => now() < began + WAKING.as_nanos() as u64,
            IN_CALL => now() < self.calls_until.load(SeqCst),
            _ => false,
        };
        if is_pending() {
            self.bell.get().inspect(|bell| bell.canceller.cancel());
            let mut clock = SystemClock::new();
            while is_pending() {
                if now() < began + RETURNING.as_nanos() as u64 {
                    std::thread::yield_now();
                } else {
                    clock.sleep(RETURNING, None);
                }
            }
            clock.end_wait();
            let added = (now() - began) as f64 / 1e9;
            process::count(
                Kind::Launch,
                Way::Polled,
                0,
                Cost { added, added_bound: added, ..Cost::default() },
            );
        }
    }

    /// Whether overtaking it would change anything.
    fn is_open(&self) -> bool {
        matches!(self.state.load(SeqCst), POLLING | IN_CALL)
            && (self.must_go_first.load(SeqCst)
                || !self.is_overtaken.load(SeqCst)
                || self.is_asking.load(SeqCst))
    }
}

fn now() -> u64 {
    process::get().started.elapsed().as_nanos() as u64
}

pub struct Claim(&'static Place);

impl Claim {
    /// A claim that `must_go_first` is for a call that cannot be left out.
    pub fn new(
        target: Target,
        context: Handle,
        follows_legacy: bool,
        must_go_first: bool,
    ) -> Option<Self> {
        let index = PLACES.iter().position(|place| place.change(FREE, TAKEN))?;
        let place = &PLACES[index];
        let (handle, context) = match target {
            Target::Stream(stream) => (stream, context),
            Target::Event(event) => (event, Handle::NULL),
            Target::Context => (Handle::NULL, context),
        };
        place.is_overtaken.store(false, SeqCst);
        place.handle.store(handle.0, SeqCst);
        place.context.store(context.0, SeqCst);
        place.follows_legacy.store(follows_legacy, SeqCst);
        place.must_go_first.store(must_go_first, SeqCst);
        place.bell.get_or_init(Bell::new).take_cancel();
        USED.fetch_max(index + 1, SeqCst);
        CLAIMS.fetch_add(1, SeqCst);
        place.state.store(POLLING, SeqCst);
        Some(Self(place))
    }

    /// Notes how many streams this thread uses, and returns how many the others that wait in its context do.
    pub fn count_streams(&self, own: usize) -> usize {
        self.0.streams.store(own, SeqCst);
        let context = self.0.context.load(SeqCst);
        let beside =
            PLACES[..USED.load(SeqCst)].iter().filter(|it| it.context.load(SeqCst) == context);
        beside.map(|place| place.streams.load(SeqCst)).sum::<usize>().saturating_sub(own)
    }

    pub fn is_overtaken(&self) -> bool {
        self.0.is_overtaken.load(SeqCst)
    }

    /// Makes a query of the stream, unless the claim is overtaken. No other thread can begin a capture on that
    /// stream or destroy it meanwhile.
    pub fn ask<T>(&self, query: impl FnOnce() -> T) -> Option<T> {
        self.0.is_asking.store(true, SeqCst);
        let answer = (!self.is_overtaken()).then(query);
        self.0.is_asking.store(false, SeqCst);
        answer
    }

    pub fn must_go_first(&self) -> bool {
        self.0.must_go_first.load(SeqCst)
    }

    /// Has other threads give way from now on, and returns whether none has overtaken it before.
    pub fn go_first(&self) -> bool {
        self.0.must_go_first.store(true, SeqCst);
        !self.is_overtaken()
    }

    /// What a thread that gives way ends this one's sleep with.
    pub fn bell(&self) -> Option<&'static Bell> {
        self.0.bell.get().filter(|_| self.must_go_first())
    }

    /// Says that the real call comes next. A thread that waited for the same work may overtake it just now.
    pub fn calling(&self) {
        let until = if self.must_go_first() { now() + CALLING.as_nanos() as u64 } else { 0 };
        self.0.calls_until.store(until, SeqCst);
        self.0.state.store(IN_CALL, SeqCst);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.streams.store(0, SeqCst);
        self.0.state.store(FREE, SeqCst);
        CLAIMS.fetch_sub(1, SeqCst);
    }
}

fn claimed() -> impl Iterator<Item = &'static Place> {
    let used = if CLAIMS.load(SeqCst) == 0 { 0 } else { USED.load(SeqCst) };
    PLACES[..used].iter().filter(|place| place.is_open())
}

/// Overtakes the claims that work on this stream would hold up. It is about to be submitted.
pub fn submitting(stream: Handle) {
    for place in claimed() {
        let (handle, context) =
            (Handle(place.handle.load(SeqCst)), Handle(place.context.load(SeqCst)));
        let is_related = match (handle, stream) {
            (Handle::NULL, _) | (Handle::LEGACY, Handle::LEGACY) => true,
            (Handle::LEGACY, _) => driver::follows_legacy(stream),
            (_, Handle::LEGACY) => place.follows_legacy.load(SeqCst),
            _ => handle == stream && stream != Handle::PER_THREAD,
        };
        if is_related && driver::context_of(stream) == Some(context) {
            place.overtake();
        }
    }
}

/// Overtakes the claims on blocking streams, which the legacy stream is about to join.
pub fn joining() {
    let is_joined = |place: &&Place| {
        place.follows_legacy.load(SeqCst)
            && driver::current_context() == Some(Handle(place.context.load(SeqCst)))
    };
    claimed().filter(is_joined).for_each(Place::overtake);
}

/// Overtakes all claims, before a call that holds up a whole context.
pub fn holding_all() {
    claimed().for_each(Place::overtake);
}

/// Overtakes the claims on an event that is about to be recorded again or destroyed.
pub fn changing(event: Handle) {
    let is_claimed =
        |place: &&Place| place.handle.load(SeqCst) == event.0 && place.context.load(SeqCst) == 0;
    claimed().filter(is_claimed).for_each(Place::overtake);
}

#[test]
fn a_call_that_is_overtaken_on_its_way_to_the_driver_is_given_way_to() {
    for is_synchronize in [false, true] {
        let event = Handle(0x10);
        let claim = Claim::new(Target::Event(event), Handle::NULL, false, !is_synchronize).unwrap();
        assert!(!is_synchronize || claim.go_first());
        let before = now();
        claim.calling();
        changing(event);
        assert!(now() >= before + CALLING.as_nanos() as u64 && !claim.go_first());
    }
}
