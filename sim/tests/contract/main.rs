//! One set of tests for every backend: the simulator, and CUDA by way of the stand-in driver or,
//! with `GPUNAP_TEST_GPU=1`, a real GPU. They check outcomes, never how long anything took.

#[cfg(windows)]
#[allow(unsafe_code)]
mod batching;
#[cfg(any(target_os = "linux", windows))]
#[allow(unsafe_code)]
mod cuda;
#[cfg(any(target_os = "linux", windows))]
#[allow(unsafe_code)]
mod cuda_only;
#[cfg(any(target_os = "linux", windows))]
mod scripted;
mod simulated;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod storm;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod synchronized;

use std::time::Duration;

use gpunap::{Builder, Canceller, Error, WaitOptions, Waitable, Waiter};

const MS: Duration = Duration::from_millis(1);

trait Backend: Sized + Send + Sync {
    fn waiter(&self) -> Builder;
    fn stream(&self) -> impl Waitable + Send;
    /// A stream on another device, or at least in another context.
    fn neighbour(&self) -> Self;
    fn is_apart_from(&self, other: &Self) -> bool;
    fn launch(&self, run_time: Duration);
    fn launch_fault(&self, run_time: Duration);
    /// Launches work that runs until `release`.
    fn launch_held(&self);
    fn release(&self);
    /// The number of launches, and of those that have had their effect, judged without the waiter.
    fn launched(&self) -> u32;
    fn finished(&self) -> u32;
    fn cancel_after(&self, delay: Duration, canceller: Canceller);

    fn is_finished(&self) -> bool {
        self.finished() == self.launched()
    }

    fn wait_with(&self, waiter: &mut Waiter, options: WaitOptions<'_>) -> Result<(), Error> {
        waiter.wait_with(self.stream(), options)
    }

    fn wait(&self, waiter: &mut Waiter) -> Result<(), Error> {
        self.wait_with(waiter, WaitOptions::new())
    }

    fn trained(&self, run_time: Duration, waits: usize) -> Waiter {
        let mut waiter = self.waiter().build().unwrap();
        for _ in 0..waits {
            self.launch(run_time);
            self.wait(&mut waiter).unwrap();
            assert!(self.is_finished());
        }
        waiter
    }
}

macro_rules! contract {
    ($(fn $name:ident($device:ident) $body:block)*) => {
        $(fn $name($device: &impl $crate::Backend) $body)*

        mod on_the_simulator {
            $(#[test]
            fn $name() {
                super::$name(&$crate::simulated::Simulated::new());
            })*
        }

        #[cfg(any(target_os = "linux", windows))]
        mod on_cuda {
            $(#[test]
            fn $name() {
                gpunap_standin::in_own_process(|| super::$name(&$crate::cuda::Cuda::new()));
            })*
        }
    };
}

mod future;
mod pipeline;
mod set;
mod wait;
