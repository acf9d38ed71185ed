//! The rules that only a driver has: handles, contexts, captures and other threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cudarc::driver::sys::{self, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaStream, result};
use gpunap::{Error, Pipeline, RawHandle, Set, WaitOptions, Waiter};
use gpunap_standin::{in_own_process, uses_real_gpu};

use crate::cuda::Cuda;
use crate::future::block_on;
use crate::scripted::wait_with_a_cold_core;
use crate::{Backend, MS};

const GLOBAL: CUstreamCaptureMode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;

fn capture_survives(stream: &CudaStream, during: impl FnOnce()) -> bool {
    stream.begin_capture(GLOBAL).unwrap();
    during();
    // SAFETY: the stream is alive. The graph is left to the end of the process.
    unsafe { result::stream::end_capture(stream.cu_stream()) }.is_ok()
}

/// Waits that between them poll, block and use the timer.
fn wait_in_every_way(device: &Cuda, waiter: &mut Waiter) {
    for wait in 0..30 {
        device.launch(10 * MS);
        let marked = WaitOptions::new().launched(waiter.mark());
        device.wait_with(waiter, if wait % 2 == 0 { marked } else { WaitOptions::new() }).unwrap();
        assert!(device.is_finished());
    }
}

/// A pipeline, a set and a future, each used and then dropped with work in flight.
fn hold_in_every_way(device: &Cuda) {
    let mut pipeline = Pipeline::new(Waiter::new(), [(); 2]).unwrap();
    let (mut set, mut waiter) = (Set::new(Waiter::new()), Waiter::new());
    for _ in 0..5 {
        let slot = pipeline.next_slot().unwrap();
        assert!(set.wait_all().unwrap().iter().all(|finished| finished.result.is_ok()));
        block_on(waiter.wait_async(&device.stream)).unwrap();
        device.launch(2 * MS);
        slot.launched(&device.stream).unwrap();
        set.insert(device.stream.clone(), ());
        set.insert(device.stream.record_event(None).unwrap(), ());
        drop(waiter.wait_async(&device.stream));
    }
}

pub fn standin_count(symbol: &std::ffi::CStr) -> u64 {
    let mut count = 0;
    // SAFETY: the stand-in is loaded, and exports the symbol with this type.
    unsafe {
        let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        let library = libloading::Library::new(name).unwrap();
        library.get::<extern "C" fn(&mut u64) -> u32>(symbol).unwrap()(&mut count);
    }
    count
}

#[test]
fn events_and_raw_handles_can_be_waited_for() {
    in_own_process(|| {
        let device = Cuda::new();
        let mut waiter = Waiter::new();
        let event = device.stream.context().new_event(None).unwrap();
        waiter.wait(&event).unwrap();
        // SAFETY: both handles outlive the waits, and the context outlives the waiter.
        let raw = unsafe {
            [
                RawHandle::stream(device.stream.cu_stream().cast()),
                RawHandle::event(event.cu_event().cast()),
            ]
        };
        for way in (0..3).cycle().take(30) {
            device.launch(3 * MS);
            event.record(&device.stream).unwrap();
            match raw.get(way) {
                Some(&handle) => waiter.wait(handle).unwrap(),
                None => waiter.wait(&event).unwrap(),
            }
            assert!(device.is_finished());
        }
    });
}

#[test]
fn an_event_is_done_while_later_work_still_runs() {
    in_own_process(|| {
        let device = Cuda::new();
        device.launch(20 * MS);
        let event = device.stream.record_event(None).unwrap();
        device.launch_held();
        Waiter::new().wait(&event).unwrap();
        assert_eq!(device.finished(), 1);
    });
}

#[test]
fn both_default_streams_can_be_waited_for() {
    in_own_process(|| {
        let context = CudaContext::new(0).unwrap();
        let mut waiter = Waiter::new();
        for stream in [context.default_stream(), context.per_thread_stream()] {
            wait_in_every_way(&Cuda::on(stream), &mut waiter);
        }
        assert_eq!(waiter.stats().keys().count(), 2);
    });
}

