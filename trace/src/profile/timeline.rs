//! A profile's calls in order of time, each with the GPU activity that it caused.

use std::io;
use std::ops::Range;

use super::event::{Event, Kind};
use super::sorter::Sorter;
use super::threads::Threads;
use crate::reader::checked_micros;

/// What a profile's reader fills, in any order.
pub(super) struct Timeline {
    pub events: Events,
    pub threads: Threads,
    /// From the first event on the host to the end of the last.
    pub span: Option<Range<i64>>,
    pub has_activity: bool,
    /// Whether there is any CUDA call, and the name of another vendor's.
    pub has_cuda: bool,
    pub foreign: Option<String>,
}

/// Sorted so that a call is followed by its activity. Each process counts its calls from one, so among calls
/// with the same number, an activity belongs to the last that began before it.
pub(super) struct Events(Sorter<Event>);

impl Default for Timeline {
    fn default() -> Self {
        let sorter = Sorter::by(|it: &Event| (it.correlation, it.start, tie(it)));
        Self {
            events: Events(sorter),
            threads: Threads::default(),
            span: None,
            has_activity: false,
            has_cuda: false,
            foreign: None,
        }
    }
}

/// Of events that begin together, the runtime's call causes the driver's, and that the activity.
fn tie(event: &Event) -> i64 {
    if event.kind == Kind::Activity { 2 } else { event.is_driver.into() }
}

/// A start and a duration in microseconds, as nanoseconds; or the end of a sentence on what is wrong with the duration.
pub(super) fn interval(start: f64, duration: f64) -> Result<Range<i64>, &'static str> {
    // Within these bounds, which hold the years up to 2112, no sum or difference of two times overflows.
    let nanos = |micros: f64| (micros * 1e3).round().clamp(-4.5e18, 4.5e18) as i64;
    Ok(nanos(start)..nanos(start) + nanos(checked_micros(duration)?))
}

impl Timeline {
    /// Counts any event on the host as part of the run.
    pub fn cover(&mut self, time: &Range<i64>) {
        let span = self.span.get_or_insert(time.clone());
        *span = span.start.min(time.start)..span.end.max(time.end);
    }

    pub fn add(&mut self, event: Event, time: Range<i64>, correlation: i64) -> io::Result<()> {
        let is_activity = event.kind == Kind::Activity;
        self.has_activity |= is_activity;
        let gpu_end = if is_activity { time.end } else { 0 };
        self.events.0.push(Event {
            start: time.start,
            end: time.end,
            correlation,
            gpu_end,
            ..event
        })
    }
}

impl Events {
    /// Takes in those of another file.
    pub fn append(&mut self, other: Self) -> io::Result<()> {
        other.0.drain(|event| self.0.push(event))
    }

    /// Visits the calls, and any activity whose call the profile lacks, in the order in which they began.
    pub fn in_order(self, visit: impl FnMut(Event) -> io::Result<()>) -> io::Result<()> {
        let mut by_time = Sorter::by(|it: &Event| (it.start, tie(it), it.correlation));
        let mut held: Option<Event> = None;
        self.0.drain(|mut event| {
            match held
                .as_mut()
                .filter(|it| it.correlation == event.correlation && it.correlation != 0)
            {
                Some(call) if event.kind == Kind::Activity => call.absorb(&event),
                // The GPU's clock may be a little behind the host's.
                Some(early) if early.kind == Kind::Activity => {
                    event.absorb(early);
                    *early = event;
                }
                Some(call) if event.is_within(call) => {}
                _ => return held.replace(event).map_or(Ok(()), |done| by_time.push(done)),
            }
            Ok(())
        })?;
        held.map_or(Ok(()), |done| by_time.push(done))?;
        by_time.drain(visit)
    }
}
