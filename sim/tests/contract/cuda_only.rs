//! The rules that only a driver has: handles, contexts, captures and other threads.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use cudarc::driver::sys::{self, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaStream, result};
use gpunap::{
    Builder, Canceller, Clock, Error, Pipeline, RawHandle, Set, SystemClock, WaitOptions, Waiter,
};
use gpunap_standin::{in_own_process, uses_real_gpu};

use crate::cuda::Cuda;
use crate::future::block_on;
use crate::{Backend, MS};

const GLOBAL: CUstreamCaptureMode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;

fn capture_survives(stream: &CudaStream, during: impl FnOnce()) -> bool {
    stream.begin_capture(GLOBAL).unwrap();
    during();
    // SAFETY: the stream is alive. The graph is left to the end of the process.
    unsafe { result::stream::end_capture(stream.cu_stream()) }.is_ok()
}

/// Real time, in which sleeps end on time. On a coarse timer a waiter hands its waits over, and so has
/// nothing to warm up for.
#[derive(Default)]
pub struct Punctual(SystemClock);

impl Clock for Punctual {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        let end = self.now() + length;
        while self.now() < end && !canceller.is_some_and(Canceller::is_pending) {}
    }
}

/// Punctual time on a core that is slow for a moment after a long sleep, which makes a warm-up pay.
#[derive(Default)]
struct Chilly {
    clock: Punctual,
    slow_readings: Cell<u8>,
}

impl Clock for Chilly {
    fn now(&self) -> Duration {
        let slow = self.slow_readings.replace(self.slow_readings.get().saturating_sub(1));
        let end = self.clock.now() + Duration::from_micros(if slow > 0 { 20 } else { 0 });
        std::iter::repeat_with(|| self.clock.now()).find(|&now| now >= end).unwrap()
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        self.clock.sleep(length, canceller);
        self.slow_readings.set(if length > MS { 3 } else { 0 });
    }
}

fn chilly() -> Builder {
    Waiter::builder().clock(Chilly::default())
}

/// Waits that between them poll, block, use the timer and, if the waiter is [`chilly`], warm up.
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
        let (device, captured) = (Cuda::new(), Cuda::new());
        let survives = |work: &(dyn Fn() + Sync)| {
            let elsewhere = || std::thread::scope(|scope| drop(scope.spawn(work)));
            capture_survives(&captured.stream, elsewhere)
        };
        assert!(survives(&|| wait_in_every_way(&device, &mut Waiter::new())));
        assert!(survives(&|| wait_in_every_way(&device, &mut chilly().build().unwrap())));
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
fn a_late_hand_over_does_not_wait_for_work_that_was_added_during_the_wait() {
    /// Adds work that never ends as the wait first passes time, as another thread might.
    struct Meddler(SystemClock, Arc<Cuda>, Arc<AtomicBool>);

    impl Clock for Meddler {
        fn now(&self) -> Duration {
            self.0.now()
        }

        fn sleep(&mut self, length: Duration, _: Option<&Canceller>) {
            self.spin(length);
            self.0.sleep(length, None);
        }

        fn spin(&mut self, _: Duration) {
            if !self.2.swap(true, SeqCst) {
                self.1.launch_held();
            }
        }
    }

    in_own_process(|| {
        // On a loaded machine, even short waits may be handed over at once.
        let hands_over_late = (0..20).any(|_| {
            let (device, meddled) = (Arc::new(Cuda::new()), Arc::new(AtomicBool::new(false)));
            let clock = Meddler(SystemClock::new(), device.clone(), meddled.clone());
            let mut waiter = Waiter::builder().clock(clock).build().unwrap();
            let watchdog = Arc::downgrade(&device);
            std::thread::spawn(move || {
                std::thread::sleep(20_000 * MS);
                watchdog.upgrade().inspect(|device| device.release());
            });
            meddled.store(true, SeqCst);
            for _ in 0..20 {
                device.launch(MS / 5);
                device.wait(&mut waiter).unwrap();
            }
            let blocked = waiter.stats().total().blocked();
            meddled.store(false, SeqCst);
            device.launch(200 * MS);
            device.wait(&mut waiter).unwrap();
            assert_eq!(device.finished(), 21);
            meddled.load(SeqCst) && waiter.stats().total().blocked() > blocked
        });
        assert!(hands_over_late);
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
fn the_warm_up_has_a_switch_and_a_dropped_waiter_frees_its_handles() {
    // Only the stand-in counts these.
    if uses_real_gpu() {
        return;
    }
    in_own_process(|| {
        let device = Cuda::new();
        let handles = standin_count(c"standin_live_handles");
        let warms_up = |on| {
            let mut waiter = chilly().warm_up(on).build().unwrap();
            let _never_blocks = waiter.canceller();
            wait_in_every_way(&device, &mut waiter);
            assert!(standin_count(c"standin_live_handles") > handles);
            standin_count(c"standin_memsets") > 0
        };
        assert!(!warms_up(false));
        // On a loaded machine, one waiter may find another way of waiting cheaper.
        assert!((0..50).any(|_| warms_up(true)));
        hold_in_every_way(&device);
        assert_eq!(standin_count(c"standin_live_handles"), handles);
    });
}
