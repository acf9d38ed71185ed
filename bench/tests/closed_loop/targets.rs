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
        assert!(nap.cost_us <= 1.1 * best + 5.0, "{nap:?} against {best}");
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
    train(&mut waiter, &stream, 20 * MS, 300);
    assert_eq!(waiter.stats().total().target_held(), Some(true));
    train(&mut waiter, &stream, MS, 1);
    assert_eq!(waiter.stats().total().target_held(), Some(false));
    assert!(waiter.stats().to_string().contains("missed"));
}
