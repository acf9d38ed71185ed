//! Runs a loop of matrix products in candle, with and without a wait before each result is read.

use std::time::Instant;

use anyhow::{Result, ensure};
use candle_core::{Device, Tensor};
use cpu_time::ProcessTime;
use gpunap::Waiter;

const BATCH: usize = 512;
const SIZE: usize = 8192;
const STEPS: u32 = 200;

/// Prints the loop's speed and CPU, and returns what it read.
fn run(name: &str, weights: &Tensor, mut wait: impl FnMut() -> Result<()>) -> Result<Vec<f32>> {
    let (mut state, mut read) = (weights.narrow(0, 0, BATCH)?, Vec::new());
    let (start, cpu) = (Instant::now(), ProcessTime::now());
    for _ in 0..STEPS {
        state = state.matmul(weights)?.tanh()?;
        // A tensor of its own: reading a view would copy all that it is a view of.
        let sum = state.get(0)?.sum_all()?;
        wait()?;
        read.push(sum.to_scalar()?);
    }
    let (wall, cpu) = (start.elapsed(), cpu.elapsed());
    println!("{name}: {:.3?} a step, {:.1}% CPU", wall / STEPS, 100.0 * cpu.div_duration_f64(wall));
    Ok(read)
}

fn main() -> Result<()> {
    let device = Device::new_cuda(0)?;
    let stream = device.as_cuda_device()?.cuda_stream();
    let mut waiter = Waiter::new();
    let weights = Tensor::randn(0.0_f32, 0.03, (SIZE, SIZE), &device)?;
    let expected = run("warm-up", &weights, || Ok(()))?;
    for _ in 0..2 {
        run("plain", &weights, || Ok(()))?;
        let read = run("gpunap", &weights, || Ok(waiter.wait(&stream)?))?;
        ensure!(read == expected, "the results differ");
    }
    println!("{}", waiter.stats());
    Ok(())
}
