//! What can end a wait before its work does.

use std::time::Duration;

use crate::clock::micros;
use crate::{Canceller, Error};

pub(crate) struct Limits<'a> {
    canceller: &'a Canceller,
    is_cancellable: bool,
    timeout: Option<Duration>,
    /// When the timeout passes, or infinity.
    pub deadline: f64,
}

impl<'a> Limits<'a> {
    pub fn new(canceller: &'a Canceller, timeout: Option<Duration>, now: f64) -> Self {
        let timeout = timeout.filter(|&timeout| timeout < Duration::MAX);
        let deadline = timeout.map_or(f64::INFINITY, |timeout| now + micros(timeout));
        Self { canceller, is_cancellable: canceller.is_shared(), timeout, deadline }
    }

    /// The canceller that a sleep has to heed.
    pub fn canceller(&self) -> Option<&'a Canceller> {
        self.is_cancellable.then_some(self.canceller)
    }

    /// Whether nothing but the work's end can need the thread.
    pub fn are_none(&self) -> bool {
        !self.is_cancellable && self.timeout.is_none()
    }

    /// Fails if the wait must end, given when a poll last missed.
    pub fn check(&self, missed: f64) -> Result<(), Error> {
        if self.canceller.take() {
            return Err(Error::Cancelled);
        }
        match self.timeout.filter(|_| missed >= self.deadline) {
            Some(timeout) => Err(Error::TimedOut { timeout }),
            None => Ok(()),
        }
    }
}
