//! A waiter's statistics, to read or to print.

use std::fmt;
use std::time::Duration;

use super::series::Series;
use super::tally::Tally;
use crate::Key;
use crate::time::duration;

/// A snapshot of what a waiter has done, per key and in total. Printing it gives a table.
#[derive(Clone, Debug)]
pub struct Stats {
    pub(super) total: Summary,
    /// Each key's id, name and figures.
    pub(super) keys: Vec<(u64, String, Summary)>,
}

impl Stats {
    /// The figures for all waits, including those of keys that have been evicted.
    pub fn total(&self) -> &Summary {
        &self.total
    }

    /// The figures for one key, if the waiter still knows it.
    pub fn key<'a>(&self, key: impl Into<Key<'a>>) -> Option<&Summary> {
        let id = key.into().id();
        self.keys.iter().find(|key| key.0 == id).map(|key| &key.2)
    }

    /// The name and figures of each key that the waiter knows.
    pub fn keys(&self) -> impl Iterator<Item = (&str, &Summary)> {
        self.keys.iter().map(|(_, name, summary)| (name.as_str(), summary))
    }
}

/// The figures for one key, or for all together.
#[derive(Clone, Debug)]
pub struct Summary {
    pub(super) tally: Tally,
    pub(super) has_target: bool,
}

impl Summary {
    /// The number of waits that succeeded.
    pub fn waits(&self) -> u64 {
        self.tally.already_done + self.tally.latency.count()
    }

    /// The number of waits that found the work done at the first poll. They show neither a run
    /// time nor a latency, and are left out of both.
    pub fn already_done(&self) -> u64 {
        self.tally.already_done
    }

    /// The number of waits that were ended by the driver: by its blocking wait, or by an alarm.
    pub fn blocked(&self) -> u64 {
        self.tally.activity.blocks
    }

    /// The number of times that the work was polled.
    pub fn polls(&self) -> u64 {
        self.tally.activity.polls + self.tally.already_done
    }

    /// The time spent asleep or blocked.
    pub fn asleep(&self) -> Duration {
        duration(self.tally.activity.asleep)
    }

    /// The time spent awake inside waits, which is nearly all spinning.
    pub fn spinning(&self) -> Duration {
        duration(self.tally.activity.awake)
    }

    /// The time from the launch mark, or else the start of the wait, until the work ended.
    pub fn run_time(&self) -> Distribution<'_> {
        Distribution(&self.tally.run_time)
    }

    /// How much later than spinning the waits let the program go on.
    pub fn latency(&self) -> Distribution<'_> {
        Distribution(&self.tally.latency)
    }

    /// An upper bound on the mean of [`latency`](Self::latency).
    ///
    /// It takes each wait's work to have ended as early as the polls and the device's timer allow, and
    /// counts up to 500 µs of your own code after a long sleep as slowed by a cold core.
    pub fn latency_bound(&self) -> Duration {
        duration(self.tally.latency_bounds / self.tally.latency.count().max(1) as f64)
    }

    /// Whether any run time and latency had to be inferred, because the work ended during a sleep
    /// and was not timed on the device, or a long sleep slowed the caller afterwards.
    pub fn is_estimate(&self) -> bool {
        self.tally.estimated > 0
    }

    /// Whether the mean latency of the last few hundred waits is within a quarter above the
    /// target. With a [percentile](crate::Builder::target_percentile), whether that is. `None` without a target.
    pub fn target_held(&self) -> Option<bool> {
        self.has_target.then_some(self.tally.recent_usage.0 <= 1.0)
    }

    fn cells(&self, name: &str) -> [String; COLUMNS] {
        let about = if self.is_estimate() { "~" } else { "" };
        let target = match self.target_held() {
            None => "-",
            Some(true) => "held",
            Some(false) => "missed",
        };
        [
            name.replace(char::is_control, " "),
            self.waits().to_string(),
            format!("{about}{:.1?}", self.run_time().mean()),
            format!("{about}{:.1?}", self.latency().mean()),
            format!("{:.1?}", self.latency_bound()),
            format!("{about}{:.1?}", self.latency().quantile(0.99)),
            format!("{:.1?}", self.asleep()),
            format!("{:.1?}", self.spinning()),
            self.polls().to_string(),
            target.to_owned(),
        ]
    }
}

/// The distribution of a time over many waits. Everything is zero while there have been none.
#[derive(Clone, Copy, Debug)]
pub struct Distribution<'a>(&'a Series);

impl Distribution<'_> {
    /// The mean.
    pub fn mean(&self) -> Duration {
        duration(self.0.mean())
    }

    /// The time that this share of the waits, from 0 to 1, did not exceed. Up to 1% high.
    pub fn quantile(&self, share: f64) -> Duration {
        duration(self.0.quantile(share))
    }
}

const COLUMNS: usize = 10;
const HEADER: [&str; COLUMNS] = [
    "key", "waits", "run time", "latency", "at most", "p99", "asleep", "spinning", "polls",
    "target",
];

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = vec![HEADER.map(String::from)];
        rows.extend(self.keys().map(|(name, summary)| summary.cells(name)));
        rows.push(self.total.cells("total"));
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        for (index, row) in rows.iter().enumerate() {
            let newline = if index == 0 { "" } else { "\n" };
            write!(f, "{newline}{:1$}", row[0], widths[0])?;
            for (cell, width) in row.iter().zip(widths).skip(1) {
                write!(f, "  {cell:>width$}")?;
            }
        }
        if self.total.is_estimate() {
            f.write_str("\n~ is an estimate: some work ended while the waiter slept")?;
        }
        Ok(())
    }
}