#[test]
fn a_future_for_the_per_thread_stream_is_right_on_another_thread() {
    in_own_process(|| {
        let device = Cuda::on(CudaContext::new(0).unwrap().per_thread_stream());
        let mut waiter = Waiter::new();
        device.launch_held();
        let timed = WaitOptions::new().timeout(20 * MS);
        let here = waiter.wait_async_with(&device.stream, timed);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                assert!(matches!(block_on(here), Err(Error::TimedOut { .. })));
                // The same handle is an idle stream on this thread.
                Waiter::new().wait(&device.stream).unwrap();
            });
        });
        let retry_elsewhere = || {
            assert!(block_on(waiter.wait_async_with(&device.stream, timed)).is_err());
            assert!(waiter.wait_with(&device.stream, timed).is_err());
        };
        std::thread::scope(|scope| drop(scope.spawn(retry_elsewhere)));
        device.release();
        device.launch(20 * MS);
        let here = waiter.wait_async(&device.stream);
        std::thread::scope(|scope| drop(scope.spawn(|| block_on(here).unwrap())));
        assert!(device.is_finished());
    });
}

#[test]
fn a_capturing_stream_is_refused_with_its_capture_intact() {
    in_own_process(|| {
        let device = Cuda::new();
        let mut waiter = device.trained(MS, 3);
        // SAFETY: the stream and its context outlive the waiter.
        let raw = unsafe { RawHandle::stream(device.stream.cu_stream().cast()) };
        assert!(capture_survives(&device.stream, || {
            device.launch(MS);
            assert!(matches!(device.wait(&mut waiter), Err(Error::Capturing)));
            assert!(matches!(waiter.wait(raw), Err(Error::Capturing)));
            assert!(matches!(block_on(waiter.wait_async(raw)), Err(Error::Capturing)));
            let mut pipeline = Pipeline::new(Waiter::new(), [()]).unwrap();
            assert!(matches!(pipeline.next_slot().unwrap().launched(raw), Err(Error::Capturing)));
            let mut set = Set::new(Waiter::new());
            set.insert(raw, ());
            assert!(matches!(set.wait_any().unwrap().unwrap().result, Err(Error::Capturing)));
        }));
    });
}

#[test]
fn waiting_leaves_another_threads_capture_intact_where_synchronizing_does_not() {
    in_own_process(|| {
        let (device, captured) = (Arc::new(Cuda::new()), Cuda::new());
        let survives = |work: &(dyn Fn() + Sync)| {
            let elsewhere = || std::thread::scope(|scope| drop(scope.spawn(work)));
            capture_survives(&captured.stream, elsewhere)
        };
        assert!(survives(&|| wait_in_every_way(&device, &mut Waiter::new())));
        assert!(survives(&|| wait_with_a_cold_core(&device, true)));
        assert!(survives(&|| hold_in_every_way(&device)));
        assert!(!survives(&|| assert!(device.stream.synchronize().is_err())));
    });
}

#[test]
fn a_wait_leaves_the_threads_context_and_capture_mode_as_they_were() {
    in_own_process(|| {
        let device = Cuda::new();
        // SAFETY: the stream and its context outlive the waiter.
        let raw = unsafe { RawHandle::stream(device.stream.cu_stream().cast()) };
        device.launch(50 * MS);
        let on_a_fresh_thread = || {
            let mut waiter = Waiter::new();
            device.wait(&mut waiter).unwrap();
            waiter.wait(raw).unwrap();
            drop(waiter);
            assert_eq!(result::ctx::get_current().unwrap(), None);
            let mut mode = GLOBAL;
            // SAFETY: the call reads and writes one mode.
            unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result().unwrap();
            assert_eq!(mode, GLOBAL);
        };
        std::thread::scope(|scope| drop(scope.spawn(on_a_fresh_thread)));
        assert!(device.is_finished());
    });
}

#[test]
fn a_stream_that_is_never_idle_does_not_hold_a_wait() {
    in_own_process(|| {
        let (device, stop) = (Cuda::new(), AtomicBool::new(false));
        std::thread::scope(|scope| {
            (0..10).for_each(|_| device.launch(2 * MS));
            scope.spawn(|| {
                while !stop.load(SeqCst) {
                    if device.launched() - device.finished() < 20 {
                        device.launch(2 * MS);
                    }
                    std::thread::yield_now();
                }
            });
            let result =
                device.wait_with(&mut Waiter::new(), WaitOptions::new().timeout(30_000 * MS));
            stop.store(true, SeqCst);
            result.unwrap();
            assert!(device.finished() >= 10);
        });
    });
}

