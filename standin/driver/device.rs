//! The stand-in's state: streams whose work takes real time, and the driver's rules of capture.
//!
//! Nothing runs in the background. Each call first brings the streams up to the present.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub type Status = Result<(), u32>;

pub const INVALID_HANDLE: u32 = 400;
pub const NOT_READY: u32 = 600;
pub const ILLEGAL_ADDRESS: u32 = 700;
pub const CAPTURE_UNSUPPORTED: u32 = 900;
pub const CAPTURE_INVALIDATED: u32 = 901;

const MODE_GLOBAL: u32 = 0;

thread_local! {
    pub static CAPTURE_MODE: Cell<u32> = const { Cell::new(MODE_GLOBAL) };
}

pub enum Op {
    /// Runs for a time and until its gate opens, and then stores a value or faults.
    Kernel { run_time: Duration, gate: Option<&'static AtomicU32>, effect: Effect },
    /// The given recording of an event.
    Record { event: usize, serial: u64 },
    /// Waits for the given recording of an event.
    Await { event: usize, serial: u64 },
}

pub enum Effect {
    None,
    Store(&'static AtomicU32, u32),
    Fault,
}

#[derive(Default)]
pub struct Stream {
    /// Each with the moment that it was submitted.
    ops: VecDeque<(Instant, Op)>,
    free_since: Option<Instant>,
    /// While capturing: whether the capture is still valid.
    pub capture: Option<bool>,
}

#[derive(Default)]
pub struct Event {
    pub serial: u64,
    pub pending: bool,
    pub time: Option<Instant>,
}

pub struct Device {
    pub streams: BTreeMap<usize, Stream>,
    pub events: BTreeMap<usize, Event>,
    pub memsets: u64,
    last_handle: usize,
    faulted: bool,
}

/// The device as it is now.
pub fn device() -> MutexGuard<'static, Device> {
    static DEVICE: Mutex<Device> = Mutex::new(Device {
        streams: BTreeMap::new(),
        events: BTreeMap::new(),
        memsets: 0,
        last_handle: 0x1000,
        faulted: false,
    });
    let mut device = DEVICE.lock().unwrap_or_else(PoisonError::into_inner);
    device.catch_up();
    device
}

/// Repeats a query until it has something to report.
pub fn wait_for(query: impl Fn(&mut Device) -> Status) -> Status {
    loop {
        let status = query(&mut device());
        if status != Err(NOT_READY) {
            return status;
        }
        std::thread::sleep(Duration::from_micros(20));
    }
}

impl Device {
    pub fn new_handle(&mut self) -> usize {
        self.last_handle += 0x10;
        self.last_handle
    }

    fn catch_up(&mut self) {
        // A stream that waits for an event may come before the one that records it.
        while self.advance(Instant::now()) {}
    }

    /// Finishes what each stream can by `now`, and returns whether there was anything.
    fn advance(&mut self, now: Instant) -> bool {
        let mut advanced = false;
        for stream in self.streams.values_mut() {
            while let Some((submitted, op)) = stream.ops.front() {
                let mut end = stream.free_since.map_or(*submitted, |free| free.max(*submitted));
                match op {
                    Op::Kernel { run_time, gate, effect } => {
                        end += *run_time;
                        if end > now || gate.is_some_and(|gate| gate.load(Ordering::Acquire) == 0) {
                            break;
                        }
                        match effect {
                            Effect::None => {}
                            Effect::Store(place, value) => place.store(*value, Ordering::Release),
                            Effect::Fault => self.faulted = true,
                        }
                    }
                    Op::Record { event, serial } => {
                        let event = self.events.get_mut(event);
                        if let Some(event) = event.filter(|event| event.serial == *serial) {
                            (event.pending, event.time) = (false, Some(end));
                        }
                    }
                    Op::Await { event, serial } => {
                        match self.events.get(event).filter(|event| event.serial == *serial) {
                            Some(Event { pending: true, .. }) => break,
                            event => {
                                end = event
                                    .and_then(|event| event.time)
                                    .map_or(end, |time| time.max(end))
                            }
                        }
                    }
                }
                stream.free_since = Some(end);
                stream.ops.pop_front();
                advanced = true;
            }
        }
        advanced
    }

    /// The handles below 3 are the default streams, which always exist.
    pub fn stream(&mut self, handle: usize) -> Result<&mut Stream, u32> {
        if handle < 3 {
            return Ok(self.streams.entry(handle).or_default());
        }
        self.streams.get_mut(&handle).ok_or(INVALID_HANDLE)
    }

    pub fn submit(&mut self, stream: usize, op: Op) -> Status {
        let stream = self.stream(stream)?;
        if stream.capture.is_none() {
            stream.ops.push_back((Instant::now(), op));
        }
        Ok(())
    }

    /// Unless the thread is in relaxed mode, a query or an allocation destroys every capture.
    pub fn unsafe_call(&mut self) -> Status {
        let mut status = if self.faulted { Err(ILLEGAL_ADDRESS) } else { Ok(()) };
        if CAPTURE_MODE.get() == MODE_GLOBAL {
            for valid in self.streams.values_mut().filter_map(|stream| stream.capture.as_mut()) {
                *valid = false;
                status = Err(CAPTURE_UNSUPPORTED);
            }
        }
        status
    }

    pub fn query_stream(&mut self, stream: usize) -> Status {
        self.unsafe_call()?;
        let stream = self.stream(stream)?;
        if let Some(valid) = &mut stream.capture {
            *valid = false;
            return Err(CAPTURE_UNSUPPORTED);
        }
        if stream.ops.is_empty() { Ok(()) } else { Err(NOT_READY) }
    }

    pub fn query_event(&mut self, event: usize) -> Status {
        self.unsafe_call()?;
        if self.events.get(&event).ok_or(INVALID_HANDLE)?.pending { Err(NOT_READY) } else { Ok(()) }
    }

    pub fn query_context(&mut self) -> Status {
        self.unsafe_call()?;
        let is_idle = self.streams.values().all(|stream| stream.ops.is_empty());
        if is_idle { Ok(()) } else { Err(NOT_READY) }
    }
}
