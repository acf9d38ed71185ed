//! What all threads share: the settings, the off switch, the engines and the output.

mod books;
mod cancel;
pub mod clock;
mod fuse;
mod heap;
mod locked;
mod recording;
mod variables;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gpunap::internals::{thread_cpu, watcher};
use gpunap::{Clock, SystemClock};
use gpunap_protocol::{Mode, Settings, Tuning, note_standard_error};
use gpunap_report::{Cost, Kind, Page, Report, Trial, Way, thread_sleeps};

use self::books::Books;
pub use self::books::IS_COUNTING;
pub use self::cancel::{Uncancellable, complain};
use self::fuse::Fuse;
pub use self::heap::IS_IN_YIELD;
use self::recording::Recording;
use crate::watch::{Job, Pool, Seat, Waited};

/// How often the process's CPU time is noted, for a report after it has been killed. That takes a system call.
const CPU_PERIOD: f64 = 50e3;

pub struct Process {
    /// Those of the environment, and those that Python has put in their place.
    settings: Settings,
    tuned: OnceLock<Settings>,
    started: Instant,
    tick: Duration,
    books: Books,
    recording: Option<Recording>,
    next_cpu_note: AtomicU64,
    waits_ended: AtomicU64,
    copy_ended: AtomicU64,
    /// The microseconds of its own loops, from before it had a page to count them on.
    early_loops: AtomicU64,
    /// Whether the program itself has asked for a blocking context, and for a blocking event.
    blocks_itself: [AtomicBool; 2],
}

static PROCESS: OnceLock<Process> = OnceLock::new();
static POOL: Pool = Pool::new();
static FUSE: Fuse = Fuse::new();
static IS_SUSPENDED: AtomicBool = AtomicBool::new(false);

/// The process, which is set up at the first call. `prepare` says whether this copy of the library is to act.
#[inline]
pub fn start(prepare: impl FnOnce() -> bool) -> &'static Process {
    PROCESS.get_or_init(|| {
        let _uncancellable = Uncancellable::new();
        // This library has its own copy of Rust's runtime, so a Rust program's hook stays as it is.
        #[cfg(not(test))]
        std::panic::set_hook(Box::new(|_| ()));
        note_standard_error();
        let settings = prepare().then(variables::read).flatten();
        let settings = settings.unwrap_or(Settings { off: true, ..Settings::default() });
        Process {
            books: Books::new(&settings),
            recording: settings.record.clone().map(Recording::new),
            settings,
            tuned: OnceLock::new(),
            started: Instant::now(),
            tick: SystemClock::new().tick(),
            next_cpu_note: AtomicU64::new(0),
            waits_ended: AtomicU64::new(0),
            copy_ended: AtomicU64::new(0),
            early_loops: AtomicU64::new(0),
            blocks_itself: Default::default(),
        }
    })
}

/// The process, if it has been set up and the library is on.
#[inline]
pub fn running() -> Option<&'static Process> {
    PROCESS.get().filter(|process| !process.settings.off && !FUSE.has_blown())
}

/// Calls that are in progress are still seen to their end.
pub fn suspend(is_suspended: bool) {
    IS_SUSPENDED.store(is_suspended, Relaxed);
}

pub fn is_suspended() -> bool {
    IS_SUSPENDED.load(Relaxed)
}

/// Runs code of ours. If that panics, the library says so and steps aside for good.
#[inline]
pub fn guarded<T>(code: impl FnOnce() -> T) -> Option<T> {
    FUSE.run(code, complain)
}

/// A fork is a process of its own. This only writes to atomics.
pub extern "C" fn forked() {
    books::forget_page();
    recording::forget_ids();
    PROCESS.get().inspect(|process| process.early_loops.store(0, Relaxed));
}

impl Process {
    /// Replaces the settings of the waits, before the first.
    pub fn tune(&self, tuning: Tuning) {
        let _ = self.tuned.set(tuning.apply(self.settings.clone()));
        self.books.enter_job(self.settings()).inspect(|job| job.switches.start_in(tuning.mode));
    }

