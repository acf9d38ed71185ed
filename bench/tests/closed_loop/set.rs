//! Many streams on one thread.

use gpunap::{Error, ManualClock, Set, from_fn};
use gpunap_bench::Strategy::{Block, Gpunap, Spin};

use super::*;

/// Relaunches each stream as it finishes, until there have been so many completions.
fn keep_busy<'a>(
    set: &mut Set<'a, usize>,
    lanes: &'a [(Stream, Duration)],
    completions: usize,
) -> Vec<usize> {
    let mut counts = vec![0; lanes.len()];
    let launch = |set: &mut Set<'a, usize>, index: usize| {
        lanes[index].0.launch(lanes[index].1);
        set.insert(&lanes[index].0, index);
    };
    if set.running().next().is_none() {
        (0..lanes.len()).for_each(|index| launch(set, index));
    }
    for _ in 0..completions {
        let finished = set.wait_any().unwrap().unwrap();
        finished.result.unwrap();
        counts[finished.owner] += 1;
        launch(set, finished.owner);
    }
    counts
}

#[test]
fn sixteen_streams_run_at_the_rate_of_spinning_threads_for_less_cpu_than_blocking_ones() {
    let work = Workload::new("spread", (0..16).map(|stream| MS + stream * 600 * US));
    for host in [Host::cloud(), Host::cloud().noisy()] {
        let [nap, spin, block] = bench_with(&host, &work, [Gpunap, Spin, Block], |plan| {
            (plan.streams, plan.time_limit) = (16, Some(1000 * MS));
        });
        assert!(nap.kernels_per_second > 0.99 * spin.kernels_per_second, "{nap:?}");
        assert!(nap.cpu_us < block.cpu_us / 2.0, "{nap:?}");
    }
}

#[test]
fn the_polls_for_each_completion_do_not_grow_with_the_set() {
    let work = [10, 100, 1000].map(|size: u32| {
        let sim = Sim::new(1);
        let lane = |index| (sim.stream(), 100 * MS + 200 * MS * index / size);
        let lanes = Vec::from_iter((0..size).map(lane));
        let mut set = Set::new(sim.waiter().build().unwrap());
        let mut work_after = |completions: u32| {
            keep_busy(&mut set, &lanes, completions as usize);
            let stats = set.waiter().stats();
            assert_eq!(stats.keys().count(), size as usize);
            stats.total().polls()
        };
        let warm = work_after(30 * size);
        (work_after(5000) - warm) as f64 / 5000.0
    });
    assert!(work[1].max(work[2]) < 2.0 * work[0], "{work:?}");
}

#[test]
fn members_that_are_always_done_starve_neither_each_other_nor_a_slow_one() {
    let sim = Sim::new(1);
    let lane = |index| (sim.stream(), if index == 0 { 5 * MS } else { Duration::ZERO });
    let lanes = Vec::from_iter((0..20).map(lane));
    let counts = keep_busy(&mut Set::new(sim.waiter().build().unwrap()), &lanes, 20_000);
    assert!(counts[0] as f64 > 0.9 * micros(sim.now()) / 5e3, "{counts:?}");
    assert!(counts[1..].iter().all(|count| count.abs_diff(counts[1]) < 20), "{counts:?}");
}

#[test]
fn on_a_coarse_timer_a_long_member_does_not_sleep_through_a_short_ones_end() {
    for short in [100 * US, MS, 40 * MS] {
        let sim = Sim::with_host(Host::coarse_timer(15_600 * US), 1);
        let lanes = [(sim.stream(), short), (sim.stream(), 3_000_000 * MS)];
        let mut set = Set::new(sim.waiter().build().unwrap());
        keep_busy(&mut set, &lanes, 100);
        let start = sim.now();
        keep_busy(&mut set, &lanes, 2000);
        assert!((sim.now() - start) / 2000 < short + 60 * US, "{:?}", (sim.now() - start) / 2000);
    }
}

#[test]
fn work_that_ends_early_is_found_within_max_latency_or_by_a_timeouts_last_poll() {
    for (max_latency, timeout) in [(2 * MS, None), (100 * MS, Some(2 * MS))] {
        let sim = Sim::new(1);
        let lanes = [(sim.stream(), 50 * MS), (sim.stream(), 80 * MS)];
        let mut set = Set::new(sim.waiter().max_latency(max_latency).build().unwrap());
        keep_busy(&mut set, &lanes, 200);
        set.wait_all().unwrap();
        let start = sim.now();
        for (index, run_time) in [50 * MS, MS].into_iter().enumerate() {
            lanes[index].0.launch(run_time);
            set.insert(&lanes[index].0, index);
        }
        set.set_timeout(timeout);
        assert_eq!(set.wait_any().unwrap().unwrap().owner, 1);
        assert!(sim.now() - start < 3100 * US, "{:?}", sim.now() - start);
    }
}

#[test]
fn hung_members_are_not_spun_for_and_keep_a_timeout() {
    let clock = ManualClock::new();
    let mut set = Set::new(Waiter::builder().clock(clock.clone()).build().unwrap());
    (0..50).for_each(|owner| set.insert(from_fn(|| false), owner));
    set.set_timeout(Some(60_000 * MS));
    assert!(matches!(set.wait_any(), Err(Error::TimedOut { .. })));
    assert!((60_000 * MS..60_010 * MS).contains(&clock.now()));
    assert!(set.waiter().stats().total().spinning() < 100 * MS);
    assert_eq!(set.give_up(|&owner| owner >= 2), Vec::from_iter(2..50));
    set.insert(from_fn(|| true), 99);
    assert_eq!(set.wait_any().unwrap().unwrap().owner, 99);
    assert_eq!(set.give_up(|_| true), [0, 1]);
    assert!(set.wait_any().unwrap().is_none());
}
