//! One launch at a time, on one stream.

use gpunap::{Error, Waiter};
use gpunap_sim::internals::{duration, micros};
use gpunap_trace::Row;

use super::contract::Loop;
use super::totals::{Laps, Overheads, Totals};
use crate::rig::Rig;
use crate::waiting::Waiting;

pub(super) struct Single {
    pub waiting: Waiting,
    pub launches: bool,
}

impl<R: Rig> Loop<R> for Single {
    /// An iteration runs from the return of one launch to the return of the next, so that each
    /// strategy pays for the cold launch that it causes, and not for its predecessor's.
    fn run(
        &mut self,
        rig: &mut R,
        rows: &[Row],
        limit: f64,
        overheads: &mut Overheads,
    ) -> Result<Totals, Error> {
        let launch = |rig: &mut R, row: Option<&Row>| match self.launches {
            true => rig.launch(duration(row.map_or(0.0, |row| row.micros))),
            false => Ok(()),
        };
        launch(rig, rows.first())?;
        let (cpu, mut laps) = (rig.cpu_time(), Laps(rig.now()));
        let mut totals = Totals::default();
        for (index, &row) in rows.iter().enumerate() {
            self.waiting.wait(row, rig)?;
            let next = rows.get(index + 1).filter(|_| totals.wall + row.micros < limit);
            launch(rig, next)?;
            totals.count(row, laps.lap(rig), overheads);
            if next.is_none() {
                break;
            }
        }
        totals.cpu = micros(rig.cpu_time().saturating_sub(cpu));
        rig.synchronize().map(|()| totals)
    }

    fn waiter(&self) -> Option<&Waiter> {
        self.waiting.waiter()
    }
}