    fn page(&self) -> Option<&Page> {
        self.books.page(self.settings())
    }

    /// Notes that the program has asked for blocking in this kind of call.
    pub fn blocks_itself(&self, kind: Kind) {
        self.blocks_itself[usize::from(kind == Kind::Event)].store(true, Relaxed);
    }

    /// Notes that CUDA is in use, and now and then the CPU time so far.
    #[inline]
    fn keep_up(&self, now: f64) {
        if now as u64 >= self.next_cpu_note.load(Relaxed) {
            self.next_cpu_note.store((now + CPU_PERIOD) as u64, Relaxed);
            self.page().into_iter().for_each(books::note_cpu);
        }
    }

    /// Counts so many calls for the report, and any lateness.
    pub fn add(&self, kind: Kind, way: Way, calls: u64, cost: Cost, lateness: Option<f64>) {
        let Some(page) = self.page() else { return };
        page.add(kind, way, calls, cost);
        lateness.inspect(|&seconds| page.add_lateness(seconds));
    }

    /// The report so far.
    pub fn report(&self) -> Report {
        self.books.report(self.started)
    }

    /// Writes what is left to write, as the process exits.
    pub fn finish(&self) {
        let _uncancellable = Uncancellable::new();
        self.recording.as_ref().inspect(|recording| recording.finish());
        let looped = self.early_loops.swap(0, Relaxed) as f64;
        if looped > CPU_PERIOD {
            self.add(Kind::Query, Way::OwnLoop, 0, Cost::spinning(looped * 1e-6), None);
        }
        self.books.close(&self.settings, self.started);
    }
}

impl Job for Process {
    fn settings(&self) -> &Settings {
        self.tuned.get().unwrap_or(&self.settings)
    }

    fn borrow(&self, usual: &mut usize) -> Option<Seat> {
        POOL.borrow(usual, || watcher(&self.settings().builder(), self.tick))
    }

    fn target(&self) -> Option<Duration> {
        self.books.ledger()?.switches.target()
    }

    #[inline]
    fn mode(&self) -> Mode {
        let own = self.settings().mode;
        self.books.ledger().map_or(own, |ledger| ledger.switches.mode_for(own))
    }

    #[inline]
    fn trial(&self) -> Option<&Trial> {
        self.books.ledger().filter(|it| it.switches.turn().is_some()).map(|it| &it.trial)
    }

    #[inline]
    fn now(&self) -> f64 {
        let now = clock::now();
        self.keep_up(now);
        now
    }

    fn thread_cpu(&self) -> Option<f64> {
        thread_cpu()
    }

    fn thread_sleeps(&self) -> u64 {
        thread_sleeps()
    }

    fn has_made_blocking(&self, kind: Kind) -> bool {
        let is_own = self.blocks_itself[usize::from(kind == Kind::Event)].load(Relaxed);
        self.settings().mode == Mode::Block && !is_own && kind != Kind::OpenCl
    }

    fn end_copy(&self, now: f64) -> f64 {
        self.copy_ended.fetch_max(now as u64, Relaxed) as f64
    }

    fn waits_ended(&self) -> u64 {
        self.waits_ended.load(Relaxed)
    }

    fn count_use(&self, seconds: f64) {
        self.page().inspect(|page| page.add_use(seconds));
    }

    fn count(&self, waited: Waited) {
        let Waited { kind, way, cost, ended, lateness, .. } = waited;
        if way == Way::OwnLoop && !self.books.is_open() {
            // A process that only yields now and then is none that uses the GPU.
            self.early_loops.fetch_add((cost.cpu * 1e6) as u64, Relaxed);
            return;
        } else if kind != Kind::Query && self.settings().damp_polling {
            self.waits_ended.fetch_add(1, Relaxed);
        }
        self.add(kind, way, (way != Way::OwnLoop).into(), cost, lateness);
        self.keep_up(ended);
        self.recording.as_ref().inspect(|recording| recording.add(waited, clock::now()));
    }
}
