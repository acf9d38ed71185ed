//! On a GPU: how long the launch call takes over a long run of 70 µs kernels, through a pipeline and
//! with no waiting at all.

use std::time::{Duration, Instant};

use anyhow::Result;
use gpunap::{Pipeline, Waiter};
use gpunap_bench::{Gpu, Rig};

const KERNEL: Duration = Duration::from_micros(70);

fn timed_launch(gpu: &mut Gpu) -> Result<Duration> {
    let start = Instant::now();
    gpu.launch(KERNEL)?;
    Ok(start.elapsed())
}

fn report(
    name: &str,
    launches: usize,
    gpu: &mut Gpu,
    mut step: impl FnMut(&mut Gpu) -> Result<Duration>,
) -> Result<()> {
    let (start, cpu) = (gpu.now(), gpu.cpu_time());
    let mut times = (0..launches).map(|_| step(gpu)).collect::<Result<Vec<_>>>()?;
    let share = 100.0 * (gpu.cpu_time() - cpu).div_duration_f64(gpu.now() - start);
    gpu.synchronize()?;
    let each = (gpu.now() - start) / launches as u32;
    times.sort();
    let [median, high, most] = [500, 999, 1000].map(|rank| times[(launches - 1) * rank / 1000]);
    // A full queue makes room for one launch each time a kernel ends.
    let stalls = times.iter().filter(|&&time| time > KERNEL / 2).count();
    println!(
        "{name}: {launches} launches, {each:.1?} each, {share:.1}% CPU; the call took {median:.1?} \
         (median), {high:.1?} (p99.9), {most:.1?} (most), and over half a kernel {stalls} times"
    );
    Ok(())
}

fn main() -> Result<()> {
    let mut gpu = Gpu::open()?;
    timed_launch(&mut gpu)?;
    gpu.synchronize()?;
    let mut pipeline = Pipeline::new(Waiter::new(), [(); 2])?;
    report("pipeline", 100_000, &mut gpu, |gpu| {
        let slot = pipeline.next_slot()?;
        let time = timed_launch(gpu)?;
        slot.launched(gpu.work())?;
        Ok(time)
    })?;
    report("no waiting", 10_000, &mut gpu, timed_launch)
}
