//! The graph captures that are in progress. A wait may be illegal during one, and that is for the real
//! call to say.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::ThreadId;

use crate::claims;
use crate::driver::{self, Handle, SUCCESS, Status};
use crate::locked::Locked;

#[derive(Clone, Copy, PartialEq)]
struct Capture {
    stream: Handle,
    /// The thread whose own default stream it is on.
    thread: Option<ThreadId>,
}

impl Capture {
    fn on(stream: Handle) -> Self {
        Self { stream, thread: (stream == Handle::PER_THREAD).then(|| std::thread::current().id()) }
    }
}

static CAPTURES: Locked<Vec<(Capture, Option<Handle>)>> = Locked::new(Vec::new());
static COUNT: AtomicUsize = AtomicUsize::new(0);

pub fn is_any() -> bool {
    COUNT.load(SeqCst) > 0
}

fn change(act: impl FnOnce(&mut Vec<(Capture, Option<Handle>)>)) {
    CAPTURES.with(|captures| {
        act(captures);
        COUNT.store(captures.len(), SeqCst);
    });
}

pub fn begin(stream: Handle, real: impl FnOnce() -> Status) -> Status {
    // A copy that has been put off would become part of the capture.
    claims::submitting(stream);
    let (capture, context) = (Capture::on(stream), driver::context_of(stream));
    change(|captures| captures.push((capture, context)));
    let status = real();
    if status != SUCCESS {
        change(|captures| {
            _ = captures.iter().rposition(|it| it.0 == capture).map(|place| captures.remove(place))
        });
    }
    status
}

/// The status does not tell whether a capture ended, since a spoiled one ends with an error.
pub fn end(stream: Handle, real: impl FnOnce() -> Status) -> Status {
    let status = real();
    if is_any() && driver::is_capturing(stream) == Some(false) {
        forget_stream(stream);
    }
    status
}

pub fn forget_stream(stream: Handle) {
    if is_any() {
        change(|captures| captures.retain(|it| it.0 != Capture::on(stream)));
    }
}

pub fn forget_context(context: Option<Handle>) {
    if is_any() {
        change(|captures| captures.retain(|it| it.1 != context));
    }
}
