//! A simulated CUDA stream.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use gpunap::{Assist, Completion, Error, Key};

use crate::handle::Handle;
use crate::units::{duration, micros};
use crate::world::Target;

/// A queue of simulated kernels. Wait for it with `waiter.wait(&stream)`.
///
/// Clones are handles to the same stream.
#[derive(Clone, Debug)]
pub struct Stream {
    pub(crate) sim: Handle,
    queue: usize,
    name: Arc<str>,
}

impl Stream {
    pub(crate) fn new(sim: Handle) -> Self {
        let queue = {
            let queues = &mut sim.world().queues;
            queues.push(Default::default());
            queues.len() - 1
        };
        Self { sim, queue, name: format!("stream {queue}").into() }
    }

    /// Launches a kernel that runs for this long, after those before it.
    pub fn launch(&self, run_time: Duration) {
        self.sim.world().launch(self.queue, micros(run_time));
    }

    /// Launches a kernel that runs for this long and then faults, with CUDA's error 700. As on a
    /// GPU, the stream does not recover.
    pub fn launch_fault(&self, run_time: Duration) {
        self.launch(run_time);
        self.sim.world().fault(self.queue);
    }

    /// Keeps the stream from finishing until [`release`](Self::release). The kernel that hangs is the
    /// next to be launched or, until there is one, the last.
    ///
    /// A wait that nothing else ends fails after a virtual hour, with an error that gives the seed.
    pub fn hang(&self) {
        self.sim.world().set_hung(self.queue, true);
    }

    /// Ends a [`hang`](Self::hang).
    pub fn release(&self) {
        self.sim.world().set_hung(self.queue, false);
    }

    /// Whether all work is done, like `cuStreamQuery`.
    ///
    /// # Errors
    /// An injected fault, or a hang that has lasted an hour.
    pub fn query(&self) -> Result<bool, Error> {
        self.sim.world().query(self.all())
    }

    /// Spins until all work is done, like `cuStreamSynchronize`.
    ///
    /// # Errors
    /// As for [`query`](Self::query).
    pub fn synchronize(&self) -> Result<(), Error> {
        self.sim.world().synchronize(self.all())
    }

    /// Blocks until all work is done, like `cuEventSynchronize` on a blocking event.
    ///
    /// # Errors
    /// As for [`query`](Self::query).
    pub fn block(&self) -> Result<(), Error> {
        self.sim.world().block(self.all())
    }

    /// An event that is done once all work launched so far is, like `cuEventRecord`.
    pub fn record(&self) -> Event {
        Event { target: self.sim.world().record(self.queue), stream: self.clone() }
    }

    fn all(&self) -> Target {
        Target { queue: self.queue, launches: None }
    }
}

/// A point in a simulated stream. Made by [`Stream::record`].
#[derive(Clone, Debug)]
pub struct Event {
    pub(crate) stream: Stream,
    pub(crate) target: Target,
}

/// Makes a type waitable, given its stream and target, and what stands for its work so far.
macro_rules! completion {
    ($type:ty, |$work:ident| $stream:expr, $target:expr, $submitted:expr) => {
        impl Completion for $type {
            fn poll(&mut self) -> Result<bool, Error> {
                let $work = self;
                $stream.sim.world().poll($target)
            }

            fn key(&self) -> Key<'_> {
                let $work = self;
                Key::from(&*$stream.name)
            }

            fn submitted(&mut self) -> Option<Box<dyn Completion + Send>> {
                let $work = self;
                Some(Box::new($submitted))
            }

            fn assist(&mut self) -> Option<&mut dyn Assist> {
                Some(self)
            }
        }

        impl Assist for $type {
            fn warm_up(&mut self) {
                let $work = self;
                $stream.sim.world().warm_up();
            }

            fn start_timer(&mut self) -> bool {
                let $work = self;
                $stream.sim.world().start_timer($target);
                true
            }

            fn read_timer(&mut self) -> Option<Duration> {
                let $work = self;
                $stream.sim.world().read_timer($target).map(duration)
            }

            fn block(&mut self) -> Result<bool, Error> {
                let $work = self;
                $stream.sim.world().block($target).map(|()| true)
            }

            fn set_alarm(&mut self, waker: Waker) -> bool {
                let $work = self;
                $stream.sim.world().set_alarm($target, waker);
                true
            }
        }
    };
}

completion!(&Stream, |stream| stream, stream.all(), stream.record());
completion!(Event, |event| event.stream, event.target, event.clone());
