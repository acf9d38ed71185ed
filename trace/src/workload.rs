//! A sequence of kernels to replay.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use crate::error::TraceError;
use crate::reader;
use crate::row::Row;

/// A named sequence of kernels, each with a key and a run time.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    name: String,
    rows: Vec<Row>,
}

impl Workload {
    /// Kernels of these run times, under a single key.
    pub fn new(name: impl Into<String>, run_times: impl IntoIterator<Item = Duration>) -> Self {
        let rows = run_times.into_iter().map(|time| Row::new(0, time));
        Self { name: name.into(), rows: rows.collect() }
    }

    /// Kernels with these keys and run times. The keys are numbered anew.
    pub fn keyed(
        name: impl Into<String>,
        kernels: impl IntoIterator<Item = (u64, Duration)>,
    ) -> Self {
        let mut numbers = HashMap::new();
        let row = |(key, run_time)| {
            let next = numbers.len() as u32;
            Row::new(*numbers.entry(key).or_insert(next), run_time)
        };
        Self { name: name.into(), rows: kernels.into_iter().map(row).collect() }
    }

    pub(crate) fn of_rows(name: String, rows: Vec<Row>) -> Self {
        Self { name, rows }
    }

    /// Gives the kernels these sizes, in order.
    #[must_use]
    pub fn with_sizes(mut self, sizes: impl IntoIterator<Item = Option<u64>>) -> Self {
        self.rows.iter_mut().zip(sizes).for_each(|(row, size)| row.work_size = size);
        self
    }

    /// Reads a trace: a CSV file with a `duration_us` column and, optionally, `key` and `work_size`.
    /// The workload is named after the file, less `.csv`. A last row that was cut off, as by a full disk, is left out.
    ///
    /// # Errors
    /// If the file cannot be read, is over 1 GiB or 20 million lines, or has no such column, no rows, a
    /// row of over 16 MiB, a duration that is not a number from zero to an hour,
    /// or a size that is not a whole number.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, TraceError> {
        let path = path.as_ref();
        let is_csv = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("csv"));
        let name = if is_csv { path.file_stem() } else { path.file_name() };
        let name = name.unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, rows: reader::read(path)? })
    }

    /// The workload's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The kernels, in order.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Each kernel's key and run time. Keys are numbered as in [`Row::key`].
    pub fn kernels(&self) -> impl ExactSizeIterator<Item = (u64, Duration)> {
        self.rows.iter().map(|row| (u64::from(row.key), row.run_time()))
    }
}
