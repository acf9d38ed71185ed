//! Waits for real CUDA work in virtual time, so that the waiter decides the same however loaded the machine is.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use gpunap::{Builder, Canceller, Clock, WaitOptions, Waiter, from_fn};
use gpunap_standin::{in_own_process, uses_real_gpu};

use crate::cuda::Cuda;
use crate::cuda_only::standin_count;
use crate::future::block_on;
use crate::{Backend, MS};

const US: Duration = Duration::from_micros(1);

type Action = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct State {
    now: Duration,
    /// The core is slow for a moment after a long sleep, which makes a warm-up pay.
    slow_readings: u8,
    action: Option<(Duration, Action)>,
}

#[derive(Clone, Default)]
pub struct Script(Arc<Mutex<State>>);

impl Script {
    fn after(&self, delay: Duration, action: impl FnOnce() + Send + 'static) {
        let mut state = self.0.lock().unwrap();
        state.action = Some((state.now + delay, Box::new(action)));
    }

    fn pass(&self, time: Duration) -> Duration {
        let mut state = self.0.lock().unwrap();
        state.now += time;
        let now = state.now;
        if let Some((_, act)) = state.action.take_if(|action| action.0 <= now) {
            act();
        }
        now
    }

    fn waiter(&self) -> Builder {
        Waiter::builder().clock(self.clone())
    }

    /// A waiter on this clock that has learned this run time under the key 1, from work that no driver knows of.
    fn trained(&self, builder: Builder, run_time: Duration) -> Waiter {
        let mut waiter = builder.build().unwrap();
        for _ in 0..100 {
            let end = self.pass(Duration::ZERO) + run_time;
            waiter.wait_with(from_fn(|| self.pass(Duration::ZERO) >= end), keyed()).unwrap();
        }
        waiter
    }
}

impl Clock for Script {
    fn now(&self) -> Duration {
        let slow = &mut self.0.lock().unwrap().slow_readings.checked_sub(1);
        self.0.lock().unwrap().slow_readings = slow.unwrap_or(0);
        self.pass(if slow.is_some() { 20 * US } else { US / 4 })
    }

    /// Only an alarm ends a sleep that is long enough to have one behind it.
    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        self.pass(length);
        self.0.lock().unwrap().slow_readings = if length > MS { 3 } else { 0 };
        while length > 90 * MS && canceller.is_some_and(|it| !it.is_pending()) {
            std::thread::yield_now();
        }
    }
}

fn keyed() -> WaitOptions<'static> {
    WaitOptions::new().key(1)
}

/// Launches work that ends after this much virtual time.
pub fn launch(device: &Arc<Cuda>, script: &Script, run_time: Duration) {
    device.launch_held();
    let device = device.clone();
    script.after(run_time, move || device.release());
}

/// One long wait, before whose end a warm-up pays.
pub fn wait_with_a_cold_core(device: &Arc<Cuda>, warm_up: bool) {
    let script = Script::default();
    wait_cold(device, &script, script.waiter().warm_up(warm_up));
}

/// The same, for a builder whose clock goes by the script.
pub fn wait_cold(device: &Arc<Cuda>, script: &Script, builder: Builder) {
    let mut waiter = script.trained(builder, 50 * MS);
    // Under a percentile, a waiter never blocks.
    waiter.set_target(Some(MS), Some(99.0)).unwrap();
    launch(device, script, 50 * MS);
    device.wait_with(&mut waiter, keyed()).unwrap();
    assert!(device.is_finished());
}

#[test]
fn the_warm_up_has_a_switch() {
    // Only the stand-in counts them.
    if uses_real_gpu() {
        return;
    }
    in_own_process(|| {
        let device = Arc::new(Cuda::new());
        for warm_up in [false, true] {
            wait_with_a_cold_core(&device, warm_up);
            assert_eq!(standin_count(c"standin_memsets") > 0, warm_up);
        }
    });
}

#[test]
fn a_long_first_wait_with_a_timeout_or_a_canceller_or_as_a_future_is_ended_by_an_alarm() {
    in_own_process(|| {
        for way in 0..3 {
            let (device, script) = (Arc::new(Cuda::new()), Script::default());
            let mut waiter = script.waiter().build().unwrap();
            let _canceller = (way == 1).then(|| waiter.canceller());
            launch(&device, &script, 50 * MS);
            match way {
                0 => device.wait_with(&mut waiter, keyed().timeout(60_000 * MS)),
                1 => device.wait(&mut waiter),
                _ => block_on(waiter.wait_async(device.stream())),
            }
            .unwrap();
            assert!(device.is_finished() && waiter.stats().total().blocked() == 1, "way {way}");
        }
    });
}

#[test]
fn a_late_hand_over_does_not_wait_for_work_that_was_added_during_the_wait() {
    in_own_process(|| {
        let (device, script) = (Cuda::new(), Script::default());
        let (added, mut waiter) =
            (Arc::new(Cuda::on(device.stream.clone())), script.trained(script.waiter(), MS / 5));
        let adding = added.clone();
        device.launch_held();
        script.after(MS / 10, move || adding.launch_held());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                match uses_real_gpu() {
                    true => std::thread::sleep(500 * MS),
                    false => while standin_count(c"standin_blocks") == 0 {},
                }
                device.release();
            });
            device.wait_with(&mut waiter, keyed()).unwrap();
        });
        assert!(device.is_finished() && (added.launched(), added.finished()) == (1, 0));
        assert_eq!(waiter.stats().total().blocked(), 1);
        added.release();
    });
}
