//! Whether other threads keep wanting this one's core, or other tasks this one's worker.
//!
//! On a *crowded* core, a thread that spins makes the others wake late. They then arrive earlier and
//! spin more themselves, until the core is full. So there every wait is given leeway.

/// The thread's counters are read once in this many waits, which takes two system calls.
const PERIOD: u32 = 16;

/// How much of the evidence is left at the next reading: some hundred waits' worth.
const KEPT: f64 = 0.85;

/// The core is crowded above one preemption for this many microseconds of the thread's CPU. Sharing
/// it with a busy process gives far fewer, and with seven waiters one in 200 to 400 µs.
const CPU_PER_PREEMPTION: f64 = 1e3;

/// Fewer recent preemptions than this are taken for chance.
const LEAST: f64 = 3.0;

/// A runtime is crowded once this share of a task's last few dozen wake-ups waited in its queue. With
/// less, a noisy host's late wake-ups would pass for that.
const QUEUED_SHARE: f64 = 0.25;

/// A thread's CPU time and preemptions.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub cpu: f64,
    pub preemptions: f64,
}

#[derive(Default)]
pub(crate) struct Crowding {
    waits: u32,
    last: Option<Usage>,
    recent: Usage,
    queued_share: f64,
}

impl Crowding {
    /// Counts a wait, and now and then reads the thread's totals.
    pub fn note(&mut self, read: impl FnOnce() -> Option<Usage>) {
        self.waits = self.waits.wrapping_add(1);
        if self.waits.is_multiple_of(PERIOD)
            && let Some(now) = read()
            && let Some(last) = self.last.replace(now)
        {
            // The totals can fall, if the waiter has moved to another thread.
            self.recent.cpu = KEPT * self.recent.cpu + (now.cpu - last.cpu).max(0.0);
            self.recent.preemptions =
                KEPT * self.recent.preemptions + (now.preemptions - last.preemptions).max(0.0);
        }
    }

    /// Counts a wake-up of a task's.
    #[cfg(feature = "tokio")]
    pub fn note_wake_up(&mut self, was_queued: bool) {
        self.queued_share += (f64::from(was_queued) - self.queued_share) / 32.0;
    }

    pub fn is_crowded(&self) -> bool {
        self.queued_share > QUEUED_SHARE
            || self.recent.preemptions > LEAST.max(self.recent.cpu / CPU_PER_PREEMPTION)
    }
}
