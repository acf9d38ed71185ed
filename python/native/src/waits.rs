//! The waits of `gpunap.wait` and `gpunap.wait_async`.
//!
//! They are members of a set, which keeps its place between calls. Python can thus look at its signals every few
//! milliseconds, and the wait goes on as if it had not.

use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use gpunap::internals::{Driver, Handle, driver};
use gpunap::{Canceller, Error, Finished, RawHandle, Set};
use gpunap_report::{Cost, Kind, Way};

use crate::failure::Failure;
use crate::meter::{Meter, MeteredClock};
use crate::preload;

#[repr(C)]
pub struct Work {
    /// What comes back when it ends. It is not zero.
    token: u64,
    /// Zero for none.
    key: u64,
    size: u64,
    handle: Handle,
    /// The device that a default stream is on, or a negative number for the current one.
    device: i32,
    is_event: bool,
    has_size: bool,
}

pub struct Waits {
    state: Mutex<State>,
    /// The number of threads that want the set for a moment. One that is asleep in it gives way to them.
    askers: AtomicUsize,
    canceller: Canceller,
}

struct State {
    set: Set<'static, u64>,
    /// The contexts that the set keeps events in, each with its id.
    contexts: Vec<(Handle, Option<u64>)>,
    /// What its time is counted under.
    kind: Kind,
}

impl Waits {
    pub fn new() -> Result<Self, Failure> {
        gpunap::probe_cuda()?;
        let waiter = preload::settings()?.builder().clock(MeteredClock::default()).build()?;
        let canceller = waiter.canceller();
        let state = State { set: Set::new(waiter), contexts: Vec::new(), kind: Kind::Stream };
        Ok(Self { state: Mutex::new(state), askers: AtomicUsize::new(0), canceller })
    }

    /// The state, for a moment.
    fn state(&self) -> MutexGuard<'_, State> {
        self.askers.fetch_add(1, SeqCst);
        let state = self.state.try_lock().ok().unwrap_or_else(|| {
            self.canceller.cancel();
            self.state.lock().unwrap_or_else(PoisonError::into_inner)
        });
        self.askers.fetch_sub(1, SeqCst);
        state
    }

    /// The state, to sleep with until another thread asks for it.
    fn state_to_sleep(&self) -> MutexGuard<'_, State> {
        loop {
            let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
            if self.askers.load(SeqCst) == 0 {
                return state;
            }
            drop(state);
            std::thread::yield_now();
        }
    }

    pub fn add(&self, work: &Work) -> Result<(), Failure> {
        let (driver, mut state) = (driver()?, self.state());
        let pointer = with_exposed_provenance_mut(work.handle.0);
        state.kind = if work.is_event { Kind::Event } else { Kind::Stream };
        if work.is_event && work.handle != Handle::NULL {
            // SAFETY: the package keeps the event's owner alive until it has ended or is removed.
            state.insert(unsafe { RawHandle::event(pointer) }, work);
        } else if let Some(context) = context_of(driver, work)? {
            let _scope = driver.enter(Some(context))?;
            state.admit(context, driver.context_id(context).ok())?;
            // SAFETY: as above. A set whose context has been reset is refused any more work there.
            state.insert(unsafe { RawHandle::stream(pointer) }, work);
        } else if !work.is_event && work.handle.0 > Handle::PER_THREAD.0 {
            // SAFETY: as above. The driver does not tell this stream's context.
            state.insert(unsafe { RawHandle::stream(pointer) }, work);
        } else {
            state.set.insert(gpunap::from_fn(|| true), work.token);
        }
        Ok(())
    }

    pub fn next(&self, timeout: Duration) -> Result<Option<Finished<u64>>, Error> {
        let State { set, kind, .. } =
            &mut *if timeout.is_zero() { self.state() } else { self.state_to_sleep() };
        let (meter, began) = (Meter::start(set.waiter()), Instant::now());
        set.set_timeout(Some(timeout));
        let mut result = set.wait_any();
        // A poll must be made, whoever has asked for the set.
        while timeout.is_zero() && matches!(result, Err(Error::Cancelled)) {
            result = set.wait_any();
        }
        let (waited, ended) = (began.elapsed(), matches!(result, Ok(Some(_))).into());
        if timeout.is_zero() {
            preload::count(*kind, Way::Mode, ended, Cost::spinning(waited.as_secs_f64()));
        } else {
            let cost = meter.cost(set.waiter(), waited);
            preload::count(*kind, Way::Polled, ended, cost);
        }
        result
    }

    pub fn remove(&self, token: u64) -> bool {
        !self.state().set.give_up(|&owner| owner == token).is_empty()
    }
}

impl State {
    fn insert(&mut self, handle: RawHandle, work: &Work) {
        match (work.key, work.has_size) {
            (0, false) => self.set.insert(handle, work.token),
            (0, true) => self.set.insert_sized(handle, work.token, work.size),
            (key, false) => self.set.insert_as(handle, work.token, key),
            (key, true) => self.set.insert_sized_as(handle, work.token, key, work.size),
        }
    }

    /// A context that was reset has the old one's handle and another id, and none of its events.
    fn admit(&mut self, context: Handle, id: Option<u64>) -> Result<(), Failure> {
        match self.contexts.iter().find(|known| known.0 == context) {
            Some(known) if known.1 != id => return Err(Failure::Reset),
            Some(_) => {}
            None => self.contexts.push((context, id)),
        }
        Ok(())
    }
}

/// A stream's context. There is none, and so no work, for a default stream on a device that has not been used, or
/// for an event that PyTorch has yet to make.
fn context_of(driver: &Driver, work: &Work) -> Result<Option<Handle>, Failure> {
    if work.is_event {
        return Ok(None);
    } else if work.handle.0 > Handle::PER_THREAD.0 {
        return Ok(driver.context_of(work.handle)?);
    }
    Ok(match driver.current_device() {
        Ok(current) if work.device < 0 || work.device == current => Some(driver.current_context()?),
        _ if work.device >= 0 => driver.primary_context(work.device)?,
        _ => {
            let all = (0..driver.device_count()?).map(|device| driver.primary_context(device));
            let used = all.filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
            let &[only] = used.as_slice() else {
                let text = "this default stream could be any device's; set the device on this thread first";
                return Err(Failure::Other(text.into()));
            };
            Some(only)
        }
    })
}
