//! On Windows, what is submitted may start only at a query. The stand-in counts what is held back so, and
//! there must be none whenever gpunap passes time or leaves work to run.

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::{CudaContext, result};
use gpunap::{Canceller, Clock, Pipeline, RawHandle, Set, SystemClock, WaitOptions, Waiter};
use gpunap_standin::{in_own_process, uses_real_gpu};

use crate::cuda::Cuda;
use crate::cuda_only::standin_count;
use crate::future::block_on;
use crate::scripted::{Script, launch, wait_cold};
use crate::{Backend, MS};

fn on_the_stand_in(body: impl FnOnce()) {
    if !uses_real_gpu() {
        in_own_process(body);
    }
}

fn batched() -> u64 {
    standin_count(c"standin_batched")
}

/// Real time, in which sleeps end on time. On a coarse timer a waiter hands its waits over, and so has
/// no sleeps to check.
#[derive(Default)]
struct Punctual(SystemClock);

impl Clock for Punctual {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        let end = self.now() + length;
        while self.now() < end && !canceller.is_some_and(Canceller::is_pending) {}
    }
}

struct Strict<C>(C);

impl<C: Clock> Clock for Strict<C> {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        assert_eq!(batched(), 0, "at a sleep");
        self.0.sleep(length, canceller);
    }

    fn spin(&mut self, _: Duration) {
        assert_eq!(batched(), 0, "at a spin");
    }
}

fn strict() -> Waiter {
    Waiter::builder().clock(Strict(Punctual::default())).build().unwrap()
}

#[test]
fn the_stand_in_holds_work_back_until_its_own_stream_is_queried() {
    on_the_stand_in(|| {
        let (device, other) = (Cuda::new(), Cuda::new());
        device.launch(Duration::ZERO);
        other.stream.synchronize().unwrap();
        assert_eq!((batched(), device.finished()), (1, 0));
        device.stream.record_event(None).unwrap().is_complete();
        assert_eq!((batched(), device.finished()), (0, 1));
    });
}

#[test]
fn a_wait_flushes_the_event_that_it_polls() {
    on_the_stand_in(|| {
        let device = Cuda::new();
        device.launch_held();
        device.wait_with(&mut strict(), WaitOptions::new().timeout(Duration::ZERO)).unwrap_err();
        assert_eq!(batched(), 0);
    });
}

#[test]
fn a_wait_flushes_its_timer_alarm_and_warm_up() {
    on_the_stand_in(|| {
        // In real time, it is up to the host whether a warm-up pays.
        let (device, script) = (Arc::new(Cuda::new()), Script::default());
        let builder = || Waiter::builder().clock(Strict(script.clone()));
        wait_cold(&device, &script, builder());
        assert_eq!(batched(), 0);
        assert!(standin_count(c"standin_memsets") > 0);

        // Long work of a new kind is left to an alarm.
        let mut waiter = builder().build().unwrap();
        let _never_blocks = waiter.canceller();
        launch(&device, &script, 50 * MS);
        device.wait(&mut waiter).unwrap();
        assert_eq!(batched(), 0);
        assert!(waiter.stats().total().blocked() > 0);
    });
}

#[test]
fn work_runs_once_a_pipeline_a_set_or_a_future_has_taken_it() {
    on_the_stand_in(|| {
        let device = Cuda::new();
        let event = device.stream.context().new_event(None).unwrap();
        // SAFETY: the event outlives everything that holds it.
        let raw = unsafe { RawHandle::event(event.cu_event().cast()) };
        let (mut set, mut waiter) = (Set::new(strict()), strict());
        let mut pipeline = Pipeline::new(strict(), [(); 2]).unwrap();
        let launch = || {
            assert_eq!(batched(), 0);
            device.launch(2 * MS);
            event.record(&device.stream).unwrap();
        };
        macro_rules! each_takes {
            ($($work:expr),*) => {$(
                launch();
                pipeline.next_slot().map(|slot| slot.launched($work)).unwrap().unwrap();
                assert_eq!(batched(), 0);
                pipeline.drain().unwrap();
                launch();
                set.insert($work, ());
                assert_eq!(batched(), 0);
                set.wait_any().unwrap().unwrap().result.unwrap();
                launch();
                let future = waiter.wait_async($work);
                assert_eq!(batched(), 0);
                block_on(future).unwrap();
            )*};
        }
        each_takes!(&device.stream, &event, raw);
        assert!(device.is_finished());
    });
}

#[test]
fn a_future_flushes_a_stream_that_it_records_no_event_on() {
    on_the_stand_in(|| {
        let legacy = Cuda::on(CudaContext::new(0).unwrap().default_stream());
        let blocking = result::stream::create(result::stream::StreamKind::Default).unwrap();
        let event = legacy.stream.context().new_event(None).unwrap();
        let mut waiter = strict();
        legacy.launch_held();
        // SAFETY: the stream is never destroyed, and the event and the context outlive the waiter.
        let future = unsafe {
            result::event::record(event.cu_event(), blocking).unwrap();
            waiter.wait_async(RawHandle::stream(blocking.cast()))
        };
        assert_eq!(batched(), 0);
        legacy.release();
        block_on(future).unwrap();
    });
}

#[test]
fn a_wait_behind_work_that_was_given_up_flushes_its_own() {
    on_the_stand_in(|| {
        let device = Cuda::on(CudaContext::new(0).unwrap().per_thread_stream());
        let mut waiter = strict();
        device.launch_held();
        drop(waiter.wait_async(&device.stream));
        device.launch(MS);
        device.wait_with(&mut waiter, WaitOptions::new().timeout(MS)).unwrap_err();
        assert_eq!(batched(), 0);
    });
}
