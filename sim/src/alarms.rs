//! The host functions that the driver has yet to call. Times are microseconds.

use std::task::Waker;

pub(crate) struct Alarms<T> {
    /// With the next to ring last.
    set: Vec<(f64, Waker)>,
    /// Those behind work that hangs, and what each waits for.
    held: Vec<(T, Waker)>,
}

impl<T> Default for Alarms<T> {
    fn default() -> Self {
        Self { set: Vec::new(), held: Vec::new() }
    }
}

impl<T> Alarms<T> {
    pub fn set(&mut self, time: f64, waker: Waker) {
        self.set.insert(self.set.partition_point(|alarm| alarm.0 > time), (time, waker));
    }

    pub fn hold(&mut self, target: T, waker: Waker) {
        self.held.push((target, waker));
    }

    pub fn take_held(&mut self) -> Vec<(T, Waker)> {
        std::mem::take(&mut self.held)
    }

    /// When the next one rings, or infinity.
    pub fn next(&self) -> f64 {
        self.set.last().map_or(f64::INFINITY, |alarm| alarm.0)
    }

    pub fn ring_until(&mut self, time: f64) {
        while let Some((_, waker)) = self.set.pop_if(|alarm| alarm.0 <= time) {
            waker.wake();
        }
    }
}
