//! Many streams, each with one launch at a time.
//!
//! The rows are cut into one part for each stream, which repeats its part until the time is up.

use std::io;
use std::sync::{OnceLock, RwLock};
use std::thread::Builder;
use std::time::Duration;

use gpunap::{Error, Set, Waiter};
use gpunap_sim::internals::micros;
use gpunap_trace::Row;

use super::contract::Loop;
use super::totals::{Laps, Overheads, Totals};
use crate::rig::Rig;
use crate::told;
use crate::waiting::Waiting;

/// A stream, and where it is in its part.
struct Lane<R> {
    rig: R,
    /// Its index, and the number of lanes.
    place: (usize, usize),
    launches: usize,
    laps: Laps,
    totals: Totals,
}

impl<R: Rig> Lane<R> {
    fn all(rigs: Vec<R>) -> Vec<Self> {
        let count = rigs.len();
        let lane = |(index, rig)| Self {
            rig,
            place: (index, count),
            launches: 0,
            laps: Laps(Duration::ZERO),
            totals: Totals::default(),
        };
        rigs.into_iter().enumerate().map(lane).collect()
    }

    fn launch(&mut self, rows: &[Row]) -> Result<Row, Error> {
        let (index, count) = self.place;
        let (from, to) = (rows.len() * index / count, rows.len() * (index + 1) / count);
        let row = rows[from + self.launches % (to - from).max(1)];
        self.launches += 1;
        self.rig.launch(row.run_time()).map(|()| row)
    }

    fn start(&mut self, at: Duration) {
        (self.laps, self.totals) = (Laps(at), Totals::default());
    }

    /// Counts a finished kernel, and returns whether there is time for another.
    fn count(&mut self, row: Row, limit: f64, overheads: &mut Overheads) -> bool {
        self.totals.count(row, self.laps.lap(&self.rig), overheads);
        self.totals.wall < limit
    }
}

fn side_by_side<'a, R: Rig>(lanes: impl Iterator<Item = &'a Lane<R>> + Clone, cpu: f64) -> Totals {
    let lanes = lanes.map(|lane| lane.totals);
    let elapsed = lanes.clone().map(|lane| lane.wall).fold(0.0, f64::max);
    let throughput = lanes.clone().map(|lane| elapsed * lane.iterations / lane.wall).sum();
    Totals { cpu, elapsed, throughput, ..lanes.fold(Totals::default(), |sum, lane| sum + lane) }
}

/// gpunap's set, on the calling thread.
pub(super) struct OneSet<R> {
    lanes: Vec<Lane<R>>,
    set: Set<'static, (usize, Row)>,
}

impl<R: Rig> OneSet<R> {
    pub fn new(rigs: Vec<R>, waiter: Waiter) -> Self {
        Self { lanes: Lane::all(rigs), set: Set::new(waiter) }
    }

    fn launch(&mut self, index: usize, rows: &[Row]) -> Result<(), Error> {
        let row = self.lanes[index].launch(rows)?;
        told::insert(&mut self.set, (index, self.lanes[index].rig.work()), (index, row), row);
        Ok(())
    }
}

impl<R: Rig> Loop<R> for OneSet<R> {
    fn run(
        &mut self,
        rig: &mut R,
        rows: &[Row],
        limit: f64,
        overheads: &mut Overheads,
    ) -> Result<Totals, Error> {
        let (cpu, start) = (rig.cpu_time(), rig.now());
        for index in 0..self.lanes.len() {
            self.lanes[index].start(start);
            self.launch(index, rows)?;
        }
        while let Some(finished) = self.set.wait_any()? {
            finished.result?;
            let (index, row) = finished.owner;
            if self.lanes[index].count(row, limit, overheads) {
                self.launch(index, rows)?;
            }
        }
        Ok(side_by_side(self.lanes.iter(), micros(rig.cpu_time().saturating_sub(cpu))))
    }

    fn waiter(&self) -> Option<&Waiter> {
        Some(self.set.waiter())
    }
}

/// A thread for each stream.
pub(super) struct Threads<R>(Vec<Worker<R>>);

struct Worker<R> {
    lane: Lane<R>,
    waiting: Waiting,
    /// The CPU clock at the start and the end of the last run.
    cpu: (Duration, Duration),
}

impl<R: Rig> Threads<R> {
    pub fn new(
        rigs: Vec<R>,
        waiting: impl Fn(&R) -> Result<Waiting, Error>,
    ) -> Result<Self, Error> {
        let worker = |lane: Lane<R>| {
            Ok(Worker { waiting: waiting(&lane.rig)?, lane, cpu: Default::default() })
        };
        Lane::all(rigs).into_iter().map(worker).collect::<Result<_, _>>().map(Self)
    }
}

impl<R: Rig> Worker<R> {
    /// Where threads share a core, some get going late. All count from the first one's `start`.
    fn run(
        &mut self,
        rows: &[Row],
        limit: f64,
        start: &OnceLock<Duration>,
        overheads: &mut Overheads,
    ) -> Result<(), Error> {
        let Self { lane, waiting, cpu } = self;
        cpu.0 = lane.rig.cpu_time();
        let now = lane.rig.now();
        lane.start(if R::SHARES_CLOCKS { *start.get_or_init(|| now) } else { now });
        loop {
            let row = lane.launch(rows)?;
            waiting.wait(row, &mut lane.rig)?;
            if !lane.count(row, limit, overheads) {
                cpu.1 = lane.rig.cpu_time();
                return Ok(());
            }
        }
    }
}

impl<R: Rig> Loop<R> for Threads<R> {
    fn run(
        &mut self,
        _: &mut R,
        rows: &[Row],
        limit: f64,
        overheads: &mut Overheads,
    ) -> Result<Totals, Error> {
        // Each takes 270 kB, so only the strategy whose turn it is has them.
        let mut own = Vec::from_iter(self.0.iter().map(|_| Overheads::default()));
        // The gate keeps the making of threads out of the measurement.
        let (gate, start) = (RwLock::new(()), OnceLock::new());
        std::thread::scope(|scope| {
            let closed = gate.write();
            let threads = self.0.iter_mut().zip(&mut own).map(|(worker, own)| {
                Builder::new().spawn_scoped(scope, || {
                    drop(gate.read());
                    worker.run(rows, limit, &start, own)
                })
            });
            let threads = threads.collect::<io::Result<Vec<_>>>();
            drop(closed);
            let refused = |error| format!("cannot start a thread for each stream: {error}");
            threads.map_err(|error| Error::Poll(refused(error).into()))?.into_iter().try_for_each(
                |thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        })?;
        own.iter().for_each(|own| overheads.absorb(own));
        let spans = self.0.iter().map(|worker| worker.cpu);
        let cpu = if R::SHARES_CLOCKS {
            let whole = spans.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)));
            whole.map_or(Duration::ZERO, |(from, to)| to.saturating_sub(from))
        } else {
            spans.map(|(from, to)| to.saturating_sub(from)).sum()
        };
        Ok(side_by_side(self.0.iter().map(|worker| &worker.lane), micros(cpu)))
    }

    fn waiter(&self) -> Option<&Waiter> {
        None
    }
}
