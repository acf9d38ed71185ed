//! Predicting from the size of the work.

use gpunap::WaitOptions;
use gpunap_bench::Strategy::{Gpunap, GpunapSet, GpunapUnsized, Oracle};
use gpunap_bench::{Plan, shapes};
use gpunap_sim::{Host, Sim};
use gpunap_trace::Workload;

use crate::{MS, US, bench, bench_with, mean_costs, train};

fn without_sizes(work: &Workload) -> Workload {
    work.clone().with_sizes(std::iter::repeat(None))
}

#[test]
fn sizes_that_tell_bring_the_cost_near_the_oracles() {
    for (index, shape) in shapes::following_size(1).iter().enumerate() {
        let work = |seed| shapes::following_size(seed).swap_remove(index);
        let soon = |plan: &mut Plan| plan.warm_up_waits = 50;
        let [oracle, own] = mean_costs(&Host::cloud(), work, [Oracle, Gpunap], soon);
        // Each lower step is a level, and so is polled on the way. And a size between two steps may be on either.
        let allowed = if shape.name() == "size-stepped" { 2.25 } else { 1.75 };
        assert!(own <= allowed * oracle, "{}: {own} against {oracle}", shape.name());
    }
}

#[test]
fn on_the_recorded_traces_sizes_save_a_third_of_the_cost_or_more() {
    for name in ["sort-lengths", "prefill-prompts"] {
        let path = format!("{}/../traces/sized/{name}.csv", env!("CARGO_MANIFEST_DIR"));
        let trace = Workload::read(path).unwrap();
        let [own, blind] = bench(&Host::cloud(), &trace, [Gpunap, GpunapUnsized]);
        assert!(own.cost_us < blind.cost_us / 1.5, "{own:?} {blind:?}");
    }
}

#[test]
fn sizes_that_mislead_cost_next_to_nothing() {
    let cycle = shapes::sized("cycle", 1, |wait, _, _| [300.0, 2000.0, 900.0][wait % 3]);
    for work in shapes::misleading_size(1).into_iter().chain([cycle]) {
        let [[own], [blind]] =
            [&work, &without_sizes(&work)].map(|it| bench(&Host::cloud(), it, [Gpunap]));
        assert!(own.cost_us <= 1.05 * blind.cost_us, "{own:?} {blind:?}");
    }
}

#[test]
fn the_unsized_strategy_replays_a_trace_as_if_it_had_no_sizes() {
    let work = shapes::sized("linear", 1, |_, size, _| size);
    let [blind] = bench(&Host::cloud(), &work, [GpunapUnsized]);
    let [plain] = bench(&Host::cloud(), &without_sizes(&work), [Gpunap]);
    assert_eq!(blind.cost_us, plain.cost_us);
}

#[test]
fn sets_and_pipelines_gain_from_sizes_too() {
    let work = shapes::sized("linear", 1, |_, size, _| size);
    for (strategy, depth) in [(GpunapSet, 1), (Gpunap, 2)] {
        let deep = |plan: &mut Plan| plan.depth = depth;
        let cost = |work| bench_with(&Host::cloud(), work, [strategy], deep)[0].cost_us;
        let (own, blind) = (cost(&work), cost(&without_sizes(&work)));
        assert!(own < 0.8 * blind, "{strategy}: {own} against {blind}");
    }
}

#[test]
fn a_key_that_is_no_longer_given_sizes_goes_on_learning() {
    let sim = Sim::new(1);
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    for size in (0..100).map(|step| 200 + step * 7919 % 1000) {
        stream.launch(size * US);
        waiter.wait_with(&stream, WaitOptions::new().work_size(size.into())).unwrap();
    }
    train(&mut waiter, &stream, 3 * MS, 200);
    let start = sim.now();
    train(&mut waiter, &stream, 3 * MS, 100);
    assert!(sim.now() - start < 100 * (3 * MS + 20 * US), "{:?}", sim.now() - start);
}

#[test]
fn a_size_that_lies_is_at_most_2_ms_late_on_a_run_time_that_was_shown_before() {
    let sim = Sim::new(1);
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    let mut late = |size: u32, run_time| {
        let launched = sim.now();
        stream.launch(run_time);
        waiter.wait_with(&stream, WaitOptions::new().work_size(size.into())).unwrap();
        sim.now() - launched - run_time
    };
    for short in [300, 4000, 11_000] {
        for size in (0..200).map(|step| 200 + step * 7919 % 20_000).chain([short]) {
            late(size, size * US);
        }
        assert!(late(20_000, short * US) < 2 * MS, "{short}");
    }
}
