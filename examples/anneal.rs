//! Anneals many copies of a ferromagnetic Ising lattice, reading their energy back at each step.
//! In the ground state all spins agree, and the energy is exactly -2 a spin.
//!
//! `cargo run --release --example anneal -- --wait gpunap|spin|block`

mod common;

use anyhow::{Result, ensure};
use clap::Parser;
use cudarc::driver::{LaunchConfig, PushKernelArg};

use common::{Meter, Waiting, Way};

const LATTICES: usize = 2048;
const SPINS: usize = LATTICES * 64 * 64;

/// From well above the critical temperature of 2.27 to well below it.
const HOT: f32 = 4.0;
const COLD: f32 = 0.5;

#[derive(Parser)]
struct Args {
    #[arg(long, value_enum, default_value = "gpunap")]
    wait: Way,
    /// The number of temperatures
    #[arg(long, default_value_t = 800, value_parser = clap::value_parser!(u32).range(100..))]
    steps: u32,
    /// Sweeps over every spin at each temperature
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(10..=10_000))]
    sweeps: u32,
}

fn main() -> Result<()> {
    let Args { wait, steps, sweeps } = Args::parse();
    let (stream, anneal) = common::load(include_str!("kernels/anneal.ptx"), "anneal")?;
    // The first, hot steps melt this order.
    let mut spins = stream.alloc_zeros::<u8>(SPINS)?;
    let mut energies = stream.alloc_zeros::<i32>(LATTICES)?;
    let mut waiting = Waiting::new(wait, &stream)?;
    let config = LaunchConfig {
        grid_dim: (LATTICES as u32, 1, 1),
        block_dim: (256, 1, 1),
        shared_mem_bytes: 0,
    };

    let mut history = Vec::new();
    let meter = Meter::start();
    for step in 0..steps {
        let temperature = HOT + (COLD - HOT) * step as f32 / (steps - 1) as f32;
        let mut launch = stream.launch_builder(&anneal);
        launch.arg(&mut spins).arg(&mut energies).arg(&temperature).arg(&step).arg(&sweeps);
        // SAFETY: the arguments are the kernel's, with a lattice and an energy for each block.
        #[allow(unsafe_code)]
        unsafe { launch.launch(config) }?;
        // The wait comes before the copy, which would otherwise spin through the whole kernel.
        waiting.wait(&stream)?;
        history.push(stream.clone_dtoh(&energies)?.iter().sum::<i32>());
    }
    meter.print(steps.into(), u64::from(sweeps) * SPINS as u64, " updates");

    let per_spin = |energy: i32| f64::from(energy) / SPINS as f64;
    let (hot, cold) = (per_spin(history[0]), per_spin(history[history.len() - 1]));
    let checksum: i64 = history.iter().copied().map(i64::from).sum();
    println!("energy a spin went from {hot:.4} to {cold:.4}; the sum over all steps is {checksum}");
    ensure!(cold < -1.9, "that is not near the ground state's -2");
    if let Waiting::Gpunap(waiter) = waiting {
        println!("\n{}", waiter.stats());
    }
    Ok(())
}
