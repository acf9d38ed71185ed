//! The calls that wait, and a count of those that kept their core throughout.

use std::cell::Cell;
use std::sync::{MutexGuard, RwLock};

use crate::device::{
    CAPTURE_MODE, Device, Event, INVALID_HANDLE, NOT_READY, Op, Status, current_context, device,
};
use crate::spin::{self, Way};

const MODE_RELAXED: u32 = 2;
const SCHEDULING: u32 = 7;
const CONTEXT_YIELDING: u32 = 2;
const CONTEXT_BLOCKING: u32 = 4;
const EVENT_BLOCKING: u32 = 1;

static ALONE: RwLock<()> = RwLock::new(());

thread_local! {
    /// This thread's calls that wait, and those of them that spun.
    pub static WAITS: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
    /// Those that were put to sleep. One for work that was done already is neither.
    pub static SLEPT: Cell<u64> = const { Cell::new(0) };
}

/// Repeats a query until it has something to report. Only the first, whose status is given, can harm a capture.
fn wait_for(way: Way, mut status: Status, query: impl Fn(&mut Device) -> Status) -> Status {
    let mode = CAPTURE_MODE.replace(MODE_RELAXED);
    device().blocks += u64::from(way == Way::Block && status == Err(NOT_READY));
    let has_waited = status == Err(NOT_READY);
    let has_spun = has_waited
        && spin::until(way, || {
            status = query(&mut device());
            status != Err(NOT_READY)
        });
    CAPTURE_MODE.set(mode);
    device().synchronized();
    let (all, spun) = WAITS.get();
    WAITS.set((all + 1, spun + u64::from(has_spun)));
    SLEPT.set(SLEPT.get() + u64::from(has_waited && !has_spun));
    status
}

/// Waits until each of some streams has finished so many operations. Later work is no matter.
fn wait_for_counts(way: Way, first: Status, context: usize, counts: &[(usize, u64)]) -> Status {
    wait_for(way, first, |device| reached(device, context, counts))
}

fn reached(device: &mut Device, context: usize, counts: &[(usize, u64)]) -> Status {
    device.unsafe_call(context)?;
    let is_done = |(handle, count): &(usize, u64)| {
        device.streams.get(handle).is_none_or(|it| it.finished >= *count)
    };
    if counts.iter().all(is_done) { Ok(()) } else { Err(NOT_READY) }
}

fn way_of(context: usize) -> Way {
    match device().context_flags.get(&context).map_or(0, |flags| flags & SCHEDULING) {
        CONTEXT_YIELDING => Way::ClockAndYield,
        CONTEXT_BLOCKING => Way::Block,
        _ => Way::Clock,
    }
}

/// Waits for what has been submitted to a stream so far. A capture that begins meanwhile is no matter.
pub fn wait_for_stream(mut device: MutexGuard<Device>, stream: usize) -> Status {
    let (count, context) = device.stream(stream).map(|it| (it.submitted(), it.context))?;
    device.looks += 1;
    let first = device.query_stream(stream);
    drop(device);
    wait_for(way_of(context), first, |device| {
        device.unsafe_call(context)?;
        if device.stream(stream)?.finished >= count { Ok(()) } else { Err(NOT_READY) }
    })
}

/// Waits for what has been submitted in a context so far, which destroys any capture in it.
pub fn wait_for_context(context: usize) -> Status {
    let (way, mut device) = (way_of(context), device());
    device.destroy_captures(context)?;
    let streams = device.streams.iter().filter(|stream| stream.1.context == context);
    let counts = Vec::from_iter(streams.map(|(&handle, stream)| (handle, stream.submitted())));
    device.looks += 1;
    counts.iter().for_each(|&(stream, _)| device.flush_stream(stream));
    let first = reached(&mut device, context, &counts);
    drop(device);
    wait_for_counts(way, first, context, &counts)
}

/// A free or a module load waits for all work, and holds up other threads' launches and records meanwhile.
pub fn wait_alone() -> Status {
    let _others = ALONE.write();
    wait_for_context(current_context()?)
}

pub fn wait_for_frees() {
    drop(ALONE.read());
}

/// Waits until a stream's queue has room for a launch. That spins whatever the flags.
pub fn wait_for_room(stream: usize) -> Status {
    let query = |device: &mut Device| {
        if device.stream(stream)?.is_full() { Err(NOT_READY) } else { Ok(()) }
    };
    let status = query(&mut device());
    if status != Err(NOT_READY) {
        return status;
    }
    device().flush_stream(stream);
    wait_for(Way::Yield, status, query)
}

/// Calls a function on another thread once a stream has got this far, unless a fault comes first.
pub fn call_back(stream: usize, function: impl FnOnce() + Send + 'static) -> Status {
    let mut now = device();
    let (context, event) = (now.stream(stream)?.context, now.new_handle());
    now.events.insert(event, Event { context, flags: EVENT_BLOCKING, ..Event::default() });
    now.record(event, stream)?;
    std::thread::spawn(move || {
        CAPTURE_MODE.set(MODE_RELAXED);
        let status = wait_for_event(event);
        device().events.remove(&event);
        status.map(|()| function())
    });
    Ok(())
}

/// Waits for the recording that an event has now.
pub fn wait_for_event(handle: usize) -> Status {
    let mut device = device();
    let &Event { context, serial, flags, .. } = device.events.get(&handle).ok_or(INVALID_HANDLE)?;
    let is_it = |op: &Op| matches!(*op, Op::Record { event, serial: its } if (event, its) == (handle, serial));
    let counts = Vec::from_iter(device.streams.iter().filter_map(|(&handle, stream)| {
        let place = stream.ops.iter().position(|op| is_it(&op.1))?;
        Some((handle, stream.finished + place as u64 + 1))
    }));
    let first = device.query_event(handle);
    drop(device);
    let way = if flags & EVENT_BLOCKING != 0 { Way::Block } else { Way::Clock };
    wait_for_counts(way, first, context, &counts)
}
