//! A waiter that is told each run time beforehand: the limit for any forecast.
//!
//! It is an ordinary [`Waiter`], to which all work is made to look steady. Run times are sorted into
//! buckets, each a key. A kernel that is shorter than its bucket's upper edge is said to have been
//! launched earlier by the difference, so every wait of a key seems to take the same time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use gpunap::{Canceller, Clock, Error, WaitOptions, Waiter};
use gpunap_sim::internals::{duration, micros};

use crate::rig::Rig;

/// More buckets would each have to be learned. With fewer, whatever the waiter does in proportion to
/// the run time would be further out than the 19% that it is.
const BUCKETS_PER_OCTAVE: f64 = 4.0;

/// Where the clock starts, and so the most that it can be set back. No kernel of a trace is longer.
const HEAD_START: Duration = Duration::from_secs(3600);

pub(crate) struct Oracle {
    waiter: Waiter,
    /// The nanoseconds by which the waiter's clock is set back.
    set_back: Arc<AtomicU64>,
}

impl Oracle {
    pub fn new(rig: &impl Rig) -> Result<Self, Error> {
        let set_back = Arc::<AtomicU64>::default();
        let clock = Adjustable { clock: rig.clock(), set_back: set_back.clone() };
        Ok(Self { waiter: Waiter::builder().clock(clock).sleep_fraction(1.0).build()?, set_back })
    }

    /// Waits for a kernel of this run time that has just been launched.
    pub fn wait(&mut self, run_time: Duration, rig: &mut impl Rig) -> Result<(), Error> {
        let bucket = (BUCKETS_PER_OCTAVE * micros(run_time).max(1.0).log2()).ceil();
        let edge = duration((bucket / BUCKETS_PER_OCTAVE).exp2());
        let earlier = edge.saturating_sub(run_time).min(HEAD_START);
        // The first mark after a wait also tells the waiter when its caller came back, so it is true.
        let _ = self.waiter.mark();
        self.set_back.store(earlier.as_nanos() as u64, Ordering::Relaxed);
        let mark = self.waiter.mark();
        self.set_back.store(0, Ordering::Relaxed);
        rig.wait(&mut self.waiter, WaitOptions::new().key(bucket as u64).launched(mark))
    }

    pub fn waiter(&self) -> &Waiter {
        &self.waiter
    }
}

/// A clock that can be set back.
struct Adjustable<C> {
    clock: C,
    set_back: Arc<AtomicU64>,
}

impl<C: Clock> Clock for Adjustable<C> {
    fn now(&self) -> Duration {
        let set_back = Duration::from_nanos(self.set_back.load(Ordering::Relaxed));
        self.clock.now().saturating_add(HEAD_START).saturating_sub(set_back)
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        self.clock.sleep(length, canceller);
    }

    fn spin(&mut self, remaining: Duration) {
        self.clock.spin(remaining);
    }

    fn end_wait(&mut self) {
        self.clock.end_wait();
    }

    fn cpu_time(&self) -> Option<Duration> {
        self.clock.cpu_time()
    }

    fn tick(&self) -> Duration {
        self.clock.tick()
    }
}
