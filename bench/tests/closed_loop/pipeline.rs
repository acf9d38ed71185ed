//! Launches in flight.

use gpunap::Pipeline;
use gpunap_bench::Strategy::{Block, Gpunap, Spin, SpinDeep};

use super::*;

#[test]
fn at_depth_two_it_is_faster_than_spinning_for_much_less_cpu_than_blocking() {
    let kernels = [100, 300, 1_000, 3_000, 10_000].map(|length| steady(length * US, 500));
    for (index, work) in kernels.into_iter().chain(traces()).enumerate() {
        let [nap, spin, deep, block] =
            bench_with(&Host::cloud(), &work, [Gpunap, Spin, SpinDeep, Block], |plan| {
                plan.depth = 2
            });
        // Each time that a trace drops to a much shorter level, the device runs dry once.
        assert!(index >= 5 || nap.kernels_per_second > spin.kernels_per_second, "{nap:?}");
        assert!(nap.kernels_per_second > 0.99 * deep.kernels_per_second, "{nap:?}");
        assert!(nap.cpu_us < 0.7 * block.cpu_us, "{nap:?}");
    }
}

#[test]
fn it_keeps_the_device_busy_on_other_hosts_and_at_other_depths() {
    let hosts = [Host::cloud().noisy(), Host::desktop(), Host::coarse_timer(15_600 * US)];
    for (host, depth) in hosts.iter().zip([3, 16, 2]) {
        for work in [20, 300, 10_000].map(|length| steady(length * US, 2000)) {
            let [nap, spin] = bench_with(host, &work, [Gpunap, Spin], |plan| plan.depth = depth);
            assert!(nap.kernels_per_second > 0.995 * spin.kernels_per_second, "{depth} {nap:?}");
        }
    }
}

#[test]
fn when_the_kernel_becomes_shorter_the_device_runs_dry_about_once() {
    let sim = Sim::new(1);
    let stream = sim.stream();
    let mut pipeline = Pipeline::new(sim.waiter().build().unwrap(), [(); 2]).unwrap();
    for step in 0..400 {
        let slot = pipeline.next_slot().unwrap();
        stream.launch(if step < 200 { 10 * MS } else { MS });
        slot.launched(&stream).unwrap();
    }
    while pipeline.drain().unwrap().is_some() {}
    assert!(sim.now() < (2200 + 15) * MS, "{:?}", sim.now());
    let stats = pipeline.waiter().stats();
    assert!(stats.total().run_time().mean().abs_diff(5500 * US) < 100 * US, "{stats}");
    assert!(stats.total().latency().quantile(0.9) < 3 * US);
}

#[test]
fn a_launch_on_another_stream_is_no_reason_to_be_late() {
    let sim = Sim::new(1);
    let streams = [sim.stream(), sim.stream()];
    let mut pipeline = Pipeline::new(sim.waiter().build().unwrap(), &streams).unwrap();
    for _ in 0..2000 {
        let slot = pipeline.next_slot().unwrap();
        let stream = *slot;
        sim.work(200 * US);
        stream.launch(MS);
        slot.launched(stream).unwrap();
    }
    assert!(sim.now() < 1000 * 1225 * US, "{:?}", sim.now());
}

#[test]
fn a_depth_out_of_range_is_an_error_that_names_it() {
    for depth in [0, 257, 100_000] {
        let error = Pipeline::new(Waiter::new(), vec![(); depth]).unwrap_err();
        assert_eq!(error.to_string(), format!("depth is {depth}, but must be from 1 to 256"));
    }
    assert!(Pipeline::new(Waiter::new(), 0_u64..).is_err());
}
