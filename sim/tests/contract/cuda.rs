use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use cudarc::driver::{
    CudaContext, CudaFunction, CudaStream, LaunchConfig, PushKernelArg, result, sys,
};
use cudarc::nvrtc::Ptx;
use gpunap::{Builder, Canceller, Waitable, Waiter};

use crate::Backend;

/// A stream whose kernels each store their serial number where the host can read it directly.
pub struct Cuda {
    pub stream: Arc<CudaStream>,
    task: CudaFunction,
    gate: &'static AtomicU32,
    finished: &'static AtomicU32,
    launched: AtomicU32,
}

fn mapped_word() -> &'static AtomicU32 {
    // SAFETY: the memory is aligned, never freed, and has the same address on the device.
    let word = unsafe {
        &*result::malloc_host(4, sys::CU_MEMHOSTALLOC_DEVICEMAP).unwrap().cast::<AtomicU32>()
    };
    word.store(0, SeqCst);
    word
}

impl Cuda {
    pub fn new() -> Self {
        gpunap::probe_cuda().unwrap();
        Self::on(CudaContext::new(0).unwrap().new_stream().unwrap())
    }

    pub fn on(stream: Arc<CudaStream>) -> Self {
        let ptx = Ptx::from_src(include_str!("../kernels/task.ptx"));
        let task = stream.context().load_module(ptx).unwrap().load_function("task").unwrap();
        let (gate, finished) = (mapped_word(), mapped_word());
        Self { stream, task, gate, finished, launched: AtomicU32::new(0) }
    }

    fn task(&self, run_time: Duration, gate: Option<&AtomicU32>, out: Option<&AtomicU32>) {
        let address = |word: Option<&AtomicU32>| word.map_or(0, |word| word.as_ptr() as u64);
        let serial = self.launched.fetch_add(1, SeqCst) + 1;
        let values = [run_time.as_nanos() as u64, address(gate), address(out), serial.into()];
        let mut launch = self.stream.launch_builder(&self.task);
        for value in &values {
            launch.arg(value);
        }
        let one = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: these are the kernel's four arguments, and a bad `out` faults only the device.
        unsafe { launch.launch(one) }.unwrap();
    }
}

/// A failed test must not leave a kernel running, which unloading the module would wait for.
impl Drop for Cuda {
    fn drop(&mut self) {
        self.release();
    }
}

impl Backend for Cuda {
    fn waiter(&self) -> Builder {
        Waiter::builder()
    }

    fn launch(&self, run_time: Duration) {
        self.task(run_time, None, Some(self.finished));
    }

    fn launch_fault(&self, run_time: Duration) {
        self.task(run_time, None, None);
    }

    fn launch_held(&self) {
        self.gate.store(0, SeqCst);
        self.task(Duration::ZERO, Some(self.gate), Some(self.finished));
    }

    fn release(&self) {
        self.gate.store(1, SeqCst);
    }

    fn launched(&self) -> u32 {
        self.launched.load(SeqCst)
    }

    fn finished(&self) -> u32 {
        self.finished.load(SeqCst)
    }

    fn stream(&self) -> impl Waitable + Send {
        &self.stream
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        self.stream.context().ordinal() != other.stream.context().ordinal()
    }

    fn neighbour(&self) -> Self {
        let next = self.stream.context().ordinal() + 1;
        let has_next = next < CudaContext::device_count().unwrap() as usize;
        let context =
            if has_next { CudaContext::new(next) } else { CudaContext::new_non_primary(0, 0) };
        Self::on(context.unwrap().new_stream().unwrap())
    }

    fn cancel_after(&self, delay: Duration, canceller: Canceller) {
        std::thread::spawn(move || {
            std::thread::sleep(delay);
            canceller.cancel();
        });
    }
}
