//! Hosts other than the default. All are assumed, not measured.

use gpunap::from_fn;
use gpunap_bench::Strategy::{Block, Gpunap, Poll100, Spin};
use gpunap_bench::calibrate;

use super::*;

#[test]
fn where_blocking_is_cheap_it_costs_at_most_a_tenth_more() {
    for trace in traces() {
        let [nap, block] = mean_costs(&Host::desktop(), |_| trace.clone(), [Gpunap, Block], |_| {});
        assert!(nap <= 1.1 * block, "{}: {nap} against {block}", trace.name());
    }
}

#[test]
fn on_a_coarse_timer_it_is_as_good_as_the_better_of_spinning_and_blocking() {
    for tick in [MS, 15_600 * US] {
        let lengths = [20, 100, 300, 1_000, 3_000, 10_000, 50_000];
        for work in lengths.map(|length| steady(length * US, 1000)).into_iter().chain(traces()) {
            let [nap, spin, block] = bench(&Host::coarse_timer(tick), &work, [Gpunap, Spin, Block]);
            assert!(
                nap.cost_us <= 1.1 * (spin.cost_us + 4.0 * SYNCHRONIZE).min(block.cost_us),
                "{tick:?} {nap:?}"
            );
            if work.kernels().all(|(_, run_time)| run_time >= 3 * MS) {
                assert!(nap.cpu_us <= 1.5 * block.cpu_us, "{tick:?} {nap:?}");
            }
        }
    }
}

#[test]
fn retesting_a_coarse_timer_does_not_set_off_a_run_of_spinning() {
    let trace = traces().into_iter().find(|trace| trace.name() == "sort-ragged").unwrap();
    for seed in 0..8 {
        let sim = Sim::with_host(Host::coarse_timer(MS), seed);
        let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
        for (_, run_time) in trace.kernels() {
            train(&mut waiter, &stream, run_time, 1);
        }
        let spinning = waiter.stats().total().spinning();
        assert!(spinning < sim.now() / 100, "{seed}: {spinning:?} of {:?}", sim.now());
    }
}

/// A clock that does not know its timer's tick.
struct Unaware<C>(C);

impl<C: Clock> Clock for Unaware<C> {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        self.0.sleep(length, canceller);
    }

    fn spin(&mut self, remaining: Duration) {
        self.0.spin(remaining);
    }
}

#[test]
fn a_tick_is_found_out_and_work_that_cannot_block_is_not_overslept() {
    for (tick, run_time, most_cpu) in [(15_600 * US, 2 * MS, 1.0), (MS, 50 * MS, 0.05)] {
        let sim = Sim::with_host(Host::coarse_timer(tick), 1);
        let (stream, mut waiter) =
            (sim.stream(), Waiter::builder().clock(Unaware(sim.clock())).build().unwrap());
        for _ in 0..2000 {
            stream.launch(run_time);
            waiter.wait(from_fn(|| stream.query().unwrap())).unwrap();
        }
        assert!(micros(sim.now()) < 1.02 * micros(2000 * run_time), "{tick:?}: {:?}", sim.now());
        assert!(micros(sim.cpu_time()) <= most_cpu * micros(sim.now()), "{:?}", sim.cpu_time());
    }
}

#[test]
fn a_loop_of_timeouts_stops_spinning_once_the_timer_is_fine_again() {
    let sim = Sim::with_host(Host::coarse_timer(15_600 * US), 1);
    let mut waiter = Waiter::builder().clock(Unaware(sim.clock())).build().unwrap();
    for wait in 0..20_000 {
        if wait == 50 {
            sim.set_host(Host::desktop());
        }
        waiter
            .wait_with(from_fn(|| false), gpunap::WaitOptions::new().timeout(5 * MS))
            .unwrap_err();
    }
    assert!(sim.cpu_time() < sim.now() / 10, "{:?} of {:?}", sim.cpu_time(), sim.now());
}

/// A guest on a busy host, where every so often three sleeps in a row wake most of a millisecond late.
struct Held<C>(C, u32);

impl<C: Clock> Clock for Held<C> {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        self.1 += 1;
        self.0.sleep(length + u32::from(self.1 % 50 > 46) * 800 * US, canceller);
    }

    fn spin(&mut self, remaining: Duration) {
        self.0.spin(remaining);
    }
}

#[test]
fn runs_of_late_wake_ups_do_not_pass_for_a_tick_and_set_off_spinning() {
    let sim = Sim::new(1);
    let (stream, mut waiter) =
        (sim.stream(), Waiter::builder().clock(Held(sim.clock(), 0)).build().unwrap());
    for _ in 0..1000 {
        stream.launch(5 * MS);
        waiter.wait(from_fn(|| stream.query().unwrap())).unwrap();
    }
    assert!(sim.cpu_time() < sim.now() / 8, "{:?} of {:?}", sim.cpu_time(), sim.now());
}

