//! Several launches in flight, on one stream.

use std::collections::VecDeque;
use std::time::Duration;

use gpunap::{Error, Pipeline, Waiter};

use super::{Laps, Loop, Overheads, Rig, Row, Strategy, Totals};
use crate::{duration, micros};

/// The launches in flight.
trait Flight<R> {
    fn launch(&mut self, rig: &mut R, row: Row) -> Result<(), Error>;
    fn wait_for_oldest(&mut self, rig: &mut R) -> Result<(), Error>;
}

/// The last launch of a run has none behind it, as none has in a real loop but the very last. Every
/// strategy therefore spins for it, and its CPU is taken to be that of the others.
fn run<R: Rig>(
    flight: &mut impl Flight<R>,
    depth: usize,
    rig: &mut R,
    rows: &[Row],
    overheads: &mut Overheads,
) -> Result<Totals, Error> {
    let (Some(&first), Some((&last, others))) = (rows.first(), rows.split_last()) else {
        return Ok(Totals::default());
    };
    flight.launch(rig, first)?;
    let (cpu, mut laps, mut totals) = (rig.cpu_time(), Laps(rig.now()), Totals::default());
    rows.iter().take(depth).skip(1).try_for_each(|&row| flight.launch(rig, row))?;
    for (index, &row) in others.iter().enumerate() {
        flight.wait_for_oldest(rig)?;
        rows.get(index + depth).map_or(Ok(()), |&next| flight.launch(rig, next))?;
        totals.count(row, laps.lap(rig), overheads);
    }
    if others.is_empty() {
        flight.wait_for_oldest(rig)?;
    }
    let cpu = micros(rig.cpu_time().saturating_sub(cpu));
    rig.synchronize()?;
    totals.count(last, laps.lap(rig), overheads);
    totals.cpu = cpu * totals.iterations / others.len().max(1) as f64;
    if !others.is_empty() {
        flight.wait_for_oldest(rig)?;
    }
    Ok(totals)
}

/// gpunap's pipeline.
pub(super) struct Piped(Pipeline<'static, ()>, usize);

impl Piped {
    pub fn new(waiter: Waiter, depth: usize) -> Result<Self, Error> {
        Ok(Self(Pipeline::new(waiter, std::iter::repeat_n((), depth))?, depth))
    }
}

impl<R: Rig> Flight<R> for Piped {
    fn launch(&mut self, rig: &mut R, row: Row) -> Result<(), Error> {
        let slot = self.0.next_slot()?;
        rig.launch(duration(row.micros))?;
        slot.launched_as(rig.work(), u64::from(row.key))
    }

    fn wait_for_oldest(&mut self, _: &mut R) -> Result<(), Error> {
        self.0.drain().map(drop)
    }
}

impl<R: Rig> Loop<R> for Piped {
    fn run(
        &mut self,
        rig: &mut R,
        rows: &[Row],
        _: f64,
        overheads: &mut Overheads,
    ) -> Result<Totals, Error> {
        run(self, self.1, rig, rows, overheads)
    }

    fn waiter(&self) -> Option<&Waiter> {
        Some(self.0.waiter())
    }
}

/// A ring of events that are spun on, blocked on or polled.
pub(super) struct Events<R: Rig> {
    strategy: Strategy,
    depth: usize,
    pending: VecDeque<R::Event>,
    spare: Vec<R::Event>,
}

impl<R: Rig> Events<R> {
    pub fn new(strategy: Strategy, depth: usize) -> Self {
        Self { strategy, depth, pending: VecDeque::new(), spare: Vec::new() }
    }
}

impl<R: Rig> Flight<R> for Events<R> {
    fn launch(&mut self, rig: &mut R, row: Row) -> Result<(), Error> {
        rig.launch(duration(row.micros))?;
        self.pending.push_back(rig.record(self.spare.pop(), self.strategy == Strategy::Block)?);
        Ok(())
    }

    fn wait_for_oldest(&mut self, rig: &mut R) -> Result<(), Error> {
        let Some(event) = self.pending.pop_front() else { return Ok(()) };
        if self.strategy == Strategy::Poll100 {
            while !rig.query_event(&event)? {
                rig.sleep(Duration::from_micros(100));
            }
        } else {
            rig.synchronize_event(&event)?;
        }
        self.spare.push(event);
        Ok(())
    }
}

impl<R: Rig> Loop<R> for Events<R> {
    fn run(
        &mut self,
        rig: &mut R,
        rows: &[Row],
        _: f64,
        overheads: &mut Overheads,
    ) -> Result<Totals, Error> {
        run(self, self.depth, rig, rows, overheads)
    }

    fn waiter(&self) -> Option<&Waiter> {
        None
    }
}
