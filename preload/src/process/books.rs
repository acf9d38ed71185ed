//! This process's page in its job's ledger, and the report where there is no command to print it.

use std::env;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::time::{Duration, Instant};

use gpunap_protocol::{Settings, report_path, say, write_report};
use gpunap_report::{
    Identity, Ledger, Page, Report, SharedLedger, children_cpu, own_command, own_cpu,
    tell_uncounted,
};

use super::cancel::{Uncancellable, complain};
use super::locked::Locked;

/// What launchers give a process its rank in: torchrun, Open MPI, PMIx, MPICH and Slurm. One that runs under
/// another comes before it.
const RANK_VARIABLES: [&str; 6] =
    ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "LOCAL_RANK", "SLURM_PROCID"];

/// Null until the process has used CUDA, and again in a fork.
static PAGE: AtomicPtr<Page> = AtomicPtr::new(null_mut());

/// Whether the process has used the GPU, is reported on, or damps loops. Until then, its own yields are only passed on.
pub static IS_COUNTING: AtomicBool = AtomicBool::new(false);

/// The nanoseconds of CPU that the process had taken before the library was loaded, as another program.
static CPU_BEFORE: AtomicU64 = AtomicU64::new(0);

pub struct Books {
    /// Most processes never use the GPU. So they only keep it alive, and open it by its address at the first need.
    ledger: OnceLock<Option<SharedLedger>>,
    address: Option<String>,
    /// It is taken at the start, before the program can change its folder or its title.
    command: String,
    /// The number that marks the pages of this program and its forks, unless a command reports on the whole job.
    program: Option<u64>,
    /// The process that reports as it exits.
    reporter: Option<u32>,
    children_before: Duration,
}

impl Books {
    /// A process that is in no job begins one, so that its workers' counts outlast them.
    pub fn new(settings: &Settings) -> Self {
        let reported = settings.ledger.as_deref().and_then(SharedLedger::join);
        let program = reported.is_none().then(|| RandomState::new().hash_one(std::process::id()));
        let reports = program.is_some() && (settings.report || settings.report_json.is_some());
        IS_COUNTING.store(program.is_none() || reports || settings.damp_polling, Release);
        CPU_BEFORE.store(own_cpu().as_nanos() as u64, Relaxed);
        let command = own_command();
        let job = (program.is_some() && !settings.off).then(|| job_or_new(settings, &command));
        Self {
            ledger: reported.map_or(OnceLock::new(), |ledger| Some(ledger).into()),
            address: job.and_then(Result::ok).map(SharedLedger::keep),
            command,
            program,
            reporter: reports.then(std::process::id),
            children_before: children_cpu(),
        }
    }

    /// Opens the job's ledger. A process that has changed its user or its container since the start begins a new job.
    pub fn enter_job(&self, settings: &Settings) -> Option<&Ledger> {
        let tell = |error: &io::Error| {
            self.reporter
                .inspect(|_| complain(&format!("no shared memory for the report: {error}")));
        };
        let kept = || SharedLedger::join(self.address.as_deref()?);
        let open = || kept().or_else(|| job_or_new(settings, &self.command).inspect_err(tell).ok());
        self.ledger.get_or_init(open).as_deref()
    }

    #[inline]
    pub fn ledger(&self) -> Option<&Ledger> {
        self.ledger.get()?.as_deref()
    }

    /// The process's page, which makes it one that has used CUDA.
    pub fn page(&self, settings: &Settings) -> Option<&Page> {
        opened_page().or_else(|| self.open_page(settings))
    }

    pub fn is_open(&self) -> bool {
        opened_page().is_some()
    }

    #[cold]
    fn open_page(&self, settings: &Settings) -> Option<&Page> {
        static OPENING: Locked<()> = Locked::new(());
        let _uncancellable = Uncancellable::new();
        OPENING.with(|()| {
            let ledger = self.enter_job(settings)?;
            let page = opened_page().unwrap_or_else(|| {
                let rank =
                    RANK_VARIABLES.iter().find_map(|name| env::var(name).ok()?.trim().parse().ok());
                let (pid, program) = (std::process::id(), self.program.unwrap_or(0));
                ledger.open(Identity {
                    pid,
                    program,
                    command: self.command.clone(),
                    rank,
                    mode: settings.mode,
                })
            });
            PAGE.store(std::ptr::from_ref(page).cast_mut(), Release);
            IS_COUNTING.store(true, Release);
            Some(page)
        })?
    }

    /// The report from the library's loading until now.
    pub fn report(&self, start: Instant) -> Report {
        self.note();
        let mut processes = self.ledger().map_or(Vec::new(), Ledger::read);
        processes.retain(|it| self.program.is_none_or(|program| program == it.identity.program));
        let cpu = cpu_so_far() + children_cpu().saturating_sub(self.children_before);
        Report::new(self.ledger(), start.elapsed(), cpu, processes)
    }

    /// Notes what a process that has used the GPU must not take with it.
    fn note(&self) {
        if let Some((page, ledger)) = opened_page().zip(self.ledger()) {
            note_cpu(page);
            ledger.note_throttling([std::process::id()]);
        }
    }

    /// Called at exit. Where neither this process nor its forks used CUDA, there is no report.
    pub fn close(&self, settings: &Settings, start: Instant) {
        let Some(id) = self.reporter.filter(|&id| id == std::process::id()) else {
            return self.note();
        };
        let Some(report) = Some(self.report(start)).filter(|it| !it.is_empty()) else { return };
        if settings.report {
            say(&report.to_string());
        }
        if let Some(path) = settings.report_json.as_ref().map(|path| report_path(path, id))
            && let Err(error) = write_report(&report, &path)
        {
            complain(&format!("cannot write the report to {}: {error}", path.display()));
        }
    }
}

/// The ledger of the job that the process is in, or else of a new one. A command that reports is told of that.
fn job_or_new(settings: &Settings, command: &str) -> io::Result<SharedLedger> {
    let full = match SharedLedger::of_ancestor(settings.job.as_deref()) {
        Some(ledger) if ledger.has_room() => return Ok(ledger),
        full => full,
    };
    let why = "runs as another user, in another container or under another gpunap";
    settings.ledger.as_ref().inspect(|address| tell_uncounted(address, command, why));
    let ledger = SharedLedger::create(command, settings.mode)?;
    full.inspect(|full| ledger.switches.inherit(&full.switches));
    Ok(ledger)
}

/// A fork is a process of its own.
pub fn forget_page() {
    PAGE.store(null_mut(), Release);
    CPU_BEFORE.store(0, Relaxed);
}

fn cpu_so_far() -> Duration {
    own_cpu().saturating_sub(Duration::from_nanos(CPU_BEFORE.load(Relaxed)))
}

pub fn note_cpu(page: &Page) {
    page.note_cpu(cpu_so_far());
}

fn opened_page<'a>() -> Option<&'a Page> {
    // SAFETY: the pointer is null, or to a page of a ledger that is never dropped.
    unsafe { PAGE.load(Acquire).as_ref() }
}
