//! This process's page in its job's ledger, and the report where there is no command to print it.

use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::time::{Duration, Instant};
use std::{env, fs};

use gpunap_protocol::{Settings, write_report};
use gpunap_report::{Page, Process, Report, SharedLedger, children_cpu, own_cpu};

use super::cancel::{Uncancellable, say};
use super::locked::Locked;

/// What launchers give a process its rank in: torchrun, Open MPI, PMIx, MPICH and Slurm. One that runs under
/// another comes before it.
const RANK_VARIABLES: [&str; 6] =
    ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "LOCAL_RANK", "SLURM_PROCID"];

/// In the name of a JSON report, this stands for the process's id.
const PID_MARK: &str = "%p";

/// Null until the process has used CUDA, and again in a fork.
static PAGE: AtomicPtr<Page> = AtomicPtr::new(null_mut());

/// Whether the process has a ledger, or damps loops. Until then, its own yields are only passed on.
pub static IS_COUNTING: AtomicBool = AtomicBool::new(false);

pub struct Books {
    ledger: OnceLock<Option<SharedLedger>>,
    /// The process that reports as it exits.
    reporter: Option<u32>,
    /// The CPU time of the process and of its children before the library was loaded.
    cpu_before: (Duration, Duration),
}

impl Books {
    /// A ledger that no report is wanted of is only for `gpunap status`, and is made at the first use of CUDA.
    pub fn new(settings: &Settings) -> Self {
        let jobs = settings.ledger.as_deref().and_then(SharedLedger::join);
        let reports = jobs.is_none() && (settings.report || settings.report_json.is_some());
        let complain =
            |error: &_| say(&format!("gpunap: no shared memory for the report: {error}\n"));
        let ledger = match jobs {
            Some(ledger) => OnceLock::from(Some(ledger)),
            None if reports => OnceLock::from(SharedLedger::create().inspect_err(complain).ok()),
            None => OnceLock::new(),
        };
        IS_COUNTING.store(ledger.get().is_some() || settings.damp_polling, Release);
        Self {
            ledger,
            reporter: reports.then(std::process::id),
            cpu_before: (own_cpu(), children_cpu()),
        }
    }

    /// The process's page, which makes it one that has used CUDA.
    pub fn page(&self) -> Option<&Page> {
        opened_page().or_else(|| self.open_page())
    }

    pub fn is_open(&self) -> bool {
        opened_page().is_some()
    }

    #[cold]
    fn open_page(&self) -> Option<&Page> {
        static OPENING: Locked<()> = Locked::new(());
        let _uncancellable = Uncancellable::new();
        OPENING.with(|()| {
            let ledger = self.ledger.get_or_init(|| SharedLedger::create().ok()).as_ref()?;
            let page = opened_page().unwrap_or_else(|| {
                let rank =
                    RANK_VARIABLES.iter().find_map(|name| env::var(name).ok()?.trim().parse().ok());
                ledger.open(
                    std::process::id(),
                    &fs::read("/proc/self/cmdline").unwrap_or_default(),
                    rank,
                )
            });
            PAGE.store(std::ptr::from_ref(page).cast_mut(), Release);
            IS_COUNTING.store(true, Release);
            Some(page)
        })?
    }

    /// The report from the library's loading until now.
    pub fn report(&self, start: Instant) -> Report {
        note_cpu_if_open();
        self.report_of(self.processes(), start)
    }

    fn processes(&self) -> Vec<Process> {
        self.ledger.get().and_then(Option::as_ref).map_or(Vec::new(), |ledger| ledger.read())
    }

    fn report_of(&self, mut processes: Vec<Process>, start: Instant) -> Report {
        let (own, children) = self.cpu_before;
        for process in processes.iter_mut().filter(|it| it.pid == std::process::id()) {
            process.cpu = (process.cpu - own.as_secs_f64()).max(0.0);
        }
        let cpu = (own_cpu() + children_cpu()).saturating_sub(own + children);
        Report::new(start.elapsed(), cpu, processes)
    }

    /// Called at exit. Where neither this process nor its forks used CUDA, there is no report.
    pub fn close(&self, settings: &Settings, start: Instant) {
        note_cpu_if_open();
        let Some(id) = self.reporter.filter(|&id| id == std::process::id()) else { return };
        let processes = self.processes();
        if processes.is_empty() {
            return;
        }
        let report = self.report_of(processes, start);
        if settings.report {
            say(&report.to_string());
        }
        if let Some(path) = &settings.report_json {
            let own =
                path.to_str().map(|name| PathBuf::from(name.replace(PID_MARK, &id.to_string())));
            let path = own.as_ref().unwrap_or(path);
            if let Err(error) = write_report(&report, path) {
                say(&format!("gpunap: cannot write the report to {}: {error}\n", path.display()));
            }
        }
    }
}

/// A fork is a process of its own.
pub fn forget_page() {
    PAGE.store(null_mut(), Release);
}

fn note_cpu_if_open() {
    opened_page().inspect(|page| page.note_cpu(own_cpu()));
}

fn opened_page<'a>() -> Option<&'a Page> {
    // SAFETY: the pointer is null, or to a page of a ledger that is never dropped.
    unsafe { PAGE.load(Acquire).as_ref() }
}
