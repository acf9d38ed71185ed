//! The settings, which travel as environment variables.

use std::env;
use std::ffi::OsString;
use std::path::{self, PathBuf};
use std::time::Duration;

use gpunap::{Error, Waiter};
use gpunap_report::Mode;

/// The names of the environment variables.
pub mod variable {
    /// A switch: pass every call straight on.
    pub const OFF: &str = "GPUNAP_OFF";
    /// `nap`, `block` or `spin`.
    pub const MODE: &str = "GPUNAP_MODE";
    /// A switch: put the program's own loops of queries or yields to sleep.
    pub const DAMP_POLLING: &str = "GPUNAP_DAMP_POLLING";
    /// A time, such as `20us`.
    pub const TARGET_LATENCY: &str = "GPUNAP_TARGET_LATENCY";
    /// From 50 to 99.9.
    pub const TARGET_PERCENTILE: &str = "GPUNAP_TARGET_PERCENTILE";
    /// A time.
    pub const MAX_LATENCY: &str = "GPUNAP_MAX_LATENCY";
    /// A switch: print a report at the end.
    pub const REPORT: &str = "GPUNAP_REPORT";
    /// The file to write the report to, as JSON.
    pub const REPORT_JSON: &str = "GPUNAP_REPORT_JSON";
    /// The trace file to add to.
    pub const RECORD: &str = "GPUNAP_RECORD";
    /// The address of the ledger in which all processes count for one report. Only the command sets it.
    pub const LEDGER: &str = "GPUNAP_LEDGER";
    /// The job's first process, by which an orphan finds its job where there is no report. Only the command sets it.
    pub const JOB: &str = "GPUNAP_JOB";
}

/// One field for each of the [`variable`]s.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Settings {
    pub off: bool,
    pub mode: Mode,
    pub damp_polling: bool,
    pub target_latency: Option<Duration>,
    pub target_percentile: Option<f64>,
    pub max_latency: Option<Duration>,
    pub report: bool,
    pub report_json: Option<PathBuf>,
    pub record: Option<PathBuf>,
    pub ledger: Option<String>,
    pub job: Option<String>,
}

impl Settings {
    /// Reads the variables. An empty one counts as not set.
    ///
    /// # Errors
    /// A message that names the variable and its value.
    pub fn from_env() -> Result<Self, String> {
        if read(variable::OFF, switch)? == Some(true) {
            return Ok(Self { off: true, ..Self::default() });
        }
        let time = |text: &OsString| humantime::parse_duration(&text.to_string_lossy());
        Ok(Self {
            off: false,
            mode: read(variable::MODE, |text| text.to_string_lossy().parse())?.unwrap_or_default(),
            damp_polling: read(variable::DAMP_POLLING, switch)? == Some(true),
            target_latency: read(variable::TARGET_LATENCY, time)?,
            target_percentile: read(variable::TARGET_PERCENTILE, |text| {
                text.to_string_lossy().trim().parse()
            })?,
            max_latency: read(variable::MAX_LATENCY, time)?,
            report: read(variable::REPORT, switch)? == Some(true),
            report_json: read(variable::REPORT_JSON, |text| path::absolute(text))?,
            record: read(variable::RECORD, |text| path::absolute(text))?,
            ledger: env::var(variable::LEDGER).ok(),
            job: env::var(variable::JOB).ok(),
        })
    }

    /// A builder with these settings. There is no warm-up, since that is work on the program's GPU.
    pub fn builder(&self) -> gpunap::Builder {
        let mut builder = Waiter::builder().warm_up(false);
        if let Some(target) = self.target_latency {
            builder = builder.target_latency(target);
        }
        if let Some(percentile) = self.target_percentile {
            builder = builder.target_percentile(percentile);
        }
        if let Some(limit) = self.max_latency {
            builder = builder.max_latency(limit);
        }
        builder
    }

    /// Checks the ranges.
    ///
    /// # Errors
    /// [`Error::Setting`].
    pub fn check(&self) -> Result<(), Error> {
        self.builder().build().map(drop)
    }
}

fn read<T, E: std::fmt::Display>(
    name: &str,
    parse: impl FnOnce(&OsString) -> Result<T, E>,
) -> Result<Option<T>, String> {
    let Some(text) = env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(None) };
    parse(&text).map(Some).map_err(|error| format!("{name} is {text:?}: {error}"))
}

fn switch(text: &OsString) -> Result<bool, &'static str> {
    match text.to_ascii_lowercase().to_str() {
        Some("1" | "true" | "yes" | "on") => Ok(true),
        Some("0" | "false" | "no" | "off") => Ok(false),
        _ => Err("expected 1 or 0"),
    }
}
