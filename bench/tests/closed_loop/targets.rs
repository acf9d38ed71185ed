//! The traces on the default host, and the feedback loop.

use gpunap_bench::Strategy::*;

use super::*;

#[test]
fn on_every_trace_it_beats_blocking_on_both_counts_and_the_best_peer_on_cost() {
    let mut ratios = 1.0;
    for trace in traces() {
        let strategies = [Gpunap, Block, Spin, Poll100, CudaMiner, John, Reactor, SilentArmy];
        let [nap, peers @ ..] = bench(&Host::cloud(), &trace, strategies);
        let share = if trace.name() == "sort-ragged" { 3.0 } else { 5.0 };
        assert!(nap.cpu_us < peers[0].cpu_us, "{nap:?}");
        assert!(nap.latency_us <= peers[0].latency_us / share, "{nap:?}");
        let best = peers.iter().map(|peer| peer.cost_us).fold(f64::INFINITY, f64::min);
        // Where a plain rule fits a short kernel, gpunap's own code is what it loses by.
        assert!(nap.cost_us <= 1.1 * best + 5.0 + 4.0 * SYNCHRONIZE, "{nap:?} against {best}");
        ratios *= nap.cost_us / best;
    }
    assert!(ratios.powf(0.1) <= 0.7);
}

#[test]
fn without_keys_it_still_beats_blocking_on_both_counts() {
    for trace in traces().iter().filter(|trace| trace.kernels().any(|(key, _)| key > 0)) {
        let unkeyed = Workload::new(trace.name(), trace.kernels().map(|(_, time)| time));
        let [nap, block] = bench(&Host::cloud(), &unkeyed, [Gpunap, Block]);
        assert!(nap.cpu_us < block.cpu_us && nap.latency_us < block.latency_us / 5.0, "{nap:?}");
    }
}

#[test]
fn a_target_is_held_and_a_looser_one_takes_no_more_cpu() {
    let targets = [20, 50, 200];
    for trace in traces() {
        let rows = bench(&Host::cloud(), &trace, targets.map(|target| GpunapAt(target * US)));
        for (row, target) in rows.iter().zip(targets) {
            assert!(row.latency_us <= 1.25 * f64::from(target) + 5.0, "{row:?}");
        }
        for pair in rows.windows(2) {
            // Waking late drains the account, which can then call for one more nap.
            let spread = pair[0].cpu_spread_us.max(pair[1].cpu_spread_us).max(7.0);
            assert!(pair[1].cpu_us <= pair[0].cpu_us + spread, "{pair:#?}");
        }
    }
}

#[test]
fn on_unpredictable_work_the_target_trades_latency_for_cpu() {
    let trace = traces().into_iter().find(|trace| trace.name() == "sort-ragged").unwrap();
    let [tight, loose] = bench(&Host::cloud(), &trace, [GpunapAt(10 * US), GpunapAt(100 * US)]);
    assert!(tight.latency_us <= 12.5 && loose.latency_us <= 125.0, "{tight:?} {loose:?}");
    assert!(tight.cpu_us > 3.0 * loose.cpu_us);
}

#[test]
fn the_statistics_say_whether_the_target_is_held() {
    let sim = Sim::new(1);
    let stream = sim.stream();
    let mut waiter = sim.waiter().target_latency(20 * US).build().unwrap();
    train(&mut waiter, &stream, 50 * MS, 300);
    assert_eq!(waiter.stats().total().target_held(), Some(true));
    train(&mut waiter, &stream, MS, 1);
    assert_eq!(waiter.stats().total().target_held(), Some(false));
    assert!(waiter.stats().to_string().contains("missed"));
}

#[test]
fn a_percentile_is_held_on_all_work_and_mostly_on_far_less_cpu_than_polling() {
    let mut ratios = Vec::new();
    for work in traces().into_iter().chain(gpunap_bench::shapes::all(1)) {
        let strategies = [Poll100, GpunapAt(100 * US), GpunapAt(300 * US)];
        let [peer, rows @ ..] = bench_with(&Host::cloud(), &work, strategies, |plan| {
            plan.target_percentile = Some(99.0)
        });
        for (row, limit) in rows.iter().zip([100.0, 300.0].map(|target| 1.25 * target + 10.0)) {
            assert!(row.latency_p99_us <= limit, "{row:?}");
            ratios.extend((peer.latency_p99_us <= limit).then_some(row.cpu_us / peer.cpu_us));
        }
    }
    assert!(ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64) < 0.7, "{ratios:?}");
}

/// A kernel of 2 ms that one time in ten stops early.
fn mine(waiter: &mut Waiter, stream: &Stream, waits: u32) {
    for wait in 0..waits {
        train(waiter, stream, if wait % 10 == 0 { wait * 7919 % 2000 * US } else { 2 * MS }, 1);
    }
}

#[test]
fn the_statistics_say_whether_a_percentile_is_held() {
    for (host, is_held) in [(Host::cloud(), true), (Host::crowded(), false)] {
        let sim = Sim::with_host(host, 1);
        let mut waiter =
            sim.waiter().target_latency(10 * US).target_percentile(99.0).build().unwrap();
        mine(&mut waiter, &sim.stream(), 4000);
        assert_eq!(waiter.stats().total().target_held(), Some(is_held), "{}", waiter.stats());
    }
}

#[test]
fn a_running_waiter_takes_a_new_target_and_keeps_what_it_has_learned() {
    let sim = Sim::new(1);
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    let cpu_of = |waiter: &mut Waiter| {
        let before = sim.cpu_time();
        mine(waiter, &stream, 1000);
        sim.cpu_time() - before
    };
    let untargeted = cpu_of(&mut waiter);
    waiter.set_target(Some(20 * US), Some(99.0)).unwrap();
    assert!(waiter.set_target(None, Some(99.0)).is_err());
    assert!(cpu_of(&mut waiter) > 2 * untargeted && waiter.stats().total().target_held().is_some());
    waiter.set_target(None, None).unwrap();
    assert!(cpu_of(&mut waiter) < untargeted.mul_f64(1.2));
    assert_eq!(
        (waiter.stats().total().waits(), waiter.stats().total().target_held()),
        (3000, None)
    );

    train(&mut waiter, &stream, 3 * MS, 100);
    waiter.set_target(Some(20 * US), None).unwrap();
    // A waiter that knew nothing would block, or poll dozens of times.
    let before = waiter.stats();
    train(&mut waiter, &stream, 3 * MS, 1);
    let (before, after) = (before.total(), waiter.stats());
    assert!(
        after.total().blocked() == before.blocked() && after.total().polls() < before.polls() + 20
    );
}

#[test]
fn a_percentile_out_of_range_or_without_a_target_is_an_error_that_names_the_range() {
    let targeted = || Waiter::builder().target_latency(MS);
    for (builder, percentile) in
        [(targeted(), 49.9), (targeted(), 100.0), (targeted(), f64::NAN), (Waiter::builder(), 99.0)]
    {
        let error = builder.target_percentile(percentile).build().unwrap_err();
        assert!(error.to_string().contains("from 50 to 99.9"), "{error}");
    }
    assert!([50.0, 99.9].iter().all(|&it| targeted().target_percentile(it).build().is_ok()));
}
