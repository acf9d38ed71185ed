//! Filling in the cells, on all cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use gpunap::Error;
use gpunap_sim::internals::uncontended;
use gpunap_sim::{Host, Sim};

use super::cell::Cell;
use super::form::Form;
use super::replay;
use super::suite::Case;

pub(super) struct Grid {
    pub hosts: Vec<(String, Host)>,
    pub cases: Vec<Case>,
    pub forms: Vec<Form>,
    pub seeds: u64,
    /// Where each workload is cut.
    pub most_waits: usize,
}

impl Grid {
    /// Every cell, by host, then workload, then form.
    pub fn cells(&self) -> Result<Vec<Cell>, String> {
        let jobs: Vec<_> = self
            .hosts
            .iter()
            .flat_map(|host| self.cases.iter().map(move |case| (host, case)))
            .collect();
        let results = in_parallel(&jobs, |&((name, host), case)| {
            self.cells_of(name, host, case)
                .map_err(|error| format!("{} on {name}: {error}", case.name))
        });
        Ok(results.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// A cell for each form.
    fn cells_of(&self, name: &str, host: &Host, case: &Case) -> Result<Vec<Cell>, Error> {
        let waits = case.workload(1).rows().len().min(self.most_waits);
        let empty = |&form| Cell {
            host: name.to_owned(),
            workload: case.name.clone(),
            form,
            waits,
            ..Cell::default()
        };
        let mut cells: Vec<Cell> = self.forms.iter().map(empty).collect();
        let (each_seed, each_wait) = (1.0 / self.seeds as f64, 1.0 / waits as f64);
        let share = each_seed * each_wait;
        for seed in 1..=self.seeds {
            let rows = &case.workload(seed).rows()[..waits];
            let sim = || Sim::with_host(host.clone(), seed);
            for cell in &mut cells {
                let alone = Sim::with_host(uncontended(host), seed);
                let spin = replay::driver(cell.form, &alone, rows, false)?;
                let block = replay::driver(cell.form, &sim(), rows, true)?;
                let (own, claims) = replay::gpunap(cell.form, &sim(), rows)?;
                let zero = each_wait * spin.overhead;
                cell.latency += share * (own.overhead - spin.overhead);
                cell.worst_wait += each_seed * (own.worst - zero);
                cell.cpu += share * own.cpu;
                cell.block_latency += share * (block.overhead - spin.overhead);
                cell.block_worst_wait += each_seed * (block.worst - zero);
                cell.block_cpu += share * block.cpu;
                cell.host_delay += share
                    * (replay::driver(cell.form, &sim(), rows, false)?.overhead - spin.overhead);
                cell.estimate += share * claims.estimate;
                cell.bound += share * claims.bound;
                cell.blocked_share += share * claims.blocked;
            }
        }
        Ok(cells)
    }
}

/// The result of each job, in order.
fn in_parallel<J: Sync, T: Send>(jobs: &[J], run: impl Fn(&J) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let work = || {
        let take = || {
            let index = next.fetch_add(1, Ordering::Relaxed);
            jobs.get(index).map(|job| (index, run(job)))
        };
        std::iter::from_fn(take).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let others = 1..thread::available_parallelism().map_or(1, usize::from);
        // This thread takes the share of any that cannot be started.
        let threads: Vec<_> =
            others.filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let mut results = work();
        for thread in threads {
            results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}
