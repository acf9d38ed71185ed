//! The device's side of a stream: when each kernel ends. Times are microseconds.

use std::collections::VecDeque;

/// A wait for hung work is ended with an error after this long, so that a test fails, not hangs.
const HANG_LIMIT: f64 = 3600e6;

/// The ends of this many kernels are kept after they have passed. An older event reads as long done.
const HISTORY: usize = 1024;

/// How some work stands, once its time has come.
pub(crate) enum Fate {
    Done,
    Faulted,
    Hung,
}

#[derive(Default)]
pub(crate) struct Queue {
    /// The number of launches so far.
    pub launches: u64,
    /// The run times of the latest launches, which a batching driver has not yet submitted.
    batched: Vec<f64>,
    /// When each of the latest submitted kernels ends.
    ends: VecDeque<f64>,
    /// When the queue was hung, while it is, and the number of launches submitted by then.
    hung: Option<(f64, u64)>,
    /// The number of launches up to and including the first that faults.
    fault: Option<u64>,
    pub timer_from: f64,
}

impl Queue {
    pub fn launch(&mut self, run_time: f64) {
        self.launches += 1;
        self.batched.push(run_time);
    }

    /// Makes the kernel launched last end in a fault.
    pub fn fault(&mut self) {
        self.fault.get_or_insert(self.launches);
    }

    pub fn set_hung(&mut self, hung: bool, now: f64) {
        self.hung = hung.then_some((now, self.launches - self.batched.len() as u64));
    }

    pub fn submit(&mut self, now: f64) {
        if self.hung.is_some() {
            return;
        }
        for run_time in self.batched.drain(..) {
            self.ends.push_back(self.ends.back().map_or(now, |last| last.max(now)) + run_time);
        }
        while self.ends.get(HISTORY).is_some_and(|&end| end <= now) {
            self.ends.pop_front();
        }
    }

    /// Lengthens the kernel submitted last.
    pub fn delay(&mut self, by: f64) {
        if let Some(end) = self.ends.back_mut() {
            *end += by;
        }
    }

    /// When the first so many launches, or else the whole queue, have something to report, and what.
    pub fn outcome(&self, launches: Option<u64>) -> (f64, Fate) {
        if let Some((since, submitted)) = self.hung
            && launches.is_none_or(|launches| launches > submitted || launches == self.launches)
        {
            return (since + HANG_LIMIT, Fate::Hung);
        }
        let launches = launches.unwrap_or(self.launches);
        let (launches, fate) = match self.fault {
            Some(fault) if fault <= launches => (fault, Fate::Faulted),
            _ => (launches, Fate::Done),
        };
        let later = ((self.launches - launches) as usize).saturating_sub(self.batched.len());
        (self.ends.iter().rev().nth(later).copied().unwrap_or(0.0), fate)
    }
}
