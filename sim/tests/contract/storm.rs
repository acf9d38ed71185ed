//! Many threads wait while signals rain on them. `GPUNAP_SOAK` sets the number of waits.

use std::os::unix::thread::JoinHandleExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use gpunap::{WaitOptions, Waiter};
use gpunap_standin::{in_own_process, soak_length, uses_real_gpu};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::Backend;
use crate::cuda::Cuda;
use crate::cuda_only::standin_count;

const THREADS: u64 = 8;

/// A thread replaces its waiter after this many waits.
const WAITER_LIFE: u64 = 5000;

static SIGNALS: AtomicU64 = AtomicU64::new(0);

extern "C" fn count_signal(_: i32) {
    SIGNALS.fetch_add(1, Relaxed);
}

/// Mostly short kernels, with some that are long enough to block for or to warm up after.
fn launch_and_check(device: &Cuda, seed: u64, waits: u64) {
    let (rng, mut waiter) = (&mut Xoshiro256PlusPlus::seed_from_u64(seed), Waiter::new());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for wait in 1..=waits {
        let key = u64::from(rng.random_bool(0.005));
        device.launch(Duration::from_micros(rng.random_range(0..[150, 8000][key as usize])));
        let options = WaitOptions::new().key(key);
        match rng.random_range(0..8) {
            0 => runtime.block_on(waiter.wait_async_with(&device.stream, options)).unwrap(),
            1 => waiter.wait_with(device.stream.record_event(None).unwrap(), options).unwrap(),
            2 => {
                let options = options.timeout(Duration::from_micros(60));
                while let Err(error) = device.wait_with(&mut waiter, options) {
                    assert!(error.is_still_running(), "{error}");
                }
            }
            3 => {
                let options = options.launched(waiter.mark());
                device.wait_with(&mut waiter, options).unwrap();
            }
            _ => device.wait_with(&mut waiter, options).unwrap(),
        }
        assert!(device.is_finished(), "wait {wait} of thread {seed} returned early");
        if wait % WAITER_LIFE == 0 {
            waiter = Waiter::new();
        }
    }
}

fn storm(devices: &[Arc<Cuda>], waits: u64) {
    let start = |(seed, device): (u64, Arc<Cuda>)| {
        std::thread::spawn(move || launch_and_check(&device, seed, waits / THREADS))
    };
    let threads: Vec<_> = (0..).zip(devices.iter().cloned()).map(start).collect();
    while !threads.iter().all(|thread| thread.is_finished()) {
        for thread in &threads {
            // SAFETY: the thread has not been joined, so its id is still its own.
            unsafe { libc::pthread_kill(thread.as_pthread_t(), libc::SIGUSR1) };
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

/// The numbers of descriptors, of threads and, on the stand-in, of streams and events.
fn resources() -> [u64; 3] {
    let count = |folder| std::fs::read_dir(folder).unwrap().count() as u64;
    let handles = if uses_real_gpu() { 0 } else { standin_count(c"standin_live_handles") };
    [count("/proc/self/fd"), count("/proc/self/task"), handles]
}

#[test]
fn under_a_storm_of_signals_no_wait_is_early_and_nothing_leaks() {
    in_own_process(|| {
        // SAFETY: the handler is async-signal-safe. With no flags, it interrupts every system call.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = count_signal as *const () as libc::sighandler_t;
            libc::sigaction(libc::SIGUSR1, &action, std::ptr::null_mut());
        }
        let devices: Vec<_> = (0..THREADS).map(|_| Arc::new(Cuda::new())).collect();
        // The driver opens some things at their first use, and keeps them.
        storm(&devices, 4000);
        // The kernel lists a thread for a moment after it has been joined.
        let settled = || {
            let lowest = |low: [u64; 3], _| {
                std::thread::sleep(Duration::from_millis(10));
                resources().min(low)
            };
            (0..20).fold(resources(), lowest)
        };
        let (before, waits) = (settled(), soak_length(4000));
        storm(&devices, waits);
        println!("{waits} waits, {SIGNALS:?} signals; descriptors, threads, handles: {before:?}");
        assert_eq!(settled(), before);
        assert!(SIGNALS.load(Relaxed) > 0);
    });
}
