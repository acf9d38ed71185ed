//! A stream's work so far, or an event, for the length of one wait.
//!
//! A stream is *pinned* once a poll has missed: an event is recorded behind its work, and polled from
//! then on. A stream that another thread keeps feeding is never idle, and a query would destroy a capture
//! that began on it meanwhile.
//!
//! Work that a query has found done is then synchronized with, which returns at once. Only that makes the driver flush
//! the kernels' `printf` and shrink its memory pools.
//!
//! An event on a blocking stream also waits for the legacy stream's work, which a synchronize does not.
//! While there is any, such a stream is polled as it is.

use std::any::Any;
use std::sync::Arc;
use std::task::Waker;
use std::thread::ThreadId;
use std::time::Duration;

use super::driver::{BATCHES, Driver, EventKind, Handle};
use super::lanes::Lanes;
use super::resources::Resources;
use crate::key::Source;
use crate::{Assist, Completion, Error, Key};

/// A shorter time than this means that the timer's start was queued behind the work.
const MIN_TIME: Duration = Duration::from_micros(2);

#[derive(Clone, Copy, Debug)]
pub enum Target {
    Stream(Handle),
    Event(Handle),
}

pub struct Fence {
    driver: &'static Driver,
    target: Target,
    context: Option<Handle>,
    /// Our events: behind the work to poll, to time and to block on, and at the timer's start.
    pin: Option<(EventKind, Handle)>,
    timer_end: Option<Handle>,
    timer_start: Option<Handle>,
    blocker: Option<Handle>,
    /// A stream whose next operation follows this work and no other. That is the work's own only until
    /// the poll after the pin: any later, it may hold what another thread has added.
    tail: Option<Handle>,
    lane: Option<Handle>,
    has_missed: bool,
    is_done: bool,
    /// The thread whose own default stream this was, if it is held for later.
    thread: Option<ThreadId>,
    _kept: Option<Arc<dyn Any + Send + Sync>>,
}

impl Fence {
    /// The target and the context must stay valid for as long as it is used.
    pub fn new(driver: &'static Driver, target: Target, context: Option<Handle>) -> Self {
        Self {
            driver,
            target,
            context,
            pin: None,
            timer_end: None,
            timer_start: None,
            blocker: None,
            tail: None,
            lane: None,
            has_missed: false,
            is_done: false,
            thread: None,
            _kept: None,
        }
    }

    pub fn context(&self) -> Option<Handle> {
        self.context
    }

    pub fn new_resources(&self) -> Option<Resources> {
        self.context.map(|context| Resources::new(self.driver, context))
    }

    /// Keeps whatever the handles belong to alive.
    pub fn keep(&mut self, owner: Option<Arc<dyn Any + Send + Sync>>) {
        self._kept = owner;
    }

