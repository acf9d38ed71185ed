//! The first GPU, as a rig to measure on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use cudarc::driver::sys::{self, CUdevice_attribute, CUevent_flags, CUresult};
use cudarc::driver::{
    CudaContext, CudaFunction, CudaStream, DriverError, LaunchConfig, PushKernelArg,
};
use cudarc::nvrtc::Ptx;
use gpunap::{Clock, Error, SystemClock, WaitOptions, Waiter};
use gpunap_sim::bench::Rig;

const BLOCK_THREADS: u32 = 256;

pub struct Gpu {
    name: String,
    stream: Arc<CudaStream>,
    replay: CudaFunction,
    /// As many blocks as the GPU holds at once.
    one_wave: LaunchConfig,
    /// It lasts as long as the process.
    blocking_event: sys::CUevent,
    epoch: Instant,
}

fn cuda(error: DriverError) -> Error {
    Error::cuda(error.0 as u32, format!("{:?}", error.0))
}

impl Gpu {
    pub fn open() -> Result<Self, Error> {
        gpunap::probe_cuda()?;
        Self::set_up().map_err(cuda)
    }

    fn set_up() -> Result<Self, DriverError> {
        let context = CudaContext::new(0)?;
        let module = context.load_module(Ptx::from_src(include_str!("../kernels/replay.ptx")))?;
        let replay = module.load_function("replay")?;
        let processors =
            context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let each = replay.occupancy_max_active_blocks_per_multiprocessor(BLOCK_THREADS, 0, None)?;
        let one_wave = LaunchConfig {
            grid_dim: (processors as u32 * each, 1, 1),
            block_dim: (BLOCK_THREADS, 1, 1),
            shared_mem_bytes: 0,
        };
        // Blocking's best form is also untimed, which cudarc's safe call cannot express.
        let flags = CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32
            | CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        let mut blocking_event = std::ptr::null_mut();
        // SAFETY: the context is current, and the call writes one handle.
        unsafe { sys::cuEventCreate(&mut blocking_event, flags) }.result()?;
        let (name, stream) = (context.name()?, context.new_stream()?);
        Ok(Self { name, stream, replay, one_wave, blocking_event, epoch: Instant::now() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

impl Rig for Gpu {
    fn launch(&mut self, run_time: Duration) -> Result<(), Error> {
        let nanos = run_time.as_nanos() as u64;
        let mut launch = self.stream.launch_builder(&self.replay);
        // SAFETY: the kernel takes one 64-bit integer, and touches no memory.
        unsafe { launch.arg(&nanos).launch(self.one_wave) }.map(drop).map_err(cuda)
    }

    fn query(&mut self) -> Result<bool, Error> {
        // SAFETY: the stream is alive, and its context is current on this, the only thread.
        match unsafe { sys::cuStreamQuery(self.stream.cu_stream()) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            code => code.result().map(|()| true).map_err(cuda),
        }
    }

    fn synchronize(&mut self) -> Result<(), Error> {
        self.stream.synchronize().map_err(cuda)
    }

    fn block(&mut self) -> Result<(), Error> {
        let (event, stream) = (self.blocking_event, self.stream.cu_stream());
        // SAFETY: both handles are alive, and of the current context.
        unsafe {
            sys::cuEventRecord(event, stream)
                .result()
                .and_then(|()| sys::cuEventSynchronize(event).result())
        }
        .map_err(cuda)
    }

    fn wait(&mut self, waiter: &mut Waiter, options: WaitOptions<'_>) -> Result<(), Error> {
        waiter.wait_with(&self.stream, options)
    }

    fn sleep(&mut self, length: Duration) {
        std::thread::sleep(length);
    }

    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn cpu_time(&self) -> Duration {
        ProcessTime::try_now().map_or(Duration::ZERO, |time| time.as_duration())
    }

    fn clock(&self) -> impl Clock + 'static {
        SystemClock::new()
    }
}
