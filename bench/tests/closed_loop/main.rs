//! The real wait loop against the simulator, in virtual time.

mod future;
mod hosts;
mod interruption;
mod pipeline;
mod promise;
mod properties;
mod schedule;
mod set;
mod shapes;
mod sizes;
mod targets;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use gpunap::{Canceller, Clock, Waiter};
use gpunap_bench::{Figures, Plan, SimRig, Strategy, measure};
use gpunap_sim::{Host, Sim, Stream};
use gpunap_trace::Workload;

const US: Duration = Duration::from_micros(1);
const MS: Duration = Duration::from_millis(1);
/// What the synchronize at the end of a wait takes. The peers make none, and spinning makes only one.
const SYNCHRONIZE: f64 = 1.7;
const SEEDS: u64 = 8;

fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}

fn train(waiter: &mut Waiter, stream: &Stream, run_time: Duration, waits: usize) {
    for _ in 0..waits {
        stream.launch(run_time);
        waiter.wait(stream).unwrap();
    }
}

fn steady(run_time: Duration, waits: usize) -> Workload {
    Workload::new(format!("{run_time:?}"), vec![run_time; waits])
}

fn traces() -> Vec<Workload> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../traces")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|ending| ending == "csv"));
    let traces: Vec<_> = paths.map(|path| Workload::read(path).unwrap()).collect();
    assert_eq!(traces.len(), 10);
    traces
}

/// The benchmark's figures for these strategies, in their order.
fn bench<const N: usize>(host: &Host, work: &Workload, strategies: [Strategy; N]) -> [Figures; N] {
    bench_with(host, work, strategies, |_| {})
}

fn bench_with<const N: usize>(
    host: &Host,
    work: &Workload,
    strategies: [Strategy; N],
    change: impl FnOnce(&mut Plan),
) -> [Figures; N] {
    bench_seeded(host, work, strategies, change, 1)
}

fn bench_seeded<const N: usize>(
    host: &Host,
    work: &Workload,
    strategies: [Strategy; N],
    change: impl FnOnce(&mut Plan),
    seed: u64,
) -> [Figures; N] {
    let mut plan = Plan::new(strategies.into());
    change(&mut plan);
    let rows = measure(&mut SimRig::new(host.clone(), seed), work, &plan, |_| {}).unwrap();
    strategies.map(|strategy| rows.iter().find(|row| row.strategy == strategy).unwrap().clone())
}

/// Each strategy's mean cost over several seeds, for comparisons that one seed's luck would decide.
fn mean_costs<const N: usize>(
    host: &Host,
    work: impl Fn(u64) -> Workload,
    strategies: [Strategy; N],
    change: impl Fn(&mut Plan),
) -> [f64; N] {
    let run = |seed| bench_seeded(host, &work(seed), strategies, &change, seed);
    let runs = Vec::from_iter((1..=SEEDS).map(run));
    std::array::from_fn(|n| runs.iter().map(|run| run[n].cost_us).sum::<f64>() / SEEDS as f64)
}

/// The requested length of each sleep that only its timer could end, and the time at which it ended.
type Sleeps = Arc<Mutex<Vec<(Duration, Duration)>>>;

struct Recorder<C>(C, Sleeps);

fn recorder(sim: &Sim) -> (impl Clock + use<>, Sleeps) {
    let sleeps = Sleeps::default();
    (Recorder(sim.clock(), sleeps.clone()), sleeps)
}

impl<C: Clock> Clock for Recorder<C> {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        self.0.sleep(length, canceller);
        if canceller.is_none() {
            self.1.lock().unwrap().push((length, self.0.now()));
        }
    }

    fn spin(&mut self, remaining: Duration) {
        self.0.spin(remaining);
    }

    fn tick(&self) -> Duration {
        self.0.tick()
    }

    fn cpu_time(&self) -> Option<Duration> {
        self.0.cpu_time()
    }
}
