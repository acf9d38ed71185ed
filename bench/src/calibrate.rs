//! Measuring a machine, to make a simulated [`Host`] of it.

use gpunap::{Clock, Error};
use gpunap_sim::Host;
use gpunap_sim::internals::{Block, Cold, Measured, SLEEP_QUANTILES, Sleep, duration, micros};

use crate::oracle::Oracle;
use crate::rig::Rig;

/// Each figure is measured for about this many microseconds.
const TIME_EACH: f64 = 250e3;

/// A sleep this long puts a hypervisor off polling through the next one.
const LONG_SLEEP: f64 = 1e3;

fn repeats(length: f64) -> usize {
    ((TIME_EACH / length) as usize).clamp(6, 1000)
}

/// Measures sleeps of one length, each after one of `before` if that is not zero.
fn sleeps(rig: &impl Rig, length: f64, before: f64) -> Sleep {
    let mut clock = rig.clock();
    let (mut lateness, mut cpu) = (Vec::new(), 0.0);
    for _ in 0..repeats(length + 2.0 * before) {
        if before > 0.0 {
            (0..2).for_each(|_| clock.sleep(duration(before), None));
        }
        let (cpu_from, from) = (rig.cpu_time(), rig.now());
        clock.sleep(duration(length), None);
        lateness.push(micros(rig.now() - from) - length);
        cpu += micros(rig.cpu_time() - cpu_from);
    }
    clock.end_wait();
    lateness.sort_by(f64::total_cmp);
    let quantile = |share: f64| lateness[((lateness.len() - 1) as f64 * share).round() as usize];
    Sleep { late: SLEEP_QUANTILES.map(quantile), cpu: cpu / lateness.len() as f64 }
}

/// The means of a launch-and-wait loop.
#[derive(Default)]
struct Loop {
    launch: f64,
    /// The time of a whole iteration, less the kernel's.
    overhead: f64,
    cpu: f64,
    /// Whatever the wait returned.
    probe: f64,
}

fn run_loop<R: Rig>(
    rig: &mut R,
    length: f64,
    mut wait: impl FnMut(&mut R) -> Result<f64, Error>,
) -> Result<Loop, Error> {
    let (count, mut means) = (repeats(length), Loop::default());
    let share = 1.0 / count as f64;
    rig.launch(duration(length))?;
    let (cpu_from, from) = (rig.cpu_time(), rig.now());
    for _ in 0..count {
        means.probe += share * wait(rig)?;
        let before = rig.now();
        rig.launch(duration(length))?;
        means.launch += share * micros(rig.now() - before);
    }
    means.overhead = share * micros(rig.now() - from) - length;
    means.cpu = share * micros(rig.cpu_time() - cpu_from);
    rig.synchronize().map(|()| means)
}

/// Spins, and returns how long the query that hit took.
fn time_last_query(rig: &mut impl Rig) -> Result<f64, Error> {
    loop {
        let from = rig.now();
        if rig.query()? {
            return Ok(micros(rig.now() - from));
        }
    }
}

/// Measures the rig's sleeps, blocking waits and cold calls. It takes about 12 s.
///
/// # Errors
/// Any error of the rig.
pub fn calibrate(rig: &mut impl Rig, name: String) -> Result<Host, Error> {
    let nap = sleeps(rig, 100.0, 0.0);
    let short = [5.0, 20.0, 50.0, 150.0].map(|length| (length, sleeps(rig, length, LONG_SLEEP)));
    let long = [300.0, 1e3, 3e3, 10e3].map(|length| (length, sleeps(rig, length, 0.0)));
    let warm = run_loop(rig, 100.0, time_last_query)?;

    let mut clock = rig.clock();
    let (mut blocks, mut cold) = (Vec::new(), vec![(200.0, Cold::default())]);
    let (mut cold_sum, mut warmed_sum) = (0.0, 0.0);
    for length in [20.0, 100.0, 200.0, 300.0, 1e3, 3e3, 10e3, 50e3] {
        let spun = run_loop(rig, length, |rig| rig.synchronize().map(|()| 0.0))?;
        let blocked = run_loop(rig, length, |rig| rig.block().map(|()| 0.0))?;
        blocks.push((length, Block { late: blocked.overhead - spun.overhead, cpu: blocked.cpu }));
        if !(300.0..=10e3).contains(&length) {
            continue;
        }
        let slept = run_loop(rig, length, |rig| {
            clock.sleep(duration(length), None);
            time_last_query(rig)
        })?;
        clock.end_wait();
        let launch = (slept.launch - spun.launch).max(0.0);
        cold.push((length, Cold { launch, query: (slept.probe - warm.probe).max(0.0) }));
        if length >= 3e3 {
            let mut oracle = Oracle::new(rig)?;
            let mut run =
                || run_loop(rig, length, |rig| oracle.wait(duration(length), rig).map(|()| 0.0));
            // The first run teaches it the length.
            run()?;
            let warmed = run()?;
            cold_sum += launch;
            warmed_sum += warmed.launch - spun.launch;
        }
    }
    let measured = Measured {
        nap,
        sleeps: short.into_iter().chain(long).collect(),
        blocks,
        cold,
        cold_after_warm_up: (warmed_sum / cold_sum.max(1.0)).clamp(0.0, 1.0),
        launch: warm.launch,
        device_overhead: (warm.overhead - warm.launch - warm.probe).max(0.0),
        query_done: warm.probe,
    };
    Ok(measured.into_host(name))
}
