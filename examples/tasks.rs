//! Four tokio tasks that each run kernels on a stream of their own, on a single worker thread.
//!
//! `cargo run --release --example tasks --features tokio`

mod circle;

use anyhow::Result;
use cudarc::driver::CudaContext;
use gpunap::Waiter;

use circle::Circle;

async fn estimate(mut job: Circle) -> Result<String> {
    let mut waiter = Waiter::new();
    while job.launches < 100 {
        job.launch()?;
        waiter.wait_async(&job.stream).await?;
    }
    Ok(format!("π is about {:.5}\n{}\n", job.pi()?, waiter.stats()))
}

#[tokio::main(worker_threads = 1)]
async fn main() -> Result<()> {
    gpunap::probe_cuda()?;
    let context = CudaContext::new(0)?;
    let jobs = (13..17).map(|power| Circle::new(&context, 1 << power));
    let tasks =
        jobs.collect::<Result<Vec<_>>>()?.into_iter().map(|job| tokio::spawn(estimate(job)));
    for task in tasks.collect::<Vec<_>>() {
        println!("{}", task.await??);
    }
    Ok(())
}
