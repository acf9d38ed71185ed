//! Work as the wait loop sees it: something to poll, which may offer more.

use std::panic::Location;
use std::task::Waker;
use std::time::Duration;

use crate::key::Source;
use crate::{Error, Key};

/// Work whose end can be polled. Implement it for a backend of your own; for a closure, use
/// [`from_fn`].
pub trait Completion {
    /// Whether the work is done. This should return at once.
    ///
    /// # Errors
    /// Any error ends the wait, and nothing is learned from that wait.
    fn poll(&mut self) -> Result<bool, Error>;

    /// The key of a wait that was given none.
    fn key(&self) -> Key<'_> {
        Key::from("unnamed")
    }

    /// For a queue of work: what has been submitted so far, as work of its own. A pipeline, a set
    /// or a future waits for that, so that later submissions do not hold it up.
    fn submitted(&mut self) -> Option<Box<dyn Completion + Send>> {
        None
    }

    /// What the backend can do besides polling, if anything.
    fn assist(&mut self) -> Option<&mut dyn Assist> {
        None
    }
}

/// Lends the work, so that it can be waited for again after a timeout.
impl<C: Completion + ?Sized> Completion for &mut C {
    fn poll(&mut self) -> Result<bool, Error> {
        C::poll(self)
    }

    fn key(&self) -> Key<'_> {
        C::key(self)
    }

    fn submitted(&mut self) -> Option<Box<dyn Completion + Send>> {
        C::submitted(self)
    }

    fn assist(&mut self) -> Option<&mut dyn Assist> {
        C::assist(self)
    }
}

/// The help that a device driver can give to a wait. Used only after a poll has missed.
pub trait Assist {
    /// Exercises the code that submits work, without waiting and without any effect on the work.
    fn warm_up(&mut self);

    /// Starts to measure, on the device, how long the work has left. Returns whether it did.
    fn start_timer(&mut self) -> bool;

    /// The time from [`start_timer`](Self::start_timer) until the work ended, once it has.
    fn read_timer(&mut self) -> Option<Duration>;

    /// Sleeps until the driver says that the work is done, and returns `true`; or returns `false` at
    /// once if it cannot. The waiter uses the timer to learn how late this wakes.
    ///
    /// # Errors
    /// As for [`Completion::poll`].
    fn block(&mut self) -> Result<bool, Error>;

    /// Has the driver wake the `waker`, on any thread, once the work is done. Returns whether it will.
    ///
    /// With this, a sleep can end when the work does, even in a wait that must not block.
    fn set_alarm(&mut self, waker: Waker) -> bool {
        let _ = waker;
        false
    }
}

/// Work that is done when the closure returns `true`.
///
/// Without a key, it is keyed by the place in your source that called `from_fn`.
///
/// ```
/// let worker = std::thread::spawn(|| 6 * 7);
/// gpunap::Waiter::new().wait(gpunap::from_fn(|| worker.is_finished()))?;
/// # Ok::<(), gpunap::Error>(())
/// ```
#[track_caller]
pub fn from_fn(mut is_done: impl FnMut() -> bool) -> impl Completion {
    Closure { poll: move || Ok(is_done()), site: Location::caller() }
}

/// Like [`from_fn`], for a closure that can fail. Its error ends the wait as [`Error::Poll`].
#[track_caller]
pub fn try_from_fn<E>(mut is_done: impl FnMut() -> Result<bool, E>) -> impl Completion
where
    E: Into<Box<dyn std::error::Error + Send + Sync>>,
{
    let poll = move || is_done().map_err(|error| Error::Poll(error.into()));
    Closure { poll, site: Location::caller() }
}

struct Closure<F> {
    poll: F,
    site: &'static Location<'static>,
}

impl<F: FnMut() -> Result<bool, Error>> Completion for Closure<F> {
    fn poll(&mut self) -> Result<bool, Error> {
        (self.poll)()
    }

    fn key(&self) -> Key<'_> {
        Key(Source::Site(self.site))
    }
}
