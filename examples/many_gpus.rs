//! Keeps two streams on every GPU busy from one thread. Each estimates π on a grid of its own.
//!
//! `cargo run --release --example many_gpus`

mod circle;

use cudarc::driver::CudaContext;
use gpunap::{Set, Waiter};

use circle::Circle;

const STEPS: u64 = 100;

fn main() -> anyhow::Result<()> {
    gpunap::probe_cuda()?;
    let mut jobs = Vec::new();
    for gpu in 0..CudaContext::device_count()? as usize {
        let context = CudaContext::new(gpu)?;
        jobs.extend([Circle::new(&context, 1 << 15)?, Circle::new(&context, 1 << 16)?]);
    }

    let mut set = Set::new(Waiter::new());
    for mut job in jobs {
        job.launch()?;
        set.insert(job.stream.clone(), job);
    }
    while let Some(finished) = set.wait_any()? {
        let mut job = finished.owner;
        let gpu = job.stream.context().ordinal();
        match finished.result {
            Err(error) => println!("GPU {gpu} is left out: {error}"),
            Ok(()) if job.launches == STEPS => println!("GPU {gpu}: π is about {:.5}", job.pi()?),
            Ok(()) => {
                job.launch()?;
                set.insert(job.stream.clone(), job);
            }
        }
    }
    println!("\n{}", set.waiter().stats());
    Ok(())
}
