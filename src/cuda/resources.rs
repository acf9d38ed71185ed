//! The events and private streams that a waiter keeps in one context. Each is made when first needed,
//! and every method expects the context to be current.

use std::thread::ThreadId;

use super::driver::{Driver, EventKind, Handle};
use super::lanes::Lanes;
use super::scratch::Scratch;
use crate::Error;

pub struct Resources {
    driver: &'static Driver,
    context: Handle,
    spare_events: Vec<(EventKind, Handle)>,
    /// The events of futures that were given up on a per-thread stream, and whose stream each was.
    given_up: Vec<(ThreadId, EventKind, Handle)>,
    /// A timed event behind work that was given up.
    stale_timer: Option<Handle>,
    /// A stream that waits for nothing.
    idle_stream: Option<Handle>,
    /// A stream that waits only for the legacy stream, and an event on it.
    legacy_probe: (Option<Handle>, Option<Handle>),
    pub(super) lanes: Lanes,
    /// There is none if the warm-up is not safe.
    scratch: Option<Option<Scratch>>,
}

fn made<T: Copy>(
    place: &mut Option<T>,
    make: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    match *place {
        Some(value) => Ok(value),
        None => Ok(*place.insert(make()?)),
    }
}

impl Resources {
    pub(super) fn new(driver: &'static Driver, context: Handle) -> Self {
        Self {
            driver,
            context,
            spare_events: Vec::new(),
            given_up: Vec::new(),
            stale_timer: None,
            idle_stream: None,
            legacy_probe: (None, None),
            lanes: Lanes::default(),
            scratch: None,
        }
    }

    pub fn context(&self) -> Handle {
        self.context
    }

    /// An event, for the caller to give back or destroy.
    pub(super) fn take_event(&mut self, kind: EventKind) -> Result<Handle, Error> {
        match self.spare_events.iter().rposition(|spare| spare.0 == kind) {
            Some(place) => Ok(self.spare_events.swap_remove(place).1),
            None => self.driver.new_event(kind),
        }
    }

    pub(super) fn give_back(&mut self, kind: EventKind, event: Handle) {
        self.spare_events.push((kind, event));
    }

    /// Takes back an event that marks unfinished work on a thread's own stream. Later waits for the
    /// per-thread stream cover it, since a task that tries again may by then be on another thread.
    pub(super) fn give_up(&mut self, thread: ThreadId, kind: EventKind, event: Handle) {
        let older = self.given_up.extract_if(.., |given_up| given_up.0 == thread);
        self.spare_events.extend(older.map(|given_up| (given_up.1, given_up.2)));
        self.given_up.push((thread, kind, event));
    }

    pub(super) fn is_given_up_work_done(&mut self) -> Result<bool, Error> {
        while let Some(&(_, kind, event)) = self.given_up.last() {
            if !self.driver.is_event_done(event)? {
                return Ok(false);
            }
            self.given_up.pop();
            self.give_back(kind, event);
        }
        Ok(true)
    }

    /// Takes back a timed event that is still behind its work.
    pub(super) fn abandon_timer(&mut self, event: Handle) {
        self.spare_events
            .extend(self.stale_timer.replace(event).map(|old| (EventKind::Timed, old)));
    }

    /// Whether no abandoned timer is pending. Each takes a place in its stream's queue, so retries that
    /// went on recording them would in the end stall until the work is done.
    pub(super) fn may_time(&mut self) -> bool {
        let is_done = |event: &mut Handle| self.driver.is_event_done(*event).unwrap_or(false);
        self.spare_events
            .extend(self.stale_timer.take_if(is_done).map(|old| (EventKind::Timed, old)));
        self.stale_timer.is_none()
    }

    pub(super) fn idle_stream(&mut self) -> Result<Handle, Error> {
        made(&mut self.idle_stream, || self.driver.new_stream(false))
    }

    /// Whether the legacy stream has unfinished work of its own. A query of that stream would not tell,
    /// since it counts the work of every blocking stream.
    pub(super) fn is_legacy_busy(&mut self) -> Result<bool, Error> {
        let driver = self.driver;
        let stream = made(&mut self.legacy_probe.0, || driver.new_stream(true))?;
        let event = made(&mut self.legacy_probe.1, || driver.new_event(EventKind::Plain))?;
        if !driver.is_event_done(event)? {
            return Ok(true);
        }
        driver.record(event, stream)?;
        Ok(!driver.is_event_done(event)?)
    }

    /// Runs the code of a successful query, and that of a launch.
    pub(super) fn warm_up(&mut self) -> Result<(), Error> {
        let driver = self.driver;
        // Nothing waits for it, and on some devices the host crashes if it touches managed memory meanwhile.
        let make = || {
            driver.shares_managed_memory()?.then(|| Scratch::of(driver, self.context)).transpose()
        };
        let Some(scratch) = made(&mut self.scratch, make)? else { return Ok(()) };
        let stream = self.idle_stream()?;
        // If the last one has not had its turn, more would fill the queue until the call stalls.
        if driver.is_stream_done(stream)? {
            scratch.touch(driver, stream)?;
            driver.flush_stream(stream);
        }
        Ok(())
    }
}

impl Drop for Resources {
    fn drop(&mut self) {
        let _scope = self.driver.enter(Some(self.context));
        let spare = self.spare_events.iter().map(|spare| spare.1);
        let given_up = self.given_up.iter().map(|given_up| given_up.2);
        for event in spare.chain(given_up).chain(self.stale_timer).chain(self.legacy_probe.1) {
            self.driver.drop_event(event);
        }
        for stream in self.lanes.streams().chain(self.idle_stream).chain(self.legacy_probe.0) {
            self.driver.drop_stream(stream);
        }
    }
}
