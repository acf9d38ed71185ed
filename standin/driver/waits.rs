//! The calls that wait, and a count of those that kept their core throughout.

use std::cell::Cell;

use crate::device::{CAPTURE_MODE, Device, Event, INVALID_HANDLE, NOT_READY, Status, device};
use crate::spin::{self, Way};

const MODE_RELAXED: u32 = 2;
const SCHEDULING: u32 = 7;
const CONTEXT_YIELDING: u32 = 2;
const CONTEXT_BLOCKING: u32 = 4;
const EVENT_BLOCKING: u32 = 1;

thread_local! {
    /// This thread's calls that wait, and those of them that spun.
    pub static WAITS: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

/// Repeats a query until it has something to report. Only the first can harm a capture.
fn wait_for(way: Way, query: impl Fn(&mut Device) -> Status) -> Status {
    let mut status = query(&mut device());
    let mode = CAPTURE_MODE.replace(MODE_RELAXED);
    let has_spun = status == Err(NOT_READY)
        && spin::until(way, || {
            status = query(&mut device());
            status != Err(NOT_READY)
        });
    CAPTURE_MODE.set(mode);
    let (all, spun) = WAITS.get();
    WAITS.set((all + 1, spun + u64::from(has_spun)));
    status
}

fn way_of(context: usize) -> Way {
    match device().context_flags.get(&context).map_or(0, |flags| flags & SCHEDULING) {
        CONTEXT_YIELDING => Way::ClockAndYield,
        CONTEXT_BLOCKING => Way::Block,
        _ => Way::Clock,
    }
}

/// Waits for what has been submitted to a stream so far. A capture that begins meanwhile is no matter.
pub fn wait_for_stream(stream: usize) -> Status {
    let (count, context) = device().stream(stream).map(|it| (it.submitted(), it.context))?;
    let has_begun = Cell::new(false);
    wait_for(way_of(context), |device| {
        if !has_begun.replace(true) {
            device.looks += 1;
            return device.query_stream(stream).or_else(|code| match code {
                NOT_READY if device.stream(stream)?.finished >= count => Ok(()),
                code => Err(code),
            });
        }
        device.unsafe_call(context)?;
        if device.stream(stream)?.finished >= count { Ok(()) } else { Err(NOT_READY) }
    })
}

/// Waits for what has been submitted in a context so far, which destroys any capture in it.
pub fn wait_for_context(context: usize) -> Status {
    device().destroy_captures(context)?;
    let counts: Vec<(usize, u64)> = {
        let device = device();
        let streams = device.streams.iter().filter(|stream| stream.1.context == context);
        streams.map(|(&handle, stream)| (handle, stream.submitted())).collect()
    };
    device().looks += 1;
    counts.iter().for_each(|&(stream, _)| device().flush_stream(stream));
    wait_for(way_of(context), |device| {
        device.unsafe_call(context)?;
        let is_done = |(handle, count): &(usize, u64)| {
            device.streams.get(handle).is_none_or(|it| it.finished >= *count)
        };
        if counts.iter().all(is_done) { Ok(()) } else { Err(NOT_READY) }
    })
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
    wait_for(Way::Yield, query)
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
pub fn wait_for_event(event: usize) -> Status {
    let &Event { serial, flags, .. } = device().events.get(&event).ok_or(INVALID_HANDLE)?;
    let way = if flags & EVENT_BLOCKING != 0 { Way::Block } else { Way::Clock };
    wait_for(way, |device| match (device.query_event(event), device.events.get(&event)) {
        (Err(NOT_READY), Some(now)) if now.serial > serial && now.reached >= serial => Ok(()),
        (status, _) => status,
    })
}