    /// Events share a key, since many programs make a new one for each launch.
    pub fn key(&self) -> Key<'static> {
        let context = self.context.unwrap_or_default().0;
        Key(match self.target {
            Target::Stream(stream) => Source::Handle { kind: "stream", handle: stream.0, context },
            Target::Event(_) => Source::Handle { kind: "events in", handle: context, context: 0 },
        })
    }

    /// Pins a stream now, on the thread that launched, since the default streams' handles mean another
    /// stream on any other. An event that `is_queued` among launches is pinned whatever it waits for.
    pub fn fix(
        &mut self,
        resources: &mut Resources,
        is_queued: bool,
        is_timed: bool,
    ) -> Result<(), Error> {
        let Target::Stream(stream) = self.target else { return Ok(()) };
        let _scope = self.driver.enter(self.context)?;
        self.driver.refuse_capture(stream)?;
        self.thread = self.is_per_thread().then(|| std::thread::current().id());
        if is_queued || self.is_per_thread() || self.can_pin(stream, resources)? {
            let is_timed = is_timed && resources.may_time();
            self.pin(
                stream,
                if is_timed { EventKind::Timed } else { EventKind::Plain },
                resources,
            )?;
        }
        Ok(())
    }

    /// Starts the work, if the driver may be holding it back in a batch.
    pub fn flush(&self) {
        if BATCHES && let Ok(_scope) = self.driver.enter(self.context) {
            let (Target::Stream(handle) | Target::Event(handle)) = self.target;
            match self.event() {
                Some(event) => self.driver.flush_event(event),
                None => self.driver.flush_stream(handle),
            }
        }
    }

    /// Sets up whatever polling needs, calls `act`, and puts everything back.
    pub fn lend<R>(
        &mut self,
        resources: Option<&mut Resources>,
        act: impl FnOnce(&mut dyn Completion) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let _scope = self.driver.enter(self.context)?;
        act(&mut Work { fence: self, resources })
    }

    /// Gives our events back for reuse. It must not be polled afterwards.
    pub fn release(&mut self, resources: Option<&mut Resources>, may_be_retried: bool) {
        let Some(resources) = resources.filter(|_| self.has_missed || self.pin.is_some()) else {
            return;
        };
        if let Some((kind, pin)) = self.pin
            && let Some(thread) = self.thread.filter(|_| may_be_retried)
        {
            self.pin = None;
            resources.give_up(thread, kind, pin);
        }
        if !self.is_done {
            let pin = self.pin.take_if(|pin| pin.0 == EventKind::Timed).map(|pin| pin.1);
            self.timer_end.take().or(pin).inspect(|&end| resources.abandon_timer(end));
        }
        self.take_events().for_each(|(kind, event)| resources.give_back(kind, event));
    }

    fn take_events(&mut self) -> impl Iterator<Item = (EventKind, Handle)> + use<> {
        let timed = [self.timer_start.take(), self.timer_end.take()].into_iter().flatten();
        let blocker = self.blocker.take().map(|event| (EventKind::Blocking, event));
        timed.map(|event| (EventKind::Timed, event)).chain(blocker).chain(self.pin.take())
    }

    /// Whether the handle means another stream on each thread.
    fn is_per_thread(&self) -> bool {
        matches!(self.target, Target::Stream(Handle::PER_THREAD))
    }

    fn can_pin(&self, stream: Handle, resources: &mut Resources) -> Result<bool, Error> {
        Ok(!self.driver.follows_legacy(stream)? || !resources.is_legacy_busy()?)
    }

    fn pin(
        &mut self,
        stream: Handle,
        kind: EventKind,
        resources: &mut Resources,
    ) -> Result<(), Error> {
        let (_, event) = *self.pin.insert((kind, resources.take_event(kind)?));
        self.driver.record(event, stream)
    }

    /// The event that stands for the work, if there is one yet.
    fn event(&self) -> Option<Handle> {
        match self.target {
            Target::Event(event) => Some(event),
            Target::Stream(_) => self.pin.map(|pin| pin.1),
        }
    }

    fn poll(&mut self, mut resources: Option<&mut Resources>) -> Result<bool, Error> {
        self.tail = None;
        if let Some(resources) = resources.as_mut().filter(|_| self.is_per_thread())
            && !resources.is_given_up_work_done()?
        {
            self.flush();
            return Ok(false);
        }
        let (Target::Stream(handle) | Target::Event(handle)) = self.target;
        if let Some(event) = self.event() {
            return self.driver.is_event_done(event);
        }
        match self.driver.refuse_capture(handle) {
            // The capture began during the wait, and the stream can be asked again once it is over.
            Err(Error::Capturing) if self.has_missed => return Ok(false),
            result => result?,
        }
        if self.driver.is_stream_done(handle)? {
            return Ok(true);
        }
        let Some(resources) = resources else { return Ok(false) };
        if self.can_pin(handle, resources)? {
            self.pin(handle, EventKind::Plain, resources)?;
            self.tail = Some(handle);
            self.flush();
        }
        Ok(false)
    }

    fn synchronize(&self) -> Result<(), Error> {
        let (Target::Stream(handle) | Target::Event(handle)) = self.target;
        self.event().map_or_else(
            || self.driver.synchronize_stream(handle),
            |event| self.driver.synchronize(event),
        )
    }

    fn lane(&mut self, resources: &mut Resources) -> Option<Handle> {
        let source = match self.target {
            Target::Stream(stream) if !self.is_per_thread() => Some(stream),
            _ => None,
        };
        if self.lane.is_none() {
            self.lane = resources.lanes.behind(self.driver, self.event()?, source).ok()?;
        }
        self.lane
    }

    /// Records an event behind the work.
    fn follow(&mut self, event: Handle, resources: &mut Resources) -> Option<()> {
        let tail = self.tail.filter(|&stream| self.driver.refuse_capture(stream).is_ok());
        self.driver.record(event, tail.or_else(|| self.lane(resources))?).ok()
    }

    fn start_timer(&mut self, resources: &mut Resources) -> Option<()> {
        if !matches!(self.pin, Some((EventKind::Timed, _))) {
            self.event().filter(|_| resources.may_time())?;
            let end = *self.timer_end.insert(resources.take_event(EventKind::Timed).ok()?);
            self.follow(end, resources)?;
            self.driver.flush_event(end);
        }
        // The caller takes this call's return for the start, so that is recorded last.
        let start = *self.timer_start.insert(resources.take_event(EventKind::Timed).ok()?);
        self.driver.record(start, resources.idle_stream().ok()?).ok()?;
        self.driver.flush_event(start);
        Some(())
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        for (_, event) in self.take_events() {
            let _scope = self.driver.enter(self.context);
            self.driver.drop_event(event);
        }
    }
}

