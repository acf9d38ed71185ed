//! The stand-in's state: a context for each of its devices, streams whose work takes real time, and the driver's rules of capture.
//!
//! Only host functions run in the background. Each call first brings the streams up to the present.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::ThreadId;
use std::time::Duration;

use crate::batch::BATCHES;
use crate::spin::now;

pub type Status = Result<(), u32>;

pub const INVALID_CONTEXT: u32 = 201;
pub const INVALID_HANDLE: u32 = 400;
pub const NOT_READY: u32 = 600;
pub const ILLEGAL_ADDRESS: u32 = 700;
pub const CAPTURE_UNSUPPORTED: u32 = 900;
pub const CAPTURE_INVALIDATED: u32 = 901;

const MODE_GLOBAL: u32 = 0;
const QUEUE: usize = 1021;
const LEGACY: usize = 1;
pub const PER_THREAD: usize = 2;

thread_local! {
    pub static CAPTURE_MODE: Cell<u32> = const { Cell::new(MODE_GLOBAL) };
    /// It is never dropped, since calls can come from `atexit`.
    pub static CONTEXTS: RefCell<ManuallyDrop<Vec<usize>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

pub fn current_context() -> Result<usize, u32> {
    CONTEXTS.with_borrow(|stack| stack.last().copied().ok_or(INVALID_CONTEXT))
}

pub enum Op {
    /// Runs for a time and until its gate opens, and then stores a value or faults.
    Kernel { run_time: Duration, gate: Option<&'static AtomicU32>, effect: Effect },
    /// The given recording of an event.
    Record { event: usize, serial: u64 },
    /// Waits for the given recording of an event.
    Await { event: usize, serial: u64 },
    /// Waits until another stream has finished this many operations.
    Follow { stream: usize, count: u64 },
}

pub enum Effect {
    None,
    Store(&'static AtomicU32, u32),
    Fault,
    Print,
    /// Gives so many bytes back to the pool.
    Free(u64),
    /// To an address, from another, of so many bytes.
    Copy(usize, usize, usize),
}

#[derive(Default)]
pub struct Stream {
    pub context: usize,
    pub flags: u32,
    /// Each with the moment that it was submitted, or that its batch was flushed.
    pub ops: VecDeque<(Option<Duration>, Op)>,
    pub finished: u64,
    free_since: Option<Duration>,
    /// While capturing: whether the capture is still valid.
    pub capture: Option<bool>,
}

impl Stream {
    /// Plain events take no place in the queue.
    pub fn is_full(&self) -> bool {
        let kernels = || self.ops.iter().filter(|op| matches!(op.1, Op::Kernel { .. })).count();
        self.ops.len() >= QUEUE && kernels() >= QUEUE
    }

    pub fn submitted(&self) -> u64 {
        self.finished + self.ops.len() as u64
    }
}

#[derive(Default)]
pub struct Event {
    pub context: usize,
    pub flags: u32,
    pub serial: u64,
    /// The number of streams that have yet to reach this recording.
    pub pending: usize,
    pub time: Option<Duration>,
}

/// A default handle, a context and, for the per-thread stream, a thread.
type DefaultStream = (usize, usize, Option<ThreadId>);

/// What only a synchronize lets go of: the kernels' output, and the pool's unused memory.
pub struct HeldBack {
    pub lines: u64,
    pub bytes: u64,
}

pub struct Device {
    pub held_back: HeldBack,
    /// The memory that the pool has reserved, and the size of its last allocation.
    pub pool: (u64, u64),
    /// The number of waits that have blocked.
    pub blocks: u64,
    pub streams: BTreeMap<usize, Stream>,
    pub events: BTreeMap<usize, Event>,
    pub memsets: u64,
    pub resets: u64,
    /// The number of waits and event queries, by which a test can tell that a wait has begun.
    pub looks: u64,
    pub context_flags: BTreeMap<usize, u32>,
    /// The streams that the default handles stand for.
    defaults: Vec<(DefaultStream, usize)>,
    last_handle: usize,
    /// The contexts in which a kernel has faulted.
    faulted: Vec<usize>,
}

/// The device as it is now.
pub fn device() -> MutexGuard<'static, Device> {
    static DEVICE: Mutex<Device> = Mutex::new(Device {
        held_back: HeldBack { lines: 0, bytes: 0 },
        pool: (0, 0),
        blocks: 0,
        streams: BTreeMap::new(),
        events: BTreeMap::new(),
        memsets: 0,
        resets: 0,
        looks: 0,
        context_flags: BTreeMap::new(),
        last_handle: 0x1000,
        defaults: Vec::new(),
        faulted: Vec::new(),
    });
    let mut device = DEVICE.lock().unwrap_or_else(PoisonError::into_inner);
    device.catch_up();
    device
}

impl Device {
    pub fn new_handle(&mut self) -> usize {
        self.last_handle += 0x10;
        self.last_handle
    }

    pub fn synchronized(&mut self) {
        self.pool.0 -= std::mem::take(&mut self.held_back.bytes);
        (0..std::mem::take(&mut self.held_back.lines)).for_each(|_| println!("from the device"));
    }

    fn catch_up(&mut self) {
        // A stream that waits for an event may come before the one that records it.
        while self.advance(now()) {}
    }

    /// Finishes what each stream can by `now`, and returns whether there was anything.
    fn advance(&mut self, now: Duration) -> bool {
        let mut advanced = false;
        let finished: BTreeMap<usize, u64> =
            self.streams.iter().map(|(&handle, stream)| (handle, stream.finished)).collect();
        for stream in self.streams.values_mut() {
            while let Some((Some(submitted), op)) = stream.ops.front() {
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
                            // SAFETY: the caller has passed two separate buffers of this size, and waits.
                            &Effect::Copy(to, from, bytes) => unsafe {
                                std::ptr::copy_nonoverlapping(
                                    from as *const u8,
                                    to as *mut u8,
                                    bytes,
                                );
                            },
                            Effect::Print => self.held_back.lines += 1,
                            Effect::Free(bytes) => self.held_back.bytes += bytes,
                            Effect::Fault => self.faulted.push(stream.context),
                        }
                    }
                    Op::Record { event, serial } => {
                        let event = self.events.get_mut(event);
                        if let Some(event) = event.filter(|event| event.serial == *serial) {
                            event.pending -= 1;
                            event.time = (event.pending == 0).then_some(end);
                        }
                    }
                    Op::Follow { stream, count }
                        if finished.get(stream).is_some_and(|finished| finished < count) =>
                    {
                        break;
                    }
                    Op::Follow { .. } => end = now,
                    Op::Await { event, serial } => {
                        match self.events.get(event).filter(|event| event.serial == *serial) {
                            Some(Event { pending: 1.., .. }) => break,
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
                stream.finished += 1;
                advanced = true;
            }
        }
        advanced
    }

    pub fn new_stream(&mut self) -> Result<usize, u32> {
        let (context, handle) = (current_context()?, self.new_handle());
        self.streams.insert(handle, Stream { context, ..Stream::default() });
        Ok(handle)
    }

    /// The number of streams and events that callers have made and not destroyed.
    pub fn live_handles(&self) -> usize {
        self.events.len() + self.streams.len() - self.defaults.len()
    }

    /// The handles below 3 are the current context's default streams, which always exist.
    pub fn stream(&mut self, mut handle: usize) -> Result<&mut Stream, u32> {
        if handle < 3 {
            let thread = (handle == PER_THREAD).then(|| std::thread::current().id());
            let name = (handle.max(LEGACY), current_context()?, thread);
            handle = match self.defaults.iter().find(|default| default.0 == name) {
                Some(default) => default.1,
                None => self.new_stream().inspect(|&new| self.defaults.push((name, new)))?,
            };
        }
        self.streams.get_mut(&handle).ok_or(INVALID_HANDLE)
    }

    /// A blocking stream's new work waits for the legacy stream's, and the other way round.
    pub fn submit(&mut self, handle: usize, op: Op) -> Status {
        let &mut Stream { context, flags, .. } = self.stream(handle)?;
        let legacy = self.defaults.iter().find(|it| it.0 == (LEGACY, context, None)).map(|it| it.1);
        let is_legacy = handle <= LEGACY || Some(handle) == legacy;
        let is_tied = |(other, stream): &(&usize, &Stream)| {
            let is_blocking = flags == 0 && stream.flags == 0 && stream.context == context;
            is_blocking && !stream.ops.is_empty() && is_legacy != (Some(**other) == legacy)
        };
        let follow =
            |(&stream, it): (&usize, &Stream)| Op::Follow { stream, count: it.submitted() };
        let follows = Vec::from_iter(self.streams.iter().filter(is_tied).map(follow));
        let stream = self.stream(handle)?;
        if stream.capture.is_none() {
            let submitted = (!BATCHES).then(now);
            stream.ops.extend(follows.into_iter().chain([op]).map(|op| (submitted, op)));
        }
        Ok(())
    }

    pub fn record(&mut self, event: usize, stream: usize) -> Status {
        let context = self.stream(stream)?.context;
        self.record_on(event, context, &[stream])
    }

    /// Records an event behind all of a context's work, which destroys any capture in it.
    pub fn record_all(&mut self, event: usize, context: usize) -> Status {
        self.destroy_captures(context)?;
        let streams = self.streams.iter().filter(|stream| stream.1.context == context);
        self.record_on(event, context, &streams.map(|stream| *stream.0).collect::<Vec<_>>())
    }

    fn record_on(&mut self, event: usize, context: usize, streams: &[usize]) -> Status {
        let state = self.events.get_mut(&event).filter(|event| event.context == context);
        let state = state.ok_or(INVALID_HANDLE)?;
        let serial = state.serial + 1;
        *state = Event { serial, pending: streams.len(), time: None, ..*state };
        streams.iter().try_for_each(|&stream| self.submit(stream, Op::Record { event, serial }))
    }

    pub fn destroy_captures(&mut self, context: usize) -> Status {
        let streams = self.streams.values_mut().filter(|stream| stream.context == context);
        let destroyed = streams.filter_map(|it| it.capture.as_mut()).map(|valid| *valid = false);
        if destroyed.count() == 0 { Ok(()) } else { Err(CAPTURE_UNSUPPORTED) }
    }

    /// Unless the thread is in relaxed mode, a query or an allocation destroys every capture.
    pub fn unsafe_call(&mut self, context: usize) -> Status {
        let mut status =
            if self.faulted.contains(&context) { Err(ILLEGAL_ADDRESS) } else { Ok(()) };
        if CAPTURE_MODE.get() == MODE_GLOBAL {
            for valid in self.streams.values_mut().filter_map(|stream| stream.capture.as_mut()) {
                *valid = false;
                status = Err(CAPTURE_UNSUPPORTED);
            }
        }
        status
    }

    pub fn query_stream(&mut self, stream: usize) -> Status {
        let context = self.stream(stream)?.context;
        self.unsafe_call(context)?;
        self.flush_stream(stream);
        let stream = self.stream(stream)?;
        if let Some(valid) = &mut stream.capture {
            *valid = false;
            return Err(CAPTURE_UNSUPPORTED);
        }
        if stream.ops.is_empty() { Ok(()) } else { Err(NOT_READY) }
    }

    pub fn query_event(&mut self, event: usize) -> Status {
        self.looks += 1;
        let &Event { context, pending, .. } = self.events.get(&event).ok_or(INVALID_HANDLE)?;
        self.unsafe_call(context)?;
        if pending > 0 { Err(NOT_READY) } else { Ok(()) }
    }
}
