//! How late the driver wakes a thread that has left the waiting to it, by the length of the wait.

use super::estimate::Estimate;
use super::sleeps::{ROWS, row_of};

/// Blocking is at least this late on any host: an interrupt, and two threads to wake. Until it has had its trial it is
/// taken to be nearly twice that, as is reported of desktops.
const LEAST_LATE: f64 = 20.0;

#[derive(Default)]
pub(crate) struct Blocks([Estimate; ROWS]);

impl Blocks {
    /// The CPU of a block that is this late. Much of it is spent on a thread of the driver's, where it cannot be
    /// measured. The line fits both a desktop's reported figures and those of cloud hosts.
    pub(super) fn cpu(late: f64) -> f64 {
        (0.85 * late - 10.0).max(late / 2.0)
    }

    /// The usual lateness. It is taken to rise with the wait's length, but no faster than its root.
    pub(super) fn usual(&self, length: f64, total: f64) -> f64 {
        let (row, known) = (row_of(length), |row: usize| self.0[row].current(total));
        let scaled =
            |above| Some(known(above)?.quantile(0.5) / f64::from(1 << (above - row)).sqrt());
        let guess = || (row..ROWS).find_map(scaled).unwrap_or(0.0).max(1.75 * LEAST_LATE);
        (0..=row).rev().find_map(known).map_or_else(guess, |it| it.quantile(0.5))
    }

    pub fn is_known(&self, length: f64, total: f64) -> bool {
        self.0[row_of(length)].current(total).is_some()
    }

    /// What was last measured, however long ago, after waits of about this length or else after shorter ones.
    fn measured(&self, length: f64) -> Option<&Estimate> {
        self.0[..=row_of(length)].iter().rev().find_map(|it| it.current(0.0))
    }

    pub fn is_measured(&self, length: f64) -> bool {
        self.measured(length).is_some()
    }

    /// The least and the most that a block of this length is believed to be late.
    pub fn range(&self, length: f64) -> Option<(f64, f64)> {
        let late = self.measured(length).or_else(|| self.measured(f64::INFINITY))?;
        Some((late.quantile(0.0), late.quantile(1.0)))
    }

    /// A lateness that blocking would have exceeded on average. Even the least of three can lie a quarter above that.
    pub fn least(&self, length: f64) -> f64 {
        self.measured(length).map_or(LEAST_LATE, |late| late.quantile(0.2) / 1.25)
    }

    /// Learns from a block that was timed.
    pub fn learn(&mut self, length: f64, late: f64, total: f64) {
        self.0[row_of(length)].add(late, total, 4.0 * late);
    }
}