#[test]
fn a_blocking_stream_is_not_tied_to_later_work_on_the_legacy_stream() {
    in_own_process(|| {
        let context = CudaContext::new(0).unwrap();
        let (legacy, device) =
            (Cuda::on(context.default_stream()), Cuda::on(context.per_thread_stream()));
        let blocking = result::stream::create(result::stream::StreamKind::Default).unwrap();
        // SAFETY: the stream is never destroyed, and its context outlives the waiters.
        let raw = unsafe { RawHandle::stream(blocking.cast()) };
        let options = WaitOptions::new().timeout(10_000 * MS);
        for way in 0..5 {
            let mut waiter = device.trained(MS, 5);
            waiter.wait(raw).unwrap();
            device.launch(30 * MS);
            let event = device.stream.record_event(None).unwrap();
            // SAFETY: both handles are alive.
            unsafe { sys::cuStreamWaitEvent(blocking, event.cu_event(), 0) }.result().unwrap();
            legacy.launch_held();
            match way {
                0 => device.wait(&mut waiter),
                1 => device.wait_with(&mut waiter, options),
                2 => waiter.wait(raw),
                3 => block_on(waiter.wait_async_with(raw, options)),
                _ => {
                    let mut set = Set::new(waiter);
                    set.insert(raw, ());
                    set.wait_any().unwrap().unwrap().result
                }
            }
            .unwrap();
            assert!(device.is_finished() && !legacy.is_finished());
            legacy.release();
            legacy.stream.synchronize().unwrap();
        }
        // With the legacy stream idle, such a stream can be handed over as any other.
        assert_eq!(device.trained(300 * MS, 1).stats().total().blocked(), 1);
    });
}

#[test]
fn a_kernel_that_never_ends_on_another_stream_holds_up_neither_waits_nor_the_drop() {
    in_own_process(|| {
        let (device, persistent) = (Cuda::new(), Cuda::new());
        device.trained(MS, 1);
        persistent.launch_held();
        wait_in_every_way(&device, &mut Waiter::new());
        assert!(!persistent.is_finished());
    });
}

#[test]
fn a_dropped_waiter_frees_its_handles() {
    // Only the stand-in counts these.
    if uses_real_gpu() {
        return;
    }
    in_own_process(|| {
        let (device, mut waiter) = (Arc::new(Cuda::new()), Waiter::new());
        let handles = standin_count(c"standin_live_handles");
        wait_in_every_way(&device, &mut waiter);
        assert!(standin_count(c"standin_live_handles") > handles);
        drop(waiter);
        wait_with_a_cold_core(&device, true);
        hold_in_every_way(&device);
        assert_eq!(standin_count(c"standin_live_handles"), handles);
    });
}

#[test]
fn a_limited_device_gets_no_warm_up_and_a_stream_without_a_context_is_waited_for() {
    if uses_real_gpu() {
        return;
    }
    in_own_process(|| {
        // SAFETY: no other thread of this process uses the environment.
        unsafe { std::env::set_var("STANDIN_LIMITED", "1") };
        let device = Arc::new(Cuda::new());
        wait_with_a_cold_core(&device, true);
        assert_eq!(standin_count(c"standin_memsets"), 0);
        device.launch(5 * MS);
        // SAFETY: the stream and its context outlive the waiter.
        Waiter::new().wait(unsafe { RawHandle::stream(device.stream.cu_stream().cast()) }).unwrap();
        assert!(device.is_finished());
    });
}

#[test]
fn another_threads_free_holds_up_a_wait_for_a_stream_but_not_one_for_a_raw_event() {
    in_own_process(|| {
        let (device, gated) = (Cuda::new(), Cuda::new());
        let (event, mut waiter) =
            (device.stream.context().new_event(None).unwrap(), device.trained(MS, 3));
        // SAFETY: the memory is freed once, and never used.
        let buffer = unsafe { result::malloc_sync(4 << 20) }.unwrap();
        let await_the_free = |looks| match looks {
            Some(before) => while standin_count(c"standin_looks") == before {},
            None => std::thread::sleep(100 * MS),
        };
        let second = Cuda::on(device.stream.clone());
        gated.launch_held();
        device.launch_held();
        event.record(&device.stream).unwrap();
        second.launch_held();
        let looks = (!uses_real_gpu()).then(|| standin_count(c"standin_looks"));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                gated.stream.context().bind_to_thread().unwrap();
                // SAFETY: as above.
                unsafe { result::free_sync(buffer) }.unwrap();
            });
            await_the_free(looks);
            device.release();
            // SAFETY: the event outlives the wait.
            waiter.wait(unsafe { RawHandle::event(event.cu_event().cast()) }).unwrap();
            assert!(device.is_finished() && !gated.is_finished());

            // The manual says so. If a driver ceases to, it should no longer.
            let timed =
                scope.spawn(|| device.wait_with(&mut waiter, WaitOptions::new().timeout(MS)));
            std::thread::sleep(200 * MS);
            let is_held_up = !timed.is_finished();
            second.release();
            gated.release();
            assert!(is_held_up);
        });
    });
}
