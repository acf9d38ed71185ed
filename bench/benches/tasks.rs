//! On a GPU: one tokio task against spinning and blocking, and what 64 tasks do to a heartbeat.

use std::time::{Duration, Instant};

use anyhow::Result;
use gpunap::{Error, Waiter};
use gpunap_bench::{Gpu, Rig};
use tokio::runtime::{Builder, Runtime};

const MS: Duration = Duration::from_millis(1);
const ROUNDS: u32 = 3;
const STEPS: u32 = 250;
const BEATS: usize = 700;

async fn steps(
    gpu: &mut Gpu,
    waiter: &mut Waiter,
    kernel: Duration,
    count: u32,
) -> Result<(), Error> {
    for _ in 0..count {
        gpu.launch(kernel)?;
        waiter.wait_async(gpu.work()).await?;
    }
    Ok(())
}

fn one_task(runtime: &Runtime, mut gpu: Gpu) -> Result<Gpu> {
    let mut waiter = Waiter::new();
    // Wall time and CPU of spinning, blocking and the task. The first round is warm-up.
    let mut sums = [[Duration::ZERO; 2]; 3];
    for round in 0..=ROUNDS {
        for (way, sum) in sums.iter_mut().enumerate() {
            let (start, cpu) = (gpu.now(), gpu.cpu_time());
            if let Some(wait) = [Gpu::synchronize, Gpu::block].get(way) {
                (0..STEPS).try_for_each(|_| gpu.launch(MS).and_then(|()| wait(&mut gpu)))?;
            } else {
                (gpu, waiter) = runtime.block_on(runtime.spawn(async move {
                    steps(&mut gpu, &mut waiter, MS, STEPS).await.map(|()| (gpu, waiter))
                }))??;
            }
            if round > 0 {
                *sum = [sum[0] + (gpu.now() - start), sum[1] + (gpu.cpu_time() - cpu)];
            }
        }
    }
    let each = sums.map(|sum| sum.map(|time| (time / (ROUNDS * STEPS)).as_secs_f64() * 1e6));
    for (name, [wall, cpu]) in ["spin", "block", "one task"].into_iter().zip(each) {
        println!("1 ms kernels, {name}: latency {:.1} µs, CPU {cpu:.1} µs", wall - each[0][0]);
    }
    println!("{}", waiter.stats());
    Ok(gpu)
}

/// The p99 lateness, in microseconds, of a task that sleeps on tokio's own timer.
async fn heartbeat() -> u128 {
    let mut lateness = Vec::new();
    for _ in 0..BEATS {
        let due = Instant::now() + MS;
        tokio::time::sleep_until(due.into()).await;
        lateness.push(due.elapsed());
    }
    lateness.sort();
    lateness[BEATS * 99 / 100].as_micros()
}

fn many_tasks(runtime: &Runtime, gpu: &Gpu, longest: Duration) -> Result<()> {
    let kernels = (0..64).map(|task| MS + (longest - MS) * task / 63);
    let task = |(mut gpu, kernel): (Gpu, Duration)| {
        runtime.spawn(async move { steps(&mut gpu, &mut Waiter::new(), kernel, u32::MAX).await })
    };
    let tasks: Vec<_> = gpu.streams(64, false)?.into_iter().zip(kernels).map(task).collect();
    std::thread::sleep(300 * MS);
    let (start, cpu) = (gpu.now(), gpu.cpu_time());
    let late = runtime.block_on(runtime.spawn(heartbeat()))?;
    let share = 100.0 * (gpu.cpu_time() - cpu).div_duration_f64(gpu.now() - start);
    println!("64 tasks on kernels of 1ms to {longest:?}: heartbeat p99 {late} µs, {share:.0}% CPU");
    for task in tasks {
        task.abort();
        runtime.block_on(task).unwrap_or(Ok(()))?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let gpu = one_task(&runtime, Gpu::open()?)?;
    println!("idle runtime: heartbeat p99 {} µs", runtime.block_on(runtime.spawn(heartbeat()))?);
    [10 * MS, MS].into_iter().try_for_each(|longest| many_tasks(&runtime, &gpu, longest))
}
