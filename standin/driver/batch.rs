//! Batching, as on Windows: what is submitted to a stream starts only once that stream is flushed.
//!
//! A real driver also flushes when it sees fit. This one does so only when it must: at a query or a wait
//! for the stream, for an event in its batch, or for work that depends on either.

use crate::device::{Device, Op, Stream};

pub const BATCHES: bool = cfg!(windows);

impl Stream {
    fn batch(&self) -> impl Iterator<Item = &Op> {
        self.ops.iter().filter(|op| op.0.is_none()).map(|op| &op.1)
    }
}

impl Device {
    /// The number of operations that have been submitted and cannot start.
    pub fn batched(&self) -> usize {
        self.streams.values().flat_map(Stream::batch).count()
    }

    pub fn flush_stream(&mut self, handle: usize) {
        let Some(stream) = self.stream(handle).ok().filter(|_| BATCHES) else { return };
        let (mut events, mut streams) = (Vec::new(), Vec::new());
        for (flushed, op) in stream.ops.iter_mut().filter(|op| op.0.is_none()) {
            *flushed = Some(crate::spin::now());
            match *op {
                Op::Await { event, .. } => events.push(event),
                Op::Follow { stream, .. } => streams.push(stream),
                _ => {}
            }
        }
        events.into_iter().for_each(|event| self.flush_event(event));
        streams.into_iter().for_each(|stream| self.flush_stream(stream));
    }

    pub fn flush_event(&mut self, handle: usize) {
        let records = |op: &Op| matches!(*op, Op::Record { event, .. } if event == handle);
        let holders = self.streams.iter().filter(|it| BATCHES && it.1.batch().any(records));
        for stream in Vec::from_iter(holders.map(|it| *it.0)) {
            self.flush_stream(stream);
        }
    }
}
