//! The mode `block`, which is the one exception to the rule: it sets the driver's blocking flag where a context or an
//! event is made.

use std::mem::transmute;

use gpunap_protocol::Mode;
use gpunap_report::Kind;

use super::setup::start;
use super::symbol::{Address, Symbol};
use crate::process::{self, Process};
use crate::watch::Job;

/// The bits of a context's flags that say how its waits pass the time, and their value for blocking.
const SCHEDULING: u32 = 7;
const CONTEXT_BLOCKING: u32 = 4;
const EVENT_BLOCKING: u32 = 1;

fn in_that_mode() -> Option<&'static Process> {
    start();
    process::running().filter(|process| process.settings().mode == Mode::Block)
}

fn with_flag(flags: u32, mask: u32, flag: u32, kind: Kind) -> u32 {
    let Some(process) = in_that_mode() else { return flags };
    if flags & mask == flag {
        process.blocks_itself(kind);
    }
    flags & !mask | flag
}

/// The flags to give a context for which the program asks for these.
pub fn context(flags: u32) -> u32 {
    with_flag(flags, SCHEDULING, CONTEXT_BLOCKING, Kind::Context)
}

/// The same for an event, which the context's flag does not cover.
pub fn event(flags: u32) -> u32 {
    with_flag(flags, EVENT_BLOCKING, EVENT_BLOCKING, Kind::Event)
}

/// A primary context is made without flags, and takes those that were set for its device.
pub fn primary(device: i32) -> Option<()> {
    type Get = unsafe extern "C" fn(i32, &mut u32, &mut i32) -> u32;
    type Set = unsafe extern "C" fn(i32, u32) -> u32;
    static GET: Symbol = Symbol::new("cuDevicePrimaryCtxGetState\0");
    static SET: Symbol = Symbol::new("cuDevicePrimaryCtxSetFlags_v2\0");
    in_that_mode()?;
    let mut flags = 0;
    // SAFETY: the types are those in `cuda.h`.
    unsafe {
        let get = transmute::<Address, Get>(GET.in_driver()?);
        if get(device, &mut flags, &mut 0) == 0 && flags & SCHEDULING != CONTEXT_BLOCKING {
            transmute::<Address, Set>(SET.in_driver()?)(
                device,
                flags & !SCHEDULING | CONTEXT_BLOCKING,
            );
        }
    }
    Some(())
}
