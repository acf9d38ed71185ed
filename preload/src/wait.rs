//! A call that may wait. It takes one of three ways:
//!
//! - straight through, if it will not wait, waits only microseconds, or blocks already;
//! - the engine and then the real call, if something can be polled that means exactly what it waits for;
//! - otherwise the real call under a borrowed blocking flag, which is the driver's own wait.

use std::time::{Duration, Instant};

use gpunap::WaitOptions;
use gpunap_protocol::{Cost, Kind, Mode, Way};

use crate::claims::{Claim, Target};
use crate::driver::{self, Driver, Handle, SUCCESS, Status};
use crate::events::Blocking;
use crate::flag::{self, Borrowed};
use crate::history::Work;
use crate::meter::Meter;
use crate::staging::{self, Direction};
use crate::thread::{self, Thread, with_thread};
use crate::watch::{Real, Watch};
use crate::{captures, clock, events, meter, process};

/// A copy of this many bytes takes about as long as blocking is late, so it is made under the flag.
const LONG_COPY: usize = 4 << 20;

/// A copy of fewer bytes takes no time to speak of.
const BRIEF_COPY: usize = 256 << 10;

/// The most seconds that passing through this library added to a call on any host.
const HOOK: f64 = 0.5e-6;

#[derive(Clone, Copy)]
pub struct Call {
    kind: Kind,
    /// What it waits for, if that is known exactly.
    target: Option<Target>,
    /// Null for the current context, or the stream's.
    context: Handle,
    bytes: usize,
    /// Which way it copies pageable memory, if it does.
    staged: Option<Direction>,
}

impl Call {
    pub fn stream(stream: Handle) -> Self {
        Self { target: Some(Target::Stream(stream)), ..Self::opaque(Kind::Stream, 0) }
    }

    pub fn event(event: Handle) -> Self {
        Self { target: Some(Target::Event(event)), ..Self::opaque(Kind::Event, 0) }
    }

    pub fn context(context: Handle) -> Self {
        Self { target: Some(Target::Context), context, ..Self::opaque(Kind::Context, 0) }
    }

    /// A copy that waits for all of its stream's work.
    pub fn copy(stream: Handle, bytes: usize) -> Self {
        Self { target: Some(Target::Stream(stream)), ..Self::opaque(Kind::Copy, bytes) }
    }

    /// A copy of which only the driver knows whether it waits.
    pub fn opaque_copy(stream: Handle, bytes: usize) -> Self {
        Self {
            context: driver::context_of(stream).unwrap_or_default(),
            ..Self::opaque(Kind::Copy, bytes)
        }
    }

    /// A call of which only the driver knows whether it waits, and for what.
    pub fn opaque(kind: Kind, bytes: usize) -> Self {
        Self { kind, target: None, context: Handle::NULL, bytes, staged: None }
    }

    pub fn staged(self, staged: Option<Direction>) -> Self {
        Self { staged, ..self }
    }

    pub fn make(self, mut real: impl FnMut() -> Status) -> Status {
        let is_copy = matches!(self.kind, Kind::Copy | Kind::Free);
        let context = driver::get().filter(|_| is_copy).and_then(|it| self.context_handle(it));
        let mut real = || match context {
            Some(context) => flag::copying(context, &mut real),
            None => real(),
        };
        let mut real = Real::new(&mut real);
        let begun = with_thread(|thread| self.begin(thread, &mut real, context));
        let status = real.make();
        if let Some(begun) = begun.flatten().filter(|_| status == SUCCESS) {
            with_thread(|thread| self.end(thread, &begun, context));
        }
        status
    }

    /// Chooses the way. The real call is left to the caller only if it goes straight through.
    fn begin(
        self,
        thread: &mut Thread,
        real: &mut Real<'_>,
        copy_context: Option<Handle>,
    ) -> Option<Begun> {
        let (driver, at) = (driver::get()?, Instant::now());
        let (work, mark) = match self.target {
            Some(_) => (thread.history.work(self.kind as u64), thread.mark.take()),
            None => (thread.history.work_of_size(self.kind as u64, self.bytes), None),
        };
        let admitted = thread.admission.admit(work.sized_key);
        let mut begun = Begun { work, admitted, at, way: Way::Brief, waited: None, meter: None };
        let mode = thread::mode();
        if mode != Mode::Block && !thread.admission.is_worth_taking(admitted) {
            return Some(begun);
        }
        let context = copy_context.or_else(|| self.context_handle(driver))?;
        let blocking = match self.target {
            Some(Target::Event(event)) => events::blocking(event),
            _ => flag::is_the_programs(driver, context).then_some(Blocking::ByProgram),
        };
        if blocking == Some(Blocking::ByProgram) {
            return Some(Begun { way: Way::OwnBlock, ..begun });
        } else if mode == Mode::Spin {
            return Some(Begun { way: Way::Mode, ..begun });
        }
        begun.meter = Some(Meter::start(&thread.waiter));
        let options = mark.into_iter().fold(work.options(), WaitOptions::launched);
        let may_poll = mode == Mode::Nap
            && self.is_clear_of_captures(driver)
            && !thread.admission.holds_off(admitted);
        let polled =
            may_poll.then(|| self.poll(driver, context, thread, options, real, &mut begun));
        begun.way = polled.flatten().unwrap_or_else(|| self.block(driver, context, blocking, real));
        Some(begun)
    }

    /// During a capture only an event is polled, since nothing else can spare it the spin. The first query is
    /// in the program's own capture mode, and so fails where the real call would.
    fn is_clear_of_captures(self, driver: &Driver) -> bool {
        !captures::is_any()
            || matches!(self.target, Some(Target::Event(event)) if driver.is_event_done(event).is_ok())
    }

