//! The work that a call would wait for, as something to poll. `None` is a reason to step aside.

use crate::driver::{self, Event, Handle};
use crate::hazards::Claim;

#[derive(Clone, Copy)]
pub enum Target {
    Stream(Handle),
    Event(Handle),
    /// Null is the current context.
    Context(Handle),
}

/// Streams and contexts are watched through an event behind their work so far, since one that
/// another thread keeps feeding is never idle.
pub enum Watch {
    Stream(Handle, Event),
    Context(Handle, Event),
    Event(Handle, Claim),
}

impl Watch {
    /// Starts to watch unfinished work. `follows_its_own` says that none of the legacy stream's work
    /// came after the given stream's.
    pub fn start(target: Target, follows_its_own: impl FnOnce(Handle) -> bool) -> Option<Self> {
        let driver = driver::get()?;
        let watch = match target {
            Target::Stream(stream) => {
                if driver.is_capturing(stream).ok()? || driver.is_stream_done(stream).ok()? {
                    return None;
                }
                // Our event would tie the stream to work that the program's call does not wait for.
                if !follows_its_own(stream) && driver.follows_legacy(stream).ok()? {
                    return None;
                }
                let event = Event::new(driver, driver.context_of(stream).ok()?)?;
                driver.record(event.0, stream).ok()?;
                Self::Stream(stream, event)
            }
            Target::Context(context) => {
                let context =
                    if context == Handle::NULL { driver.current_context().ok()? } else { context };
                let event = Event::new(driver, context)?;
                driver.record_all(event.0, context).ok()?;
                Self::Context(context, event)
            }
            Target::Event(event) => Self::Event(event, Claim::new(event)?),
        };
        (!watch.is_over()).then_some(watch)
    }

    /// Whether it is time for the real call. That reports any error.
    pub fn is_over(&self) -> bool {
        match self {
            Self::Stream(_, event) | Self::Context(_, event) => event.is_done() != Some(false),
            Self::Event(event, claim) => {
                !claim.holds()
                    || driver::get().and_then(|driver| driver.is_event_done(*event).ok())
                        != Some(false)
            }
        }
    }

    /// Whether another thread has added work meanwhile, which the real call will now wait for too.
    /// No capture may be in progress.
    pub fn was_overtaken(&self) -> bool {
        let Some(driver) = driver::get() else { return false };
        match self {
            Self::Stream(stream, _) => driver.is_stream_done(*stream).ok() == Some(false),
            Self::Context(context, event) => {
                driver.record_all(event.0, *context).ok().and_then(|()| event.is_done())
                    == Some(false)
            }
            Self::Event(_, claim) => !claim.holds(),
        }
    }

    /// Whether the work is known to have ended well.
    pub fn has_succeeded(&self) -> bool {
        matches!(self, Self::Context(_, event) if event.is_done() == Some(true))
    }
}
