//! The account that keeps the promise: over any run, no more time is lost than blocking would have
//! lost, plus the opening balance.
//!
//! Each wait pays in what blocking would have been late, and is charged the most that it can have
//! been late itself. No sleep that only a timer can end is longer than the balance. No forecast comes
//! into this, so a wrong one cannot break it.
//!
//! A wait that is only watched cannot block. It pays in the least that blocking is late on any host, and
//! [`WATCHED_INCOME`].

use super::price::DEFAULT;

/// The promise's 5 ms, less a margin for wake-ups that are later than usual.
const OPENING: f64 = 4.2e3;

/// Work that cannot be blocked on pays in this share of the time waited.
pub(crate) const POLLED_INCOME: f64 = 0.01;

/// A watched wait pays in this share of the time waited.
pub(crate) const WATCHED_INCOME: f64 = 0.005;

/// One sleep of a watched wait may risk this share of the credit. Nothing can cut it short, and a surprise that
/// emptied the account would leave the next waits to spin.
pub(crate) const STAKE: f64 = 0.25;

/// The part of the opening balance that may go on measuring blocks, which earn nothing.
const FOR_MEASURING: f64 = 1e3;

/// At this factor and the default price, one wait in a hundred hits on waking.
const MAX_THRIFT: f64 = 30.0;

pub(crate) struct Account {
    balance: f64,
}

impl Default for Account {
    fn default() -> Self {
        Self { balance: OPENING }
    }
}

impl Account {
    pub fn balance(&self) -> f64 {
        self.balance
    }

    /// The factor by which to raise the price of latency. A hit on waking is charged the whole sleep, so
    /// it pays to arrive earlier and poll more densely well before the balance is gone. A price that a
    /// loose target has lowered gains as much as the default one would, or it would never earn.
    pub fn thrift(&self, price: f64) -> f64 {
        let factor = (OPENING / 2.0 / self.balance).clamp(1.0, MAX_THRIFT);
        1.0 + (factor - 1.0) * (DEFAULT / price).max(1.0)
    }

    /// Whether waits have been costing more than they pay in.
    pub fn is_falling(&self) -> bool {
        self.balance < OPENING - FOR_MEASURING / 2.0
    }

    /// Whether a block may be made a microsecond or two later, in order to time it.
    pub fn can_measure(&self) -> bool {
        self.balance > OPENING - FOR_MEASURING
    }

    /// Only the host's own delays can overdraw it, and those are forgiven.
    pub fn add(&mut self, amount: f64) {
        self.balance = (self.balance + amount).max(0.0);
    }
}
