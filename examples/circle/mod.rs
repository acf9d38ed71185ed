//! The work of `many_gpus` and `tasks`: counting the grid points within a quarter circle.

use std::sync::Arc;

use anyhow::Result;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg,
};
use cudarc::nvrtc::Ptx;

pub struct Circle {
    pub stream: Arc<CudaStream>,
    pub launches: u64,
    count: CudaFunction,
    radius: u32,
    /// The sum over all launches.
    inside: CudaSlice<u64>,
}

impl Circle {
    pub fn new(context: &Arc<CudaContext>, radius: u32) -> Result<Self> {
        let module = context.load_module(Ptx::from_src(include_str!("../kernels/circle.ptx")))?;
        let (count, stream) = (module.load_function("count")?, context.new_stream()?);
        Ok(Self { inside: stream.alloc_zeros(1)?, stream, launches: 0, count, radius })
    }

    pub fn launch(&mut self) -> Result<()> {
        let (radius, shape) = (u64::from(self.radius), LaunchConfig::for_num_elems(self.radius));
        let mut launch = self.stream.launch_builder(&self.count);
        // SAFETY: these are the kernel's arguments, and it writes only the one word of `inside`.
        #[allow(unsafe_code)]
        unsafe { launch.arg(&radius).arg(&mut self.inside).launch(shape) }?;
        self.launches += 1;
        Ok(())
    }

    pub fn pi(&self) -> Result<f64> {
        let inside = self.stream.clone_dtoh(&self.inside)?[0] as f64 / self.launches as f64;
        Ok(4.0 * inside / f64::from(self.radius).powi(2))
    }
}
