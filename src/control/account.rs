//! The account that keeps the promise: over any run, no more time is lost than blocking would have
//! lost, plus the opening balance.
//!
//! Each wait pays in what blocking would have been late, and is charged the most that it can have
//! been late itself. No sleep that only a timer can end is longer than the balance. No forecast comes
//! into this, so a wrong one cannot break it.
//!
//! A wait that is only watched cannot block. It pays in the least that blocking is late on any host, and
//! [`WATCHED_INCOME`].

use super::target::DEFAULT_PRICE;

/// The promise's 5 ms, less a margin for wake-ups that are later than usual.
const OPENING: f64 = 4.2e3;

/// Work that cannot be blocked on pays in this share of the time waited.
pub(crate) const POLLED_INCOME: f64 = 0.01;

/// A watched wait pays in this share of the time waited.
pub(crate) const WATCHED_INCOME: f64 = 0.005;

/// One sleep of a watched wait may risk this share of the credit. Nothing can cut it short, and a surprise that
/// emptied the account would leave the next waits to spin.
pub(crate) const STAKE: f64 = 0.25;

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

    /// A price, raised while the balance is low. A hit on waking is charged the whole sleep, so it pays to arrive
    /// earlier and poll more densely well before the balance is gone. At thirty times the default price, one wait in a
    /// hundred hits on waking.
    pub fn raised(&self, price: f64) -> f64 {
        price + ((OPENING / 2.0 / self.balance).clamp(1.0, 30.0) - 1.0) * price.max(DEFAULT_PRICE)
    }

    /// The share of the opening balance that is gone. Blocks earn nothing, and timing one costs a microsecond or two.
    pub fn share_spent(&self) -> f64 {
        1.0 - self.balance / OPENING
    }

    /// Only the host's own delays can overdraw it, and those are forgiven.
    pub fn add(&mut self, amount: f64) {
        self.balance = (self.balance + amount).max(0.0);
    }
}
