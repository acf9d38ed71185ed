//! A full queue, in which lateness is free for as long as work remains.

/// No queue holds fewer entries. The smallest that was measured held 68 uploads, and one of kernels holds 1,021.
const SMALLEST_QUEUE: u32 = 64;

/// A sleep is meant to let this many run.
const SHARE: f64 = 24.0;

/// What a thread has submitted since it last found a queue full.
pub struct Backlog {
    stalled_at: f64,
    submitted: u32,
    /// What the account has paid for a sleep that may yet prove to have been free.
    pub owed: f64,
}

impl Backlog {
    pub const NONE: Self = Self { stalled_at: 0.0, submitted: u32::MAX, owed: 0.0 };

    pub fn submitted(&mut self) {
        self.submitted = self.submitted.saturating_add(1);
    }

    /// Notes a full queue. If it cannot have run dry since it last was full, as many entries have run as were
    /// submitted. That gives how long to sleep for, and what to refund.
    pub fn stalled(&mut self, now: f64) -> Option<(f64, f64)> {
        let before = std::mem::replace(self, Self { stalled_at: now, submitted: 0, owed: 0.0 });
        let entry = (now - before.stalled_at) / f64::from(before.submitted);
        (1..SMALLEST_QUEUE).contains(&before.submitted).then_some((SHARE * entry, before.owed))
    }
}
