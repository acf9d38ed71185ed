//! What a job counts while `gpunap compare` switches its mode.
//!
//! A step of a program can hold a thousand launches, in bursts. So a measurement begins and ends at a *mark*: a launch
//! of one chosen kernel, which comes at the same place in each step.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::nanos_now;

/// Kernels are told apart by a hash of this many bits. Two that share it only make a worse choice of mark.
const KERNEL_BITS: u32 = 12;

/// What `wanted` holds, besides a kernel.
const ANY: u64 = 1 << KERNEL_BITS;
const WRITING: u64 = ANY + 1;
const WRITTEN: u64 = ANY + 2;

/// The counts of all the job's processes.
#[repr(C, align(64))]
pub struct Trial {
    launches: AtomicU64,
    /// The number of the last launch that followed a wait.
    after_wait: AtomicU64,
    working_nanos: AtomicU64,
    wanted: AtomicU64,
    mark: [AtomicU64; 3],
    /// Each holds [`Launches`], with the count in its lower half.
    kernels: [AtomicU64; 1 << KERNEL_BITS],
}

/// The launches of one kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Launches {
    /// How many there were.
    pub count: u32,
    /// The sum, over them, of the job's launches since its last wait.
    pub depth: u32,
}

/// The counts at one launch.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    /// The time.
    pub nanos: u64,
    /// The launches and copies so far.
    pub launches: u64,
    /// The time so far that threads which use the GPU have run or waited for it, and so not been idle.
    pub working_nanos: u64,
}

impl Trial {
    /// Counts a launch or a copy, which may be its thread's first since a wait.
    pub fn launched(&self, name: u64, follows_wait: bool) {
        let kernel = name.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - KERNEL_BITS);
        let launches = self.launches.fetch_add(1, Relaxed);
        if follows_wait {
            self.after_wait.store(launches, Relaxed);
        }
        let depth = launches.saturating_sub(self.after_wait.load(Relaxed));
        self.kernels[kernel as usize].fetch_add(depth << u32::BITS | 1, Relaxed);
        let wanted = self.wanted.load(Relaxed);
        if [kernel, ANY].contains(&wanted)
            && self.wanted.compare_exchange(wanted, WRITING, Acquire, Relaxed).is_ok()
        {
            let counts = [nanos_now(), launches, self.working_nanos.load(Relaxed)];
            self.mark.iter().zip(counts).for_each(|(place, count)| place.store(count, Relaxed));
            let _ = self.wanted.compare_exchange(WRITING, WRITTEN, Release, Relaxed);
        }
    }

    /// Counts seconds in which a thread ran or waited for the GPU.
    pub fn worked(&self, seconds: f64) {
        self.working_nanos.fetch_add((seconds * 1e9) as u64, Relaxed);
    }

    /// Each kernel's launches since the last call.
    pub fn take_launches(&self) -> Vec<Launches> {
        let halves = |it: u64| Launches { count: it as u32, depth: (it >> u32::BITS) as u32 };
        self.kernels.iter().map(|it| halves(it.swap(0, Relaxed))).collect()
    }

    /// Asks for a mark at the next launch of the kernel at this place in that list, or of any.
    pub fn ask(&self, kernel: Option<usize>) {
        self.wanted.store(kernel.map_or(ANY, |place| place as u64), Release);
    }

    /// The mark, once it has been made.
    pub fn mark(&self) -> Option<Mark> {
        (self.wanted.load(Acquire) == WRITTEN).then(|| {
            let [nanos, launches, working_nanos] = self.mark.each_ref().map(|it| it.load(Relaxed));
            Mark { nanos, launches, working_nanos }
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::{Mode, SharedLedger};

    #[test]
    fn a_mark_is_made_at_the_next_launch_of_the_chosen_kernel() {
        let trial = &SharedLedger::create("", Mode::Nap).unwrap().trial;
        let step = || [16, 16, 32, 16].into_iter().for_each(|name| trial.launched(name, false));
        step();
        trial.ask(trial.take_launches().iter().position(|it| it.count == 1));
        assert!(trial.mark().is_none());
        step();
        step();
        assert_eq!(trial.mark().unwrap().launches, 6);
    }

    #[test]
    fn a_kernels_depth_counts_the_launches_since_the_last_wait() {
        let trial = &SharedLedger::create("", Mode::Nap).unwrap().trial;
        for name in [16, 32, 32, 48].repeat(5) {
            trial.launched(name, name == 16);
        }
        let launches = trial.take_launches().into_iter().filter(|it| it.count > 0);
        let mut found = Vec::from_iter(launches.map(|it| (it.count, it.depth)));
        found.sort();
        assert_eq!(found, [(5, 0), (5, 15), (10, 15)]);
    }
}
