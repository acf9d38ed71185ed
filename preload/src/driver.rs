//! The driver, for the calls that this library makes on its own account. They go past every hook.
//!
//! A handle is either our own, or an argument of the program's call that is in progress.

use std::sync::OnceLock;

pub use gpunap::internals::{Driver, Handle, Memory};
use gpunap::internals::{EventKind, Scope};

use crate::symbol;

pub type Status = u32;

pub const SUCCESS: Status = 0;
pub const NOT_INITIALIZED: Status = 3;

/// The driver, once the program has loaded it.
pub fn get() -> Option<&'static Driver> {
    static DRIVER: OnceLock<Driver> = OnceLock::new();
    DRIVER.get().or_else(|| {
        // The search takes the loader's lock, so it is not made under another.
        let find = symbol::driver_functions()?;
        // SAFETY: these are the driver's own functions, and it is never unloaded.
        let driver = unsafe { Driver::new(find) };
        Some(DRIVER.get_or_init(|| driver))
    })
}

pub fn is_capturing(stream: Handle) -> Option<bool> {
    get()?.is_capturing(stream).ok()
}

pub fn memory_at(address: usize) -> Option<Memory> {
    get()?.memory_at(address).ok()
}

/// While this lives, the thread's calls do not destroy a capture that another thread begins.
pub fn relaxed() -> Option<Scope> {
    get()?.enter(None).ok()
}

/// An event of ours. None outlives its wait, so none can outlive its context or cross a `fork`.
pub struct Event(pub Handle, &'static Driver);

impl Event {
    pub fn new(driver: &'static Driver, context: Handle) -> Option<Self> {
        let _scope = driver.enter(Some(context)).ok()?;
        Some(Self(driver.new_event(EventKind::Plain).ok()?, driver))
    }

    pub fn is_done(&self) -> Option<bool> {
        self.1.is_event_done(self.0).ok()
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.1.drop_event(self.0);
    }
}
