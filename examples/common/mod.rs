//! What `miner` and `anneal` share: a choice of ways to wait, and a meter to compare them by.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use cpu_time::ProcessTime;
use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaContext, CudaEvent, CudaFunction, CudaStream};
use cudarc::nvrtc::Ptx;
use gpunap::Waiter;

/// Opens the first GPU, and loads a kernel onto it.
pub fn load(ptx: &str, kernel: &str) -> Result<(Arc<CudaStream>, CudaFunction)> {
    gpunap::probe_cuda()?; // cudarc would panic where there is no driver
    let context = CudaContext::new(0)?;
    let function = context.load_module(Ptx::from_src(ptx))?.load_function(kernel)?;
    Ok((context.default_stream(), function))
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Way {
    Gpunap,
    Spin,
    Block,
}

pub enum Waiting {
    Gpunap(Box<Waiter>),
    Spin,
    Block(CudaEvent),
}

impl Waiting {
    pub fn new(way: Way, stream: &CudaStream) -> Result<Self> {
        let blocking = Some(CUevent_flags::CU_EVENT_BLOCKING_SYNC);
        Ok(match way {
            Way::Gpunap => Self::Gpunap(Box::default()),
            Way::Spin => Self::Spin,
            Way::Block => Self::Block(stream.context().new_event(blocking)?),
        })
    }

    pub fn wait(&mut self, stream: &CudaStream) -> Result<()> {
        match self {
            Self::Gpunap(waiter) => waiter.wait(stream)?,
            Self::Spin => stream.synchronize()?,
            Self::Block(event) => event.record(stream).and_then(|()| event.synchronize())?,
        }
        Ok(())
    }
}

pub struct Meter(Instant, ProcessTime);

impl Meter {
    pub fn start() -> Self {
        Self(Instant::now(), ProcessTime::now())
    }

    pub fn print(&self, steps: u64, work_per_step: u64, unit: &str) {
        let (wall, cpu) = (self.0.elapsed().as_secs_f64(), self.1.elapsed().as_secs_f64());
        let (rate, step) = (steps as f64 * work_per_step as f64 / wall, wall / steps as f64);
        let share = 100.0 * cpu / wall;
        println!("{:.3} G{unit}/s, {:.3} ms a step, {share:.1}% CPU", rate / 1e9, step * 1e3);
    }
}