#[test]
fn when_the_host_changes_halfway_it_comes_to_do_about_as_well_as_if_it_had_begun_there() {
    let hosts = [Host::cloud(), Host::cloud().noisy()];
    for run_time in [300 * US, 3 * MS, 10 * MS] {
        for second in &hosts {
            let costs = hosts.each_ref().map(|first| {
                let sim = Sim::with_host(first.clone(), 1);
                let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
                train(&mut waiter, &stream, run_time, 1000);
                sim.set_host(second.clone());
                // What was found of a noisy host's long sleeps takes this long to lapse.
                train(&mut waiter, &stream, run_time, 3000);
                let (start, cpu) = (sim.now(), sim.cpu_time());
                train(&mut waiter, &stream, run_time, 1000);
                let late = sim.now() - start - 1000 * (run_time + 10 * US);
                micros(sim.cpu_time() - cpu + 3 * late) / 1000.0
            });
            let [block] = bench(second, &steady(run_time, 200), [Block]);
            let (least, most) = (costs[0].min(costs[1]), costs[0].max(costs[1]));
            assert!(most < 1.6 * least && most < block.cost_us / 2.0, "{run_time:?}: {costs:?}");
        }
    }
}

/// A host with no busy state, on which a launch after 2 ms takes this many microseconds more.
fn stale_host(extra: f64) -> Host {
    let mut host = serde_json::to_value(Host::cloud()).unwrap();
    host["busy"].take();
    host["stale"] = serde_json::json!([[200, 0], [2000, extra]]);
    serde_json::from_value(host).unwrap()
}

#[test]
fn time_alone_slows_a_launch_under_every_strategy() {
    let (work, strategies) = (steady(2500 * US, 4000), [Spin, Block, Poll100]);
    let [fresh, stale] = [0.0, 6.0].map(|extra| bench(&stale_host(extra), &work, strategies));
    for (fresh, stale) in fresh.iter().zip(stale) {
        let found = stale.overhead_us - fresh.overhead_us;
        assert!((found - 6.0).abs() < 0.5, "{}: {found}", stale.strategy);
    }
}

#[test]
fn calibrating_finds_what_time_adds_to_a_launch() {
    let copy = calibrate(&mut SimRig::new(stale_host(6.0), 1), "copy".into()).unwrap();
    let table = serde_json::to_value(copy).unwrap()["stale"].take();
    let rows: Vec<(f64, f64)> = serde_json::from_value(table).unwrap();
    let at = |length| rows.iter().find(|row| row.0 == length).unwrap().1;
    assert!(at(100.0) == 0.0 && (at(10e3) - 6.0).abs() < 0.5, "{rows:?}");
}

#[test]
fn calibrating_a_simulated_host_gives_one_that_behaves_like_it() {
    for original in [Host::cloud(), Host::cloud().noisy(), stale_host(6.0)] {
        let copy = calibrate(&mut SimRig::new(original.clone(), 1), "copy".into()).unwrap();
        for run_time in [100 * US, MS, 10 * MS] {
            let [real, copied] = [&original, &copy].map(|host| {
                mean_costs(host, |_| steady(run_time, 1000), [Block, Poll100, Gpunap], |_| {})
            });
            let is_close = |n: usize| (copied[n] / real[n] - 1.0).abs() < 0.15;
            assert!((0..3).all(is_close), "{run_time:?}: {real:?} {copied:?}");
        }
    }
}

/// A clock whose sleeps last until the next tick of 4 ms, once it is told so.
struct Coarsening<C>(C, Arc<Mutex<bool>>);

impl<C: Clock> Clock for Coarsening<C> {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        let ticks = length.as_micros() as u32 / 4000 + 1;
        self.0.sleep(if *self.1.lock().unwrap() { ticks * 4 * MS } else { length }, canceller);
    }

    fn spin(&mut self, remaining: Duration) {
        self.0.spin(remaining);
    }

    fn cpu_time(&self) -> Option<Duration> {
        self.0.cpu_time()
    }
}

#[test]
fn a_timer_that_turns_coarse_during_an_overrun_does_not_make_it_a_spin() {
    let (sim, is_coarse) = (Sim::new(1), Arc::new(Mutex::new(false)));
    let clock = Coarsening(sim.clock(), is_coarse.clone());
    let (stream, mut waiter) = (sim.stream(), Waiter::builder().clock(clock).build().unwrap());
    let mut cpu_of = |run_time| {
        let cpu = sim.cpu_time();
        stream.launch(run_time);
        waiter.wait(from_fn(|| stream.query().unwrap())).unwrap();
        sim.cpu_time() - cpu
    };
    (0..300).for_each(|_| _ = cpu_of(10 * MS));
    *is_coarse.lock().unwrap() = true;
    let cpu = cpu_of(2000 * MS);
    assert!(cpu < 400 * MS, "{cpu:?}");
}
