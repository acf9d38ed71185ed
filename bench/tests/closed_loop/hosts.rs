//! Hosts other than the default. All are assumed, not measured.

use gpunap::Builder;
use gpunap_bench::Strategy::{Block, Gpunap, Spin};
use gpunap_bench::calibrate;

use super::*;

#[test]
fn where_blocking_is_cheap_it_costs_at_most_a_tenth_more() {
    for trace in traces() {
        let [nap, block] = bench(&Host::desktop(), &trace, [Gpunap, Block]);
        assert!(nap.cost_us <= 1.1 * block.cost_us, "{nap:?}");
    }
}

#[test]
fn on_a_coarse_timer_it_is_as_good_as_the_better_of_spinning_and_blocking() {
    for tick in [MS, 15_600 * US] {
        let lengths = [20, 100, 300, 1_000, 3_000, 10_000, 50_000];
        for work in lengths.map(|length| steady(length * US, 1000)).into_iter().chain(traces()) {
            let [nap, spin, block] = bench(&Host::coarse_timer(tick), &work, [Gpunap, Spin, Block]);
            assert!(nap.cost_us <= 1.1 * spin.cost_us.min(block.cost_us), "{tick:?} {nap:?}");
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

#[test]
fn on_a_coarse_timer_work_that_cannot_block_is_not_overslept() {
    for (tick, run_time, most_cpu) in [(15_600 * US, 2 * MS, 1.0), (MS, 50 * MS, 0.05)] {
        let sim = Sim::with_host(Host::coarse_timer(tick), 1);
        let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
        let _never_blocks = waiter.canceller();
        train(&mut waiter, &stream, run_time, 2000);
        assert!(micros(sim.now()) < 1.02 * micros(2000 * run_time), "{tick:?}: {:?}", sim.now());
        assert!(micros(sim.cpu_time()) <= most_cpu * micros(sim.now()), "{:?}", sim.cpu_time());
    }
}

#[test]
fn a_loop_of_timeouts_stops_spinning_once_the_timer_is_fine_again() {
    let sim = Sim::with_host(Host::coarse_timer(15_600 * US), 1);
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    let _never_blocks = waiter.canceller();
    train(&mut waiter, &stream, 2 * MS, 50);
    sim.set_host(Host::desktop());
    stream.hang();
    for _ in 0..20_000 {
        waiter.wait_with(&stream, gpunap::WaitOptions::new().timeout(5 * MS)).unwrap_err();
    }
    assert!(sim.cpu_time() < sim.now() / 10, "{:?} of {:?}", sim.cpu_time(), sim.now());
}

#[test]
fn on_a_crowded_core_it_gives_up_a_little_latency_for_cpu_unless_it_has_a_target() {
    /// A thread that is preempted once in so much of its CPU time.
    struct Preempted<C>(C, Duration);

    impl<C: Clock> Clock for Preempted<C> {
        fn now(&self) -> Duration {
            self.0.now()
        }

        fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
            self.0.sleep(length, canceller);
        }

        fn spin(&mut self, remaining: Duration) {
            self.0.spin(remaining);
        }

        fn cpu_time(&self) -> Option<Duration> {
            self.0.cpu_time()
        }

        fn preemptions(&self) -> Option<u64> {
            Some(self.cpu_time()?.div_duration_f64(self.1) as u64)
        }
    }

    let run = |period: Duration, target: Option<Duration>| {
        let sim = Sim::new(1);
        let builder = Waiter::builder().clock(Preempted(sim.clock(), period));
        let mut waiter = target.into_iter().fold(builder, Builder::target_latency).build().unwrap();
        train(&mut waiter, &sim.stream(), MS, 1000);
        (sim.now(), sim.cpu_time())
    };
    let (alone, crowded) = (run(1000 * MS, None), run(200 * US, None));
    assert!(
        crowded.1 < alone.1.mul_f64(0.85) && crowded.0 < alone.0.mul_f64(1.1),
        "{crowded:?} {alone:?}"
    );
    assert_eq!(run(4 * MS, None), alone);
    assert!(run(200 * US, Some(5 * US)).0 < alone.0.mul_f64(1.005));
}

#[test]
fn when_the_host_changes_halfway_it_does_about_as_well_as_if_it_had_begun_there() {
    let hosts = [Host::cloud(), Host::cloud().noisy()];
    for run_time in [300 * US, 3 * MS, 10 * MS] {
        for second in &hosts {
            let costs = hosts.each_ref().map(|first| {
                let sim = Sim::with_host(first.clone(), 1);
                let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
                train(&mut waiter, &stream, run_time, 1000);
                sim.set_host(second.clone());
                let (start, cpu) = (sim.now(), sim.cpu_time());
                train(&mut waiter, &stream, run_time, 1000);
                let late = sim.now() - start - 1000 * (run_time + 10 * US);
                micros(sim.cpu_time() - cpu + 3 * late) / 1000.0
            });
            let [block] = bench(second, &steady(run_time, 200), [Block]);
            let (least, most) = (costs[0].min(costs[1]), costs[0].max(costs[1]));
            assert!(most < 1.35 * least && most < block.cost_us / 2.0, "{run_time:?}: {costs:?}");
        }
    }
}

#[test]
fn calibrating_a_simulated_host_gives_one_that_behaves_like_it() {
    let original = Host::cloud().noisy();
    let copy = calibrate(&mut SimRig::new(original.clone(), 1), "copy".into()).unwrap();
    for run_time in [100 * US, 10 * MS] {
        let [on_original, on_copy] =
            [&original, &copy].map(|host| bench(host, &steady(run_time, 1000), [Block, Gpunap]));
        for (real, copied) in on_original.iter().zip(on_copy) {
            assert!((copied.cost_us / real.cost_us - 1.0).abs() < 0.15, "{real:?} {copied:?}");
        }
    }
}
