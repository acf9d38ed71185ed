//! A program that was written against version 0.1.0, and uses each of its public items. It must never need a
//! change. What a later release adds goes into a test of its own.

use std::fmt::{Debug, Display};
use std::time::Duration;

use cudarc::driver::{CudaEvent, CudaStream};
use gpunap::{
    Assist, Builder, Canceller, Clock, Completion, Distribution, Error, Finished, Key, ManualClock,
    Mark, Pipeline, RawHandle, Set, Slot, Stats, Summary, SystemClock, WaitOptions, Waitable,
    Waiter, from_fn, probe_cuda, try_from_fn,
};
use gpunap_sim::{Event, Host, Sim, Stream};

const MS: Duration = Duration::from_millis(1);

struct OwnClock(ManualClock);

impl Clock for OwnClock {
    fn now(&self) -> Duration {
        self.0.now()
    }
    fn sleep(&mut self, length: Duration, _: Option<&Canceller>) {
        self.0.advance(length);
    }
    fn spin(&mut self, remaining: Duration) {
        self.0.spin(remaining);
    }
    fn end_wait(&mut self) {}
    fn cpu_time(&self) -> Option<Duration> {
        None
    }
    fn preemptions(&self) -> Option<u64> {
        None
    }
}

struct OwnWork(ManualClock);

impl Completion for OwnWork {
    fn poll(&mut self) -> Result<bool, Error> {
        Ok(self.0.now() >= 9 * MS)
    }
    fn key(&self) -> Key<'_> {
        "own".into()
    }
    fn submitted(&mut self) -> Option<Box<dyn Completion + Send>> {
        None
    }
    fn assist(&mut self) -> Option<&mut dyn Assist> {
        Some(self)
    }
}

impl Assist for OwnWork {
    fn warm_up(&mut self) {}
    fn start_timer(&mut self) -> bool {
        false
    }
    fn read_timer(&mut self) -> Option<Duration> {
        None
    }
    fn block(&mut self) -> Result<bool, Error> {
        Ok(false)
    }
}

#[test]
fn own_work_on_an_own_clock_with_every_setting_and_figure() -> Result<(), Error> {
    let clock = ManualClock::new();
    let builder: Builder = Waiter::builder().target_latency(MS).max_latency(5 * MS);
    let builder = builder.sleep_fraction(0.9).warm_up(false).clock(OwnClock(clock.clone()));
    let mut waiter = builder.build()?;
    let mark: Mark = waiter.mark();
    waiter.wait_with(OwnWork(clock.clone()), WaitOptions::new().launched(mark).timeout(99 * MS))?;
    waiter.wait_with(from_fn(|| true), WaitOptions::default().key(7))?;
    waiter.wait_with(from_fn(|| true), WaitOptions::new().key(&String::from("own")))?;

    let stats: Stats = waiter.stats();
    let own: &Summary = stats.key("own").unwrap();
    assert_eq!(
        (stats.total().waits(), own.waits(), own.already_done(), own.blocked()),
        (3, 2, 1, 0)
    );
    assert!(own.polls() > 2 && own.asleep() + own.spinning() >= 9 * MS);
    let (run_time, latency): (Distribution<'_>, Distribution<'_>) = (own.run_time(), own.latency());
    assert!(latency.mean() < run_time.quantile(1.0));
    let _: (bool, Option<bool>) = (own.is_estimate(), own.target_held());
    assert!(stats.keys().any(|(name, _): (&str, &Summary)| name == "own"));
    Ok(())
}

#[test]
fn errors_keep_their_kinds() {
    let sim = Sim::new(1);
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    stream.hang();
    stream.launch(MS);
    let timed_out = waiter.wait_with(&stream, WaitOptions::new().timeout(MS)).unwrap_err();
    assert!(
        matches!(timed_out, Error::TimedOut { timeout: MS, .. }) && timed_out.is_still_running()
    );
    let canceller: Canceller = waiter.canceller();
    sim.cancel_after(MS, canceller.clone());
    assert!(matches!(waiter.wait(&stream), Err(Error::Cancelled)) && !canceller.is_pending());
    stream.release();
    stream.launch_fault(MS);
    assert!(matches!(waiter.wait(&stream), Err(Error::Cuda { code: 700, .. })));
    let failing = try_from_fn(|| Err::<bool, _>(std::io::Error::other("no")));
    assert!(matches!(waiter.wait(failing), Err(Error::Poll(_))));
    let refused = Waiter::builder().sleep_fraction(2.0).build();
    assert!(matches!(refused, Err(Error::Setting { name: "sleep_fraction", .. })));
    let others =
        [Error::Capturing, Error::NoDevice, Error::NoDriver("".into()), Error::cuda(1, "x")];
    assert!(!others.iter().any(Error::is_still_running));
    assert!(Error::Timer(std::io::Error::other("no")).is_still_running());
    canceller.cancel();
}

