//! What only a synchronize does, and so each kind of wait must: shrink the memory pool, and flush `printf`.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;

use cudarc::driver::{LaunchConfig, result, sys};
use cudarc::nvrtc::Ptx;
use gpunap::{Pipeline, RawHandle, Set, Waiter};
use gpunap_standin::in_own_process;

use crate::cuda::Cuda;
use crate::future::block_on;
use crate::{Backend, MS};

const WAYS: usize = 8;

fn wait(way: usize, device: &Cuda, mut waiter: Waiter) {
    let (stream, event) = (&device.stream, || device.stream.record_event(None).unwrap());
    match way {
        0 => waiter.wait(stream),
        1 => {
            let event = event();
            while !event.is_complete() {}
            waiter.wait(stream)
        }
        2 => waiter.wait(event()),
        3 => {
            let event = event();
            // SAFETY: the event outlives the wait.
            waiter.wait(unsafe { RawHandle::event(event.cu_event().cast()) })
        }
        // SAFETY: the stream and its context outlive the waiter.
        4 => waiter.wait(unsafe { RawHandle::stream(stream.cu_stream().cast()) }),
        5 => block_on(waiter.wait_async(stream)),
        6 => {
            let mut pipeline = Pipeline::new(waiter, [(); 2]).unwrap();
            pipeline.next_slot().unwrap().launched(stream).unwrap();
            pipeline.drain().map(drop)
        }
        _ => {
            let mut set = Set::new(waiter);
            set.insert(stream, ());
            set.wait_any().unwrap().unwrap().result
        }
    }
    .unwrap();
}

/// Submits something behind a kernel, waits in each way, and checks the effect.
fn in_each_way(device: &Cuda, submit: impl Fn(), mut has_effect: impl FnMut() -> bool) {
    for way in 0..WAYS {
        // Under a percentile, a waiter never blocks, which would be a synchronize.
        let waiter = Waiter::builder().target_latency(MS).target_percentile(99.0).build().unwrap();
        device.launch(5 * MS);
        submit();
        assert!(!has_effect(), "way {way}");
        wait(way, device, waiter);
        assert!(has_effect(), "way {way}");
    }
}

#[test]
fn every_wait_gives_the_pools_unused_memory_back() {
    in_own_process(|| {
        let device = Cuda::new();
        // SAFETY: the stream is alive, and the memory is freed once and never used.
        let submit = || unsafe {
            let stream = device.stream.cu_stream();
            result::free_async(result::malloc_async(stream, 256 << 20).unwrap(), stream).unwrap();
        };
        let is_released = || {
            let (mut pool, mut bytes) = (std::ptr::null_mut(), 0_u64);
            let reserved = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
            // SAFETY: the calls write one handle, and one number of 64 bits.
            unsafe {
                sys::cuDeviceGetDefaultMemPool(&mut pool, 0).result().unwrap();
                sys::cuMemPoolGetAttribute(pool, reserved, (&raw mut bytes).cast())
                    .result()
                    .unwrap();
            }
            bytes == 0
        };
        in_each_way(&device, submit, is_released);
    });
}

#[test]
fn every_wait_flushes_what_its_kernels_printed() {
    in_own_process(|| {
        let device = Cuda::new();
        let ptx = Ptx::from_src(include_str!("../kernels/task.ptx"));
        let say = device.stream.context().load_module(ptx).unwrap().load_function("say").unwrap();
        let one = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: the kernel has no arguments.
        let submit = || drop(unsafe { device.stream.launch_builder(&say).launch(one) }.unwrap());
        let path = std::env::temp_dir().join(format!("gpunap-printf-{}", std::process::id()));
        let (output, mut input) = (File::create(&path).unwrap(), File::open(&path).unwrap());
        std::fs::remove_file(path).unwrap();
        let has_printed = || {
            // SAFETY: null stands for all of the C library's streams.
            unsafe { libc::fflush(std::ptr::null_mut()) };
            let mut text = String::new();
            input.read_to_string(&mut text).unwrap();
            text == "from the device\n"
        };
        // SAFETY: standard output is put back before the harness writes to it.
        unsafe {
            let kept = libc::dup(1);
            libc::dup2(output.as_raw_fd(), 1);
            in_each_way(&device, submit, has_printed);
            libc::dup2(kept, 1);
        }
    });
}
