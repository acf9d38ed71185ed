//! The piece of work that warms the driver's launch path.
//!
//! An empty kernel would be the obvious choice, but loading or unloading its module waits for every
//! kernel in the context, and holds up other threads' calls meanwhile. Beside a persistent kernel
//! that is a deadlock. A strided memset runs a kernel that is built into the driver, and needs only
//! a little memory. Freeing memory waits in the same way, so there is one buffer for each context,
//! which lasts as long as the context does.

use std::sync::{Mutex, PoisonError};

use super::driver::{Driver, Handle};
use crate::Error;

const PITCH: usize = 512;

/// Each context's buffer, and the buffer's id.
static BUFFERS: Mutex<Vec<(Handle, Scratch, u64)>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub(super) struct Scratch {
    address: u64,
}

impl Scratch {
    /// The buffer of the current context. It is good for as long as that context lives.
    pub fn of(driver: &Driver, context: Handle) -> Result<Self, Error> {
        let mut buffers = BUFFERS.lock().unwrap_or_else(PoisonError::into_inner);
        // A new context can have a dead one's handle, and the user's data at the old address.
        buffers.retain(|&(owner, scratch, id)| {
            owner != context || driver.buffer_id(scratch.address).is_ok_and(|now| now == id)
        });
        if let Some(&(_, scratch, _)) = buffers.iter().find(|buffer| buffer.0 == context) {
            return Ok(scratch);
        }
        let scratch = Self { address: driver.allocate(2 * PITCH)? };
        buffers.push((context, scratch, driver.buffer_id(scratch.address)?));
        Ok(scratch)
    }

    pub fn touch(self, driver: &Driver, stream: Handle) -> Result<(), Error> {
        // SAFETY: the buffer holds both rows, is never read, and lives as long as its context.
        unsafe { driver.fill(self.address, PITCH, stream) }
    }
}
