//! The memory that a job's processes share: a page of counts for each that has used the GPU, and the job's switches.
//!
//! It holds only atomic integers, so any process may add to it, and one that is killed has still counted. Any contents
//! are valid, since root reads what other users wrote.

mod ancestors;
mod call;
#[allow(unsafe_code)]
mod command;
mod lateness;
mod page;
#[allow(unsafe_code)]
mod shared;
mod switches;
mod throttle;
mod trial;
mod uncounted;
#[allow(unsafe_code)]
mod usage;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use self::call::{Cost, Kind, Way};
use self::command::Name;
pub use self::command::{command_name, own_command};
pub(crate) use self::lateness::Lateness;
pub(crate) use self::page::Entry;
pub use self::page::{Identity, Page, Process};
pub use self::shared::SharedLedger;
pub use self::switches::{Lease, Mode, Switches};
pub use self::throttle::Throttling;
pub use self::trial::{Launches, Mark, Trial};
pub use self::uncounted::{Inbox, tell_uncounted};
pub use self::usage::{children_cpu, cpu_of_process, own_cpu, thread_sleeps};

/// Any further processes share the last page. A page takes memory only once it is used.
const PAGES: usize = 1024;

/// All zeros is an empty one.
#[repr(C)]
pub struct Ledger {
    /// Tell a ledger of this layout from other shared memory, and one job's from another's.
    magic: AtomicU64,
    token: AtomicU64,
    started: AtomicU64,
    opened: AtomicU64,
    creator_start: AtomicU64,
    /// The most nanoseconds of CPU saved and of time added that a reader has been given.
    highest: [AtomicI64; 2],
    command: Name,
    /// For how long a quota has held the job back.
    pub throttling: Throttling,
    /// What can be changed while the job runs.
    pub switches: Switches,
    /// What `gpunap compare` measures the job by.
    pub trial: Trial,
    pages: [Page; PAGES],
}

/// Nanoseconds since 1970. That clock is the same in every container.
fn nanos_now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

impl Ledger {
    /// The name of the job's first program.
    pub fn command(&self) -> String {
        self.command.get()
    }

    /// When the job began.
    pub fn started(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.started.load(Relaxed))
    }

    /// Whether another program can count on pages for itself and its forks.
    pub fn has_room(&self) -> bool {
        self.opened.load(Relaxed) < PAGES as u64 / 2
    }

    /// Gives a process its page.
    pub fn open(&self, process: Identity) -> &Page {
        let place = self.opened.fetch_add(1, Relaxed).min(PAGES as u64) as usize;
        if place == 0 {
            self.throttling.begin(process.pid);
        }
        match self.pages[..PAGES - 1].get(place) {
            Some(page) => page.open(process),
            None => {
                let command = "(this and all later processes)".into();
                self.pages[PAGES - 1].open(Identity { command, rank: None, ..process })
            }
        }
    }

    /// The processes, in the order in which they first used the GPU.
    pub fn read(&self) -> Vec<Process> {
        let opened = self.opened.load(Relaxed).min(PAGES as u64) as usize;
        self.pages[..opened].iter().filter_map(Page::read).collect()
    }

    /// Brings [`throttling`](Self::throttling) up to date, through any of the job's processes.
    pub fn note_throttling(&self, pids: impl IntoIterator<Item = u32>) {
        _ = pids.into_iter().any(|pid| self.throttling.note(pid));
    }

    /// The seconds of CPU saved and of time added, as counters that never fall. The sums themselves can, since each
    /// wait corrects the estimate for the one before.
    pub fn counters(&self) -> [f64; 2] {
        let cost: Cost = self.read().iter().flat_map(|it| &it.entries).map(|it| it.cost).sum();
        std::array::from_fn(|at| {
            let nanos = ([cost.saved, cost.added][at] * 1e9) as i64;
            self.highest[at].fetch_max(nanos, Relaxed).max(nanos) as f64 / 1e9
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn processes_past_the_last_page_still_count() {
        let ledger = SharedLedger::create("job", Mode::Nap).unwrap();
        for pid in 1..=PAGES as u32 + 10 {
            let process =
                Identity { pid, command: "a b".into(), rank: Some(0), ..Identity::default() };
            ledger.open(process).add(Kind::Copy, Way::Brief, 1, Cost::default());
        }
        let processes = ledger.read();
        let (first, last) = (&processes[0].identity, &processes[PAGES - 1]);
        assert_eq!((first.pid, &*first.command, first.rank), (1, "a b", Some(0)));
        assert_eq!((processes.len(), last.entries[0].calls, last.identity.rank), (PAGES, 11, None));
    }

    #[test]
    fn a_correction_does_not_make_a_counter_fall() {
        let ledger = SharedLedger::create("job", Mode::Nap).unwrap();
        let page = ledger.open(Identity { pid: 1, ..Identity::default() });
        let counters = [(2.0, 1.0), (-1.0, -0.5), (2.0, 0.25)].map(|(saved, added)| {
            page.add(Kind::Stream, Way::Polled, 1, Cost { saved, added, ..Cost::default() });
            ledger.counters()
        });
        assert_eq!(counters, [[2.0, 1.0], [2.0, 1.0], [3.0, 1.0]]);
    }
}
