//! The trait for what a wait accepts, which every [`Completion`] has.

use super::held::{Backends, Held};
use crate::{Completion, Error};

/// Anything that [`Waiter::wait`](crate::Waiter::wait) accepts: every [`Completion`] and, with the
/// `cuda` feature, cudarc's streams and events, and raw handles.
///
/// An event stands for its latest recording, as in CUDA. Do not record it again while a pipeline, a
/// set or a future holds it; pass the stream instead, or the event by value.
pub trait Waitable: Sealed {}

/// Carries out a wait on the completion that it is lent.
pub type Borrower<'a> = &'a mut dyn FnMut(&mut dyn Completion) -> Result<(), Error>;

pub trait Sealed {
    /// Sets up whatever polling needs, calls `wait`, and puts everything back.
    fn lend(self, backends: &mut Backends, wait: Borrower<'_>) -> Result<(), Error>;

    /// Takes the work, to be fixed and then waited for later and from any thread.
    fn hold<'a>(self, backends: &mut Backends) -> Result<Held<'a>, Error>
    where
        Self: Send + 'a;
}

impl<C: Completion> Waitable for C {}

impl<C: Completion> Sealed for C {
    fn lend(mut self, _: &mut Backends, wait: Borrower<'_>) -> Result<(), Error> {
        wait(&mut self)
    }

    fn hold<'a>(mut self, _: &mut Backends) -> Result<Held<'a>, Error>
    where
        Self: Send + 'a,
    {
        Ok(Held::Other(self.submitted().map_or_else(|| Box::new(self) as _, |work| work as _)))
    }
}
