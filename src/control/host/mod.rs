//! What sleeping, warming up and blocking cost on this machine.
//!
//! All three depend on the length of the sleep, so each is kept in *bands* of about an octave. The
//! schedule starts from a band's prior, and returns to it when the band has not been measured for
//! long. A sleep or a block that was once found bad is therefore tried again, at a small share of
//! what waiting costs anyway.

mod block;
mod crowding;
mod sleep;
mod warm_up;

pub(crate) use crowding::Usage;
pub(crate) use sleep::{DROWSY_NAPS, Fit, MAX_TICK, SleepCost, drowsy_after};
pub(crate) use warm_up::cold_launch;

/// The longest sleep that leaves the core warm and is cheap to wake from. A hypervisor polls through
/// up to 200 µs; past that, a sleep can cost three times the CPU and wake six times later.
pub(crate) const NAP: f64 = 196.0;

/// The hypervisor's polling shrinks after longer sleeps, and only naps well under its limit make it
/// grow again. Whether the full [`NAP`] is then polled through too has to be measured.
const SHORT_NAP: f64 = 150.0;

/// The longest sleep of each band.
pub(crate) const EDGES: [f64; 14] = [
    20.0,
    40.0,
    80.0,
    SHORT_NAP,
    NAP,
    400.0,
    800.0,
    1.6e3,
    3.2e3,
    6.4e3,
    15e3,
    35e3,
    80e3,
    f64::INFINITY,
];
pub(crate) const BANDS: usize = EDGES.len();

/// A band's own figures are used from this many measurements on, which makes their median robust.
const ENOUGH: usize = 3;

/// Even a cheap finding is kept while this much cost is paid: some hundreds of waits.
const MIN_MEMORY: f64 = 30e3;

pub(crate) fn band_of(length: f64) -> usize {
    EDGES.iter().take_while(|&&edge| edge < length).count()
}

pub(crate) fn is_nap(length: f64) -> bool {
    length <= NAP
}

#[derive(Default)]
pub(crate) struct Host {
    sleeps: sleep::Sleeps,
    warm_ups: [warm_up::Band; BANDS],
    blocks: block::Blocks,
    pub crowding: crowding::Crowding,
    /// The cost of all waits so far, which is the clock that findings expire by.
    paid: f64,
}

impl Host {
    pub fn pay(&mut self, cost: f64) {
        self.paid += cost;
    }

    pub fn paid(&self) -> f64 {
        self.paid
    }
}