/// A fence while its context is current.
struct Work<'a> {
    fence: &'a mut Fence,
    resources: Option<&'a mut Resources>,
}

impl Completion for Work<'_> {
    fn poll(&mut self) -> Result<bool, Error> {
        self.fence.is_done = self.fence.poll(self.resources.as_deref_mut())?;
        self.fence.has_missed |= !self.fence.is_done;
        if self.fence.is_done {
            self.fence.synchronize()?;
        }
        Ok(self.fence.is_done)
    }

    fn key(&self) -> Key<'_> {
        self.fence.key()
    }

    fn assist(&mut self) -> Option<&mut dyn Assist> {
        if self.resources.is_some() { Some(self) } else { None }
    }
}

/// A failure of these aids is no failure of the wait. A fault shows at the next poll.
impl Assist for Work<'_> {
    fn warm_up(&mut self) {
        if let Some(resources) = &mut self.resources {
            let _ = resources.warm_up();
        }
    }

    fn start_timer(&mut self) -> bool {
        self.resources.as_mut().and_then(|resources| self.fence.start_timer(resources)).is_some()
    }

    fn read_timer(&mut self) -> Option<Duration> {
        let Fence { driver, timer_start, timer_end, .. } = *self.fence;
        let millis = driver.millis_between(timer_start?, timer_end.or(self.fence.event())?).ok()?;
        Duration::try_from_secs_f32(millis / 1e3).ok().filter(|&time| time >= MIN_TIME)
    }

    fn block(&mut self) -> Result<bool, Error> {
        let (fence, Some(resources)) = (&mut *self.fence, &mut self.resources) else {
            return Ok(false);
        };
        if fence.is_per_thread() && !resources.is_given_up_work_done()? {
            return Ok(false);
        }
        fence.blocker = resources.take_event(EventKind::Blocking).ok();
        if let Some(event) = fence.blocker.filter(|&event| fence.follow(event, resources).is_some())
        {
            fence.driver.synchronize(event)?;
            fence.is_done = true;
        }
        Ok(fence.is_done)
    }

    fn set_alarm(&mut self, waker: Waker) -> bool {
        let Some(resources) = self.resources.as_mut().filter(|_| Lanes::may_set_alarm()) else {
            return false;
        };
        let lane = self.fence.lane(resources);
        lane.and_then(|lane| resources.lanes.set_alarm(self.fence.driver, lane, waker)).is_some()
    }
}
