//! What all threads share: the settings, the off switch and the output.

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use gpunap_protocol::{Kind, Ledger, Settings, append_to_trace};

pub struct Process {
    pub settings: Settings,
    pub ledger: Option<&'static Ledger>,
    /// The process that prints the report as it exits, where there is no `gpunap run` to do that.
    reporter: Option<u32>,
}

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Runs before `main`, when the environment and the working directory are still as they were given.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = {
    extern "C" fn start() {
        get();
    }
    start
};

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn report() {
        if let Process { ledger: Some(ledger), reporter: Some(id), .. } = get()
            && *id == std::process::id()
        {
            say(&ledger.to_string());
        }
    }
    report
};

pub fn get() -> &'static Process {
    static PROCESS: OnceLock<Process> = OnceLock::new();
    PROCESS.get_or_init(|| {
        let checked = |it: Settings| it.check().map(|()| it).map_err(|error| error.to_string());
        let settings = Settings::from_env().and_then(checked).unwrap_or_else(|problem| {
            say(&format!("gpunap: {problem}; switching off\n"));
            Settings { off: true, ..Settings::default() }
        });
        let (ledger, reporter) = match &settings.ledger {
            Some(path) => (Ledger::in_file(path).ok(), None),
            None if settings.report => (Ledger::for_forks().ok(), Some(std::process::id())),
            None => (None, None),
        };
        // This library has its own copy of Rust's runtime, so a Rust program's hook stays as it is.
        #[cfg(not(test))]
        panic::set_hook(Box::new(|_| ()));
        Process { settings, ledger, reporter }
    })
}

pub fn is_on() -> bool {
    !get().settings.off && !HAS_FAILED.load(Relaxed)
}

/// Runs code of ours. If that panics, the library steps aside for good.
pub fn guarded<T>(code: impl FnOnce() -> Option<T>) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|_| {
        HAS_FAILED.store(true, Relaxed);
        None
    })
}

impl Process {
    /// Adds a wait to the trace, if one is being recorded.
    pub fn record(&self, kind: Kind, key: u64, time: Duration) {
        static HAS_COMPLAINED: AtomicBool = AtomicBool::new(false);
        let Some(path) = &self.settings.record else { return };
        let row = format!("{}-{:08x},{:.1}\n", kind.name(), key >> 32, time.as_secs_f64() * 1e6);
        if let Err(error) = append_to_trace(path, &row)
            && !HAS_COMPLAINED.swap(true, Relaxed)
        {
            say(&format!("gpunap: cannot record to {}: {error}\n", path.display()));
        }
    }
}

fn say(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
