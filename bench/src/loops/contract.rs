//! What every loop does.

use gpunap::{Error, Waiter};
use gpunap_trace::Row;

use super::totals::{Overheads, Totals};

/// A loop under one strategy, which keeps what it has learned from one run to the next.
pub(crate) trait Loop<R> {
    /// Replays rows for at most `limit` microseconds, and leaves the device idle.
    fn run(
        &mut self,
        rig: &mut R,
        rows: &[Row],
        limit: f64,
        overheads: &mut Overheads,
    ) -> Result<Totals, Error>;

    fn waiter(&self) -> Option<&Waiter>;
}
