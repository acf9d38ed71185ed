//! Timing gpunap's own code between its sleeps. That is several times slower in a guest that has just woken than in
//! a loop. All figures are microseconds.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use gpunap::{Canceller, Clock, Error, WaitOptions, Waiter};
use gpunap_sim::internals::{duration, micros};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::laps::quantiles;
use crate::rig::Rig;

/// The length of a kernel that is too short to sleep in.
const TINY: f64 = 8.0;

/// Kernels that are waited for with one decision, kernels that take one after each of several naps, and tiny ones.
const KERNELS: [(f64, f64); 3] = [(180.0, 181.0), (300.0, 1500.0), (TINY, TINY)];

/// The waits that it takes to settle on each.
const WARM_UP_WAITS: usize = 100;

/// What a waiter has done up to the last sleep of each wait.
#[derive(Clone, Copy, Default)]
struct Awake {
    /// The rig's time at the zero of the waiter's clock, and when the waiter last began or woke.
    epoch: Duration,
    since: Duration,
    time: f64,
    sleeps: f64,
    waits: f64,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Awake>>);

impl Shared {
    fn get(&self) -> MutexGuard<'_, Awake> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Timing<C>(C, Shared);

impl<C: Clock> Clock for Timing<C> {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        let mut awake = self.1.get();
        awake.time += micros(self.0.now().saturating_sub(awake.since));
        awake.sleeps += 1.0;
        self.0.sleep(length, canceller);
        awake.since = self.0.now();
    }

    fn spin(&mut self, remaining: Duration) {
        self.0.spin(remaining);
    }

    fn end_wait(&mut self) {
        self.0.end_wait();
    }

    fn cpu_time(&self) -> Option<Duration> {
        self.0.cpu_time()
    }

    fn tick(&self) -> Duration {
        self.0.tick()
    }
}

/// A waiter for each kind of kernel.
pub(super) struct Own {
    waiters: Vec<(Waiter, Shared)>,
    rng: Xoshiro256PlusPlus,
    /// From each launch of a tiny kernel to the waiter's return, less the kernel's time.
    overheads: Vec<f64>,
}

impl Own {
    pub fn new(rig: &mut impl Rig) -> Result<Self, Error> {
        let rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut own = Self { waiters: Vec::new(), rng, overheads: Vec::new() };
        for kind in 0..KERNELS.len() {
            let (shared, clock) = (Shared::default(), rig.clock());
            let start = Awake { epoch: rig.now().saturating_sub(clock.now()), ..Awake::default() };
            let waiter = Waiter::builder().clock(Timing(clock, shared.clone())).build()?;
            own.waiters.push((waiter, shared.clone()));
            (0..WARM_UP_WAITS).try_for_each(|_| own.wait(rig, kind))?;
            *shared.get() = start;
        }
        Ok(own)
    }

    fn wait(&mut self, rig: &mut impl Rig, kind: usize) -> Result<(), Error> {
        let ((waiter, shared), (least, most)) = (&mut self.waiters[kind], KERNELS[kind]);
        let (kernel, before, from) =
            (self.rng.random_range(least..=most), *shared.get(), rig.now());
        rig.launch(duration(kernel))?;
        shared.get().since = rig.now().saturating_sub(before.epoch);
        rig.wait(waiter, WaitOptions::new())?;
        if most == TINY {
            self.overheads.push(micros(rig.now() - from) - kernel);
        }
        let mut awake = shared.get();
        awake.waits += f64::from(awake.sleeps > before.sleeps);
        Ok(())
    }

    /// Waits for each kind for about this long.
    pub fn run(&mut self, rig: &mut impl Rig, time: f64) -> Result<(), Error> {
        for kind in 0..KERNELS.len() {
            let end = rig.now() + duration(time);
            while rig.now() < end {
                self.wait(rig, kind)?;
            }
        }
        Ok(())
    }

    /// The usual time of an iteration on a tiny kernel, less the kernel's.
    pub fn overhead(&self) -> f64 {
        quantiles(self.overheads.clone(), [0.5])[0]
    }

    /// The time to begin a wait and the time to decide again, each without the query before it.
    pub fn times(&self, query: f64) -> (f64, f64) {
        let [steady, ragged] = [0, 1].map(|kind| *self.waiters[kind].1.get());
        let begin = steady.time / steady.sleeps.max(1.0);
        let again = (ragged.time - begin * ragged.waits) / (ragged.sleeps - ragged.waits).max(1.0);
        ((begin - query).max(0.0), (again - query).max(0.0))
    }
}