    /// Makes the real call as a blocking one, if that can be done. The flag does not cover an event's wait.
    fn block(
        self,
        driver: &'static Driver,
        context: Handle,
        blocking: Option<Blocking>,
        real: &mut Real<'_>,
    ) -> Way {
        let _flag = match self.kind {
            Kind::Event if blocking.is_none() => return Way::Unpollable,
            Kind::Event => None,
            _ => match Borrowed::new(driver, context) {
                Ok(flag) => Some(flag),
                Err(way) => return way,
            },
        };
        meter::blocking(|| real.make());
        Way::Blocked
    }

    fn context_handle(self, driver: &Driver) -> Option<Handle> {
        let of_stream = match self.target {
            Some(Target::Stream(stream)) => driver.context_of(stream).ok(),
            _ => Some(self.context).filter(|&context| context != Handle::NULL),
        };
        of_stream.or_else(|| driver.current_context().ok())
    }

    /// Waits with the engine. Gives `None` if there is nothing safe to poll.
    fn poll(
        self,
        driver: &'static Driver,
        context: Handle,
        thread: &mut Thread,
        options: WaitOptions<'_>,
        real: &mut Real<'_>,
        begun: &mut Begun,
    ) -> Option<Way> {
        // It lasts through the real call. The program made that before any capture that begins from now on.
        let (target, _relaxed) = (self.target?, driver.enter(None).ok()?);
        let mut follows_legacy = false;
        if let Target::Stream(stream) = target {
            follows_legacy = driver.follows_legacy(stream).ok()?;
            // A copy waits for the legacy stream's work too, just as our event does.
            let is_tied =
                self.kind == Kind::Copy && follows_legacy && !thread.turns.came_last(stream);
            if driver.is_capturing(stream).ok()?
                || (!is_tied && driver.is_stream_done(stream).ok()?)
            {
                return (self.bytes < LONG_COPY).then_some(Way::Brief);
            }
        }
        let must_go_first = matches!(self.kind, Kind::Copy | Kind::Event);
        let claim = Claim::new(target, context, follows_legacy, must_go_first)?;
        if let (Kind::Stream, Target::Stream(stream)) = (self.kind, target)
            && (follows_legacy || stream == Handle::LEGACY)
            && !thread.turns.came_last(stream)
        {
            return None;
        }
        let mut watch = Watch::start(driver, target, context, claim, &mut thread.pin, real)?;
        watch.is_crowded = self.kind != Kind::Event
            && thread.crowd.surrounds(&watch.claim, thread.turns.streams_at_wait(), begun.at);
        watch.is_call_brief = self.bytes < BRIEF_COPY;
        (!watch.claim.is_overtaken()).then_some(())?;

        clock::set_bell(watch.claim.bell());
        // With no timeout, no canceller and a poll that cannot fail, neither can this.
        let _ = thread.waiter.wait_with(&mut watch, options);
        clock::set_bell(None);
        begun.waited = Some(begun.at.elapsed());
        let is_overtaken = watch.claim.is_overtaken();
        thread
            .admission
            .note_harm(begun.admitted, is_overtaken && (must_go_first || watch.wanted_block));
        if watch.has_called() {
            return Some(Way::Polled);
        }
        if !must_go_first && watch.has_succeeded && (watch.is_outdated() || !watch.claim.go_first())
        {
            watch.replace_call();
        } else if self.kind == Kind::Event && is_overtaken {
            watch.call();
            return Some(Way::Unpollable);
        } else if self.kind == Kind::Copy && (is_overtaken || self.bytes >= LONG_COPY) {
            begun.waited = None;
            watch.call_blocking().unwrap_or_else(|| watch.call());
        } else {
            watch.call();
        }
        Some(if watch.is_crowded { Way::Crowded } else { Way::Polled })
    }

    fn end(self, thread: &mut Thread, begun: &Begun, copy_context: Option<Handle>) {
        let now = Instant::now();
        let (whole, time) = (now - begun.at, begun.waited.unwrap_or(now - begun.at));
        thread.admission.lasted(begun.admitted, time);
        if let Some(target) = self.target {
            thread.pacer.forget_finished(|stream| {
                [Target::Context, Target::Stream(stream)].contains(&target)
            });
        }
        if self.kind != Kind::Free {
            process::get().record(self.kind, begun.work, whole, time);
        }
        let mut cost = match &begun.meter {
            Some(meter) if begun.way.is_taken() => meter.cost(&thread.waiter, whole, whole - time),
            _ if begun.way == Way::OwnBlock => {
                Cost { waited: whole.as_secs_f64(), ..Cost::default() }
            }
            _ => Cost::spinning(whole.as_secs_f64()),
        };
        if let Some(buffer) = copy_context.zip(self.staged).filter(|_| begun.way.is_taken()) {
            cost.saved -= staging::queued(buffer, begun.at, now).as_secs_f64();
        }
        cost.added_bound +=
            HOOK * f64::from(std::mem::take(&mut thread.history.submissions).saturating_add(1));
        process::count(self.kind, begun.way, 1, cost);
        thread.note_cpu(now);
    }
}

/// A call, once its way has been chosen.
struct Begun {
    work: Work,
    /// The key whose credit it uses.
    admitted: u64,
    at: Instant,
    way: Way,
    /// How long the engine waited, if the real call adds nothing to that.
    waited: Option<Duration>,
    meter: Option<Meter>,
}
