//! The events and the private stream that a waiter keeps in each context. Each is made when first
//! needed, and every method expects the context to be current.

use std::sync::Arc;
use std::thread::ThreadId;
use std::time::Duration;

use cudarc::driver::CudaContext;

use super::driver::{Driver, EVENT_BLOCKING, EVENT_TIMED, EVENT_UNTIMED, Handle};
use super::scratch::Scratch;
use super::work::Target;
use crate::Error;

/// More contexts than any one machine has GPUs. Past that, the oldest kit goes.
const MAX_KITS: usize = 32;

/// A shorter time than this means that the timer's start was queued behind the work.
const MIN_TIME: Duration = Duration::from_micros(2);

#[derive(Default)]
pub(crate) struct Kits(Vec<Kit>);

impl Kits {
    pub(super) fn get(
        &mut self,
        driver: &'static Driver,
        context: Handle,
        owner: Option<&Arc<CudaContext>>,
    ) -> &mut Kit {
        let index = self.0.iter().position(|kit| kit.context == context).unwrap_or_else(|| {
            if self.0.len() == MAX_KITS {
                self.0.remove(0);
            }
            self.0.push(Kit::new(driver, context));
            self.0.len() - 1
        });
        let kit = &mut self.0[index];
        if kit.owner.is_none() {
            kit.owner = owner.cloned();
        }
        kit
    }

    pub(super) fn find(&mut self, context: Handle) -> Option<&mut Kit> {
        self.0.iter_mut().find(|kit| kit.context == context)
    }
}

pub(super) struct Kit {
    driver: &'static Driver,
    context: Handle,
    /// Keeps a cudarc context alive for as long as our handles are in it.
    owner: Option<Arc<CudaContext>>,
    pin: Option<Handle>,
    /// Plain events that marked work which has since been waited for.
    spare: Vec<Handle>,
    /// The events of futures that were given up on a per-thread stream, and whose stream each was.
    given_up: Vec<(ThreadId, Handle)>,
    blocker: Option<Handle>,
    timer_start: Option<Handle>,
    timer_end: Option<Handle>,
    side_stream: Option<Handle>,
    scratch: Option<Scratch>,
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

impl Kit {
    fn new(driver: &'static Driver, context: Handle) -> Self {
        Self {
            driver,
            context,
            owner: None,
            pin: None,
            spare: Vec::new(),
            given_up: Vec::new(),
            blocker: None,
            timer_start: None,
            timer_end: None,
            side_stream: None,
            scratch: None,
        }
    }

    /// Records an event behind the stream's work so far, and returns it.
    pub fn pin(&mut self, stream: Handle) -> Result<Handle, Error> {
        let event = made(&mut self.pin, || self.driver.new_event(EVENT_UNTIMED))?;
        self.driver.record(event, stream).map(|()| event)
    }

    /// A plain event, for the caller to give back or destroy.
    pub fn take_event(&mut self) -> Result<Handle, Error> {
        self.spare.pop().map_or_else(|| self.driver.new_event(EVENT_UNTIMED), Ok)
    }

    /// Takes an event back. If it marks unfinished work on a thread's own stream, later waits for the
    /// per-thread stream cover it, since a task that tries again may by then be on another thread.
    pub fn give_back(&mut self, event: Handle, unfinished_on: Option<ThreadId>) {
        let Some(thread) = unfinished_on else { return self.spare.push(event) };
        let older = self.given_up.extract_if(.., |given_up| given_up.0 == thread);
        self.spare.extend(older.map(|given_up| given_up.1));
        self.given_up.push((thread, event));
    }

    pub fn is_given_up_work_done(&mut self) -> Result<bool, Error> {
        while let Some(&(_, event)) = self.given_up.last() {
            if !self.driver.is_event_done(event)? {
                return Ok(false);
            }
            self.given_up.pop();
            self.spare.push(event);
        }
        Ok(true)
    }

    /// Records an event behind a target. For an event, that is done by way of the side stream.
    fn record_behind(&mut self, event: Handle, target: Target) -> Result<Handle, Error> {
        let driver = self.driver;
        let stream = match target {
            Target::Stream(stream) => driver.refuse_capture(stream).map(|()| stream)?,
            Target::Event(earlier) => {
                let side = made(&mut self.side_stream, || driver.new_stream())?;
                driver.hold_back(side, earlier).map(|()| side)?
            }
        };
        driver.record(event, stream).map(|()| event)
    }

    /// Records an event behind the target that can be blocked on, and returns it.
    pub fn blocker(&mut self, target: Target) -> Result<Handle, Error> {
        let event =
            made(&mut self.blocker, || self.driver.new_event(EVENT_BLOCKING | EVENT_UNTIMED))?;
        self.record_behind(event, target)
    }

    /// Records one timed event on the idle side stream, where it happens at once, and one behind the
    /// target. Returns the latter, which can be blocked on.
    ///
    /// It refuses while the last such event is pending: after some 57 records behind one running
    /// kernel, the next stalls until that kernel ends.
    pub fn start_timer(&mut self, target: Target) -> Result<Option<Handle>, Error> {
        let driver = self.driver;
        let side = made(&mut self.side_stream, || driver.new_stream())?;
        let start = made(&mut self.timer_start, || driver.new_event(EVENT_TIMED))?;
        let end = made(&mut self.timer_end, || driver.new_event(EVENT_BLOCKING))?;
        if !driver.is_event_done(end)? {
            return Ok(None);
        }
        // The caller takes this call's return for the start, so that is recorded last if it can be.
        match target {
            Target::Stream(_) => {
                self.record_behind(end, target)?;
                driver.record(start, side)?;
            }
            Target::Event(_) => {
                driver.record(start, side)?;
                self.record_behind(end, target)?;
            }
        }
        // Where the driver batches submissions, it is a query that sends them.
        driver.is_event_done(start)?;
        Ok(Some(end))
    }

    pub fn read_timer(&self) -> Option<Duration> {
        let (start, end) = (self.timer_start?, self.timer_end?);
        let millis = self.driver.millis_between(start, end).ok()?;
        Duration::try_from_secs_f32(millis / 1e3).ok().filter(|&time| time >= MIN_TIME)
    }

    /// Runs the code of a successful query, and that of a launch.
    pub fn warm_up(&mut self) -> Result<(), Error> {
        let driver = self.driver;
        let side = made(&mut self.side_stream, || driver.new_stream())?;
        let scratch = made(&mut self.scratch, || Scratch::of(driver, self.context))?;
        // If the last one has not had its turn, more would fill the queue until the call stalls.
        if driver.is_stream_done(side)? { scratch.touch(driver, side) } else { Ok(()) }
    }
}

impl Drop for Kit {
    fn drop(&mut self) {
        let _scope = self.driver.enter(Some(self.context));
        let own = [self.pin, self.blocker, self.timer_start, self.timer_end].into_iter().flatten();
        let given_up = self.given_up.drain(..).map(|given_up| given_up.1);
        for event in own.chain(self.spare.drain(..)).chain(given_up) {
            self.driver.drop_event(event);
        }
        if let Some(stream) = self.side_stream {
            self.driver.drop_stream(stream);
        }
    }
}