#[tokio::test]
async fn pipelines_sets_and_futures() -> Result<(), Error> {
    let sim = Sim::with_host(Host::desktop().noisy(), 1);
    let stream: Stream = sim.stream();
    let mut pipeline = Pipeline::new(sim.waiter().build()?, [0, 0])?;
    pipeline.set_timeout(None);
    for step in 0..4 {
        let mut slot: Slot<'_, '_, i32> = pipeline.next_slot()?;
        assert_eq!(slot.has_result(), step >= 2);
        *slot = step;
        stream.launch(MS);
        if step < 2 { slot.launched(&stream)? } else { slot.launched_as(&stream, "late")? }
    }
    assert_eq!(pipeline.drain()?, Some(&mut 2));
    assert_eq!(pipeline.waiter().stats().total().waits(), 3);

    let mut set = Set::new(sim.waiter().build()?);
    set.set_timeout(Some(999 * MS));
    let event: Event = stream.record();
    set.insert(event, 'a');
    set.insert_as(&stream, 'b', "key");
    set.insert(from_fn(|| false), 'c');
    assert_eq!((set.give_up(|&owner| owner == 'c'), set.running().count()), (vec!['c'], 2));
    let Finished { owner, result, .. } = set.wait_any()?.unwrap();
    assert!(result.is_ok() && set.wait_all()?[0].owner != owner);
    let _: &Waiter = set.waiter();

    let mut waiter = Waiter::new();
    waiter.wait_async(from_fn(|| true)).await?;
    waiter.wait_async_with(from_fn(|| true), WaitOptions::new()).await
}

#[test]
fn the_simulator() -> Result<(), Error> {
    let sim = Sim::with_host(Host::cloud(), 1);
    sim.set_host(Host::coarse_timer(MS));
    let stream = sim.stream();
    for run_time in [MS, 2 * MS] {
        stream.launch(run_time);
        assert!(!stream.query()?);
        if run_time == MS { stream.synchronize()? } else { stream.block()? }
    }
    sim.work(MS);
    sim.sleep(MS);
    assert!(sim.clock().now() == sim.now() && sim.now() > sim.cpu_time() + 3 * MS);
    assert!(!Host::cloud().name().is_empty());
    Ok(())
}

/// What needs a driver to run, and what the types promise.
const _: fn(&CudaStream, std::sync::Arc<CudaStream>, CudaEvent) = |borrowed, shared, event| {
    fn waitable(_: impl Waitable + Send) {}
    fn sendable<T: Send + Debug>() {}
    fn shareable<T: Send + Sync + Clone + Debug>() {}
    fn copyable<T: Copy + Debug>() {}
    fn printable<T: Display>() {}
    fn error<T: std::error::Error + Send + Sync + 'static>() {}
    fn clock<T: Clock + Default + Debug>() {}

    waitable(borrowed);
    waitable(&shared);
    waitable(shared);
    waitable(&event);
    waitable(event);
    let _: [unsafe fn(*mut std::ffi::c_void) -> RawHandle; 2] =
        [RawHandle::stream, RawHandle::event];
    let _: fn() -> Result<(), Error> = probe_cuda;
    let _: fn() -> SystemClock = SystemClock::new;
    let _ = [
        sendable::<Waiter>,
        sendable::<Builder>,
        sendable::<Set<'_, u8>>,
        sendable::<Pipeline<'_, u8>>,
    ];
    let _ = [shareable::<Canceller>, shareable::<Stats>, shareable::<Summary>, shareable::<Sim>];
    let _ =
        [copyable::<Key<'_>>, copyable::<Mark>, copyable::<WaitOptions<'_>>, copyable::<RawHandle>];
    let _ = [printable::<Stats>, printable::<Key<'_>>, error::<Error>];
    let _ = [clock::<SystemClock>, clock::<ManualClock>];
};
