//! A stream or an event, for the length of one wait.

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::CudaContext;

use super::driver::{Driver, Handle};
use super::kit::{Kit, Kits};
use crate::completion::sealed::Wait;
use crate::key::Source;
use crate::{Assist, Completion, Error, Key};

#[derive(Clone, Copy, Debug)]
pub(super) enum Target {
    Stream(Handle),
    Event(Handle),
}

impl Target {
    /// Whether this handle means another stream on each thread.
    pub fn is_per_thread(self) -> bool {
        matches!(self, Self::Stream(Handle(2)))
    }

    /// The context to make calls in. The driver does not tell that of a raw event.
    pub fn context(
        self,
        driver: &Driver,
        owner: Option<&Arc<CudaContext>>,
    ) -> Result<Option<Handle>, Error> {
        match (owner, self) {
            (Some(owner), _) => Ok(Some(Handle::new(owner.cu_ctx()))),
            (None, Self::Stream(stream)) => driver.context_of(stream).map(Some),
            (None, Self::Event(_)) => Ok(None),
        }
    }

    /// Events share a key, since many programs make a new one for each launch.
    pub fn key(self, context: Option<Handle>) -> Key<'static> {
        let context = context.unwrap_or_default().0;
        Key(match self {
            Self::Stream(stream) => Source::Handle { kind: "stream", handle: stream.0, context },
            Self::Event(_) => Source::Handle { kind: "events in", handle: context, context: 0 },
        })
    }
}

pub(super) fn lend(
    target: Target,
    owner: Option<&Arc<CudaContext>>,
    kits: &mut Kits,
    wait: Wait<'_>,
) -> Result<(), Error> {
    let driver = Driver::get()?;
    let context = target.context(driver, owner)?;
    let _scope = driver.enter(context)?;
    if let Target::Stream(stream) = target {
        driver.refuse_capture(stream)?;
    }
    let kit = context.map(|context| kits.get(driver, context, owner));
    wait(&mut Work {
        driver,
        key: target.key(context),
        is_per_thread: target.is_per_thread(),
        kit,
        polled: target,
        tail: None,
        timed: None,
    })
}

pub(super) struct Work<'a> {
    pub driver: &'static Driver,
    pub key: Key<'static>,
    pub is_per_thread: bool,
    /// Absent for a raw event, whose context the driver does not tell.
    pub kit: Option<&'a mut Kit>,
    /// The work, or an event of ours behind it.
    pub polled: Target,
    /// What to record an event behind, to time or block on the work. That is the stream only just
    /// after the first poll: any later, it may hold work that another thread has added since.
    pub tail: Option<Target>,
    pub timed: Option<Handle>,
}

impl Completion for Work<'_> {
    fn poll(&mut self) -> Result<bool, Error> {
        if let Some(kit) = self.kit.as_mut().filter(|_| self.is_per_thread)
            && !kit.is_given_up_work_done()?
        {
            return Ok(false);
        }
        match (self.polled, &mut self.kit) {
            (Target::Event(event), _) => {
                self.tail = self.tail.and(Some(self.polled));
                self.driver.is_event_done(event)
            }
            (Target::Stream(stream), None) => self.driver.is_stream_done(stream),
            (Target::Stream(stream), Some(kit)) => {
                if self.driver.is_stream_done(stream)? {
                    return Ok(true);
                }
                // From here on an event is polled. A stream that another thread keeps feeding is
                // never idle, and a query would destroy a capture that began on it meanwhile.
                let event = kit.pin(stream)?;
                (self.polled, self.tail) = (Target::Event(event), Some(Target::Stream(stream)));
                self.driver.is_event_done(event)
            }
        }
    }

    fn key(&self) -> Key<'_> {
        self.key
    }

    fn assist(&mut self) -> Option<&mut dyn Assist> {
        if self.kit.is_some() { Some(self) } else { None }
    }
}

/// A failure of these aids is no failure of the wait. A fault shows at the next poll.
impl Assist for Work<'_> {
    fn warm_up(&mut self) {
        if let Some(kit) = &mut self.kit {
            let _ = kit.warm_up();
        }
    }

    fn start_timer(&mut self) -> bool {
        if let (Some(tail), Some(kit)) = (self.tail, &mut self.kit) {
            self.timed = kit.start_timer(tail).ok().flatten();
        }
        // The timer can be read only once its event is done, which is a moment after the work.
        if let (Some(event), Some(Target::Stream(_))) = (self.timed, self.tail) {
            self.polled = Target::Event(event);
        }
        self.timed.is_some()
    }

    fn read_timer(&mut self) -> Option<Duration> {
        self.kit.as_ref()?.read_timer()
    }

    fn block(&mut self) -> Result<bool, Error> {
        let event = self.timed.or_else(|| self.kit.as_mut()?.blocker(self.tail?).ok());
        event.map_or(Ok(false), |event| self.driver.synchronize(event).map(|()| true))
    }
}
