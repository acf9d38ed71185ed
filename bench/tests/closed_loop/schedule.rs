//! What the waiter does on plain workloads, and what it says of itself.

use gpunap::{Builder, WaitOptions, from_fn};
use gpunap_bench::Strategy::{Block, Gpunap, Oracle};

use super::*;

/// The median share of a steady 10 ms kernel at which the first sleep ends.
fn first_wake(host: Host, settings: impl Fn(Builder) -> Builder) -> f64 {
    let sim = Sim::with_host(host, 1);
    let (stream, (clock, sleeps)) = (sim.stream(), recorder(&sim));
    let mut waiter = settings(Waiter::builder().clock(clock)).build().unwrap();
    train(&mut waiter, &stream, 10 * MS, 100);
    let share = |_| {
        sleeps.lock().unwrap().clear();
        stream.launch(10 * MS);
        let start = sim.now();
        waiter.wait(&stream).unwrap();
        micros(sleeps.lock().unwrap()[0].1 - start) / 10e3
    };
    let mut shares: Vec<f64> = (0..51).map(share).collect();
    shares.sort_by(f64::total_cmp);
    assert!(shares[45] - shares[5] < 0.01, "{shares:?}");
    shares[25]
}

/// The cloud host, if a busy core woke no better than an idle one.
fn always_idle() -> Host {
    let mut host = serde_json::to_value(Host::cloud()).unwrap();
    host["busy"].take();
    serde_json::from_value(host).unwrap()
}

#[test]
fn the_first_sleep_ends_at_about_95_percent_of_a_steady_kernel() {
    assert!((0.945..0.97).contains(&first_wake(always_idle(), |builder| builder)));
}

#[test]
fn the_first_sleep_follows_sleep_fraction() {
    for fraction in [0.5, 0.8, 0.97] {
        let share = first_wake(always_idle(), |builder| builder.sleep_fraction(fraction));
        assert!((share - fraction).abs() < 0.005, "{share} for {fraction}");
    }
}

#[test]
fn where_a_loaded_thread_wakes_better_it_naps_enough_to_stay_so() {
    let work = steady(10 * MS, 600);
    let [[nap, block], [idle, _]] =
        [Host::cloud(), always_idle()].map(|host| bench(&host, &work, [Gpunap, Block]));
    assert!(nap.latency_us < 8.0 + SYNCHRONIZE && nap.cpu_us < block.cpu_us / 2.0, "{nap:?}");
    assert!(nap.cost_us < 0.7 * idle.cost_us, "{nap:?} {idle:?}");
}

#[test]
fn a_caller_that_is_away_between_its_mark_and_its_wait_leaves_the_core_idle() {
    let sim = Sim::new(1);
    let (stream, (clock, sleeps)) = (sim.stream(), recorder(&sim));
    let mut waiter = Waiter::builder().clock(clock).build().unwrap();
    for _ in 0..200 {
        sleeps.lock().unwrap().clear();
        stream.launch(210 * MS);
        let marked = WaitOptions::new().launched(waiter.mark());
        sim.clock().sleep(200 * MS, None);
        waiter.wait_with(&stream, marked).unwrap();
    }
    let first = sleeps.lock().unwrap()[0].0;
    assert!(first > 9 * MS, "{first:?}");
}

#[test]
fn steady_kernels_have_the_latency_of_spinning_for_less_cpu_than_blocking() {
    for length in [20, 100, 300, 1_000, 3_000, 10_000, 50_000] {
        let work = steady(length * US, 600);
        let [nap, oracle, block] = bench(&Host::cloud(), &work, [Gpunap, Oracle, Block]);
        let allowed =
            if length == 20 { 3.0 + SYNCHRONIZE } else { (f64::from(length) / 1e3).max(15.0) };
        assert!(nap.latency_us <= allowed && nap.cpu_us < block.cpu_us, "{nap:?}");
        // The oracle has to learn too, and its marked waits pay for being timed on the device.
        assert!(oracle.cost_us < 1.25 * nap.cost_us + 8.0, "{oracle:?} {nap:?}");
    }
}

#[test]
fn the_warm_up_is_what_keeps_a_long_wait_on_time() {
    let overhead = |warm_up| {
        let sim = Sim::with_host(always_idle(), 1);
        let mut waiter = sim.waiter().warm_up(warm_up).build().unwrap();
        train(&mut waiter, &sim.stream(), 50 * MS, 300);
        micros(sim.now()) / 300.0 - 50e3
    };
    // It cures four fifths of a cold launch of 47 µs.
    assert!(overhead(true) + 30.0 < overhead(false));
}

#[test]
fn where_no_warm_up_is_possible_it_stays_warm_or_owns_up_to_the_cold() {
    for (run_time, most_latency) in [(3 * MS, 10.0), (10 * MS, 10.0), (100 * MS, 150.0)] {
        let sim = Sim::new(1);
        let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
        for _ in 0..300 {
            stream.launch(run_time);
            waiter.wait(from_fn(|| stream.query().unwrap())).unwrap();
        }
        // Spinning adds 10 µs to a kernel.
        let (latency, stats) =
            (micros(sim.now()) / 300.0 - micros(run_time) - 10.0, waiter.stats());
        let error = (micros(stats.total().latency().mean()) - latency).abs();
        assert!(latency < most_latency && error < (latency / 4.0).max(5.0), "{latency}\n{stats}");
        assert!(latency < micros(stats.total().latency_bound()), "{latency}\n{stats}");
    }
}

#[test]
fn work_that_can_only_be_polled_is_slept_through_as_well() {
    let sim = Sim::new(1);
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    for _ in 0..300 {
        stream.launch(2 * MS);
        waiter.wait(from_fn(|| stream.query().unwrap())).unwrap();
    }
    assert!(sim.now() < 300 * (2 * MS + 40 * US) && sim.cpu_time() < sim.now() / 15);
}

/// The mean time of a closure's last 200 waits less the kernel's, and their CPU.
fn polled(run_times: impl Iterator<Item = Duration>) -> (f64, f64) {
    let sim = Sim::new(1);
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    let wait = |run_time| {
        let (start, cpu) = (sim.now(), sim.cpu_time());
        stream.launch(run_time);
        waiter.wait(from_fn(|| stream.query().unwrap())).unwrap();
        (micros(sim.now() - start - run_time), micros(sim.cpu_time() - cpu))
    };
    let waits = Vec::from_iter(run_times.map(wait));
    waits
        .iter()
        .rev()
        .take(200)
        .fold((0.0, 0.0), |sum, wait| (sum.0 + wait.0 / 200.0, sum.1 + wait.1 / 200.0))
}

#[test]
fn a_drop_that_hides_within_one_nap_is_soon_noticed() {
    let (overhead, _) = polled([150 * US; 300].into_iter().chain([30 * US; 220]));
    assert!(overhead < 15.0, "{overhead}");
}

#[test]
fn waits_that_pay_little_into_the_account_do_not_end_up_spinning() {
    let (_, cpu) = polled((0..20_000).map(|wait| 170 * US + wait % 7 * US));
    assert!(cpu < 25.0, "{cpu}");
}

#[test]
fn streams_are_learned_apart_without_keys() {
    let sim = Sim::new(1);
    let (streams, mut waiter) = ([sim.stream(), sim.stream()], sim.waiter().build().unwrap());
    for _ in 0..50 {
        train(&mut waiter, &streams[0], MS, 1);
        train(&mut waiter, &streams[1], 7 * MS, 1);
    }
    let stats = waiter.stats();
    let millis = stats.keys().map(|(_, key)| key.run_time().mean().as_millis());
    assert_eq!(millis.collect::<Vec<_>>(), [1, 7]);
}

#[test]
fn the_first_wait_on_a_14_s_kernel_takes_under_1_percent_cpu_and_is_under_a_thousandth_late() {
    for options in [WaitOptions::new(), WaitOptions::new().timeout(60_000 * MS)] {
        for seed in 0..20 {
            let (sim, run_time) = (Sim::new(seed), 14_000 * MS + seed as u32 * MS);
            let stream = sim.stream();
            stream.launch(run_time);
            sim.waiter().build().unwrap().wait_with(&stream, options).unwrap();
            assert!(sim.cpu_time() < run_time / 100, "{:?}", sim.cpu_time());
            assert!(sim.now() - run_time < run_time / 1000, "{:?}", sim.now());
        }
    }
}

#[test]
fn the_statistics_agree_with_what_happened() {
    let sim = Sim::with_host(Host::desktop(), 1);
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    let mut inside = Duration::ZERO;
    for _ in 0..500 {
        stream.launch(2 * MS);
        let start = sim.now();
        waiter.wait(&stream).unwrap();
        inside += sim.now() - start;
    }
    let stats = waiter.stats();
    let total = stats.total();
    assert_eq!((total.waits(), total.target_held()), (500, None));
    assert!((micros(total.run_time().mean()) - 2004.0).abs() < 2.0);
    assert!((micros(total.run_time().quantile(0.5)) / 2004.0 - 1.0).abs() < 0.01);
    assert!(total.latency().mean() < 5 * US && total.is_estimate());
    // Noting a miss lies between two readings of the clock, and is not counted.
    assert!((total.asleep() + total.spinning()).abs_diff(inside) < inside / 1000);
    assert!(total.spinning() < inside / 100 && total.polls() > 1000);
}

#[test]
fn a_long_sleep_is_timed_exactly_even_when_it_oversleeps() {
    let sim = Sim::with_host(always_idle(), 1);
    let (stream, mut waiter) = (sim.stream(), sim.waiter().build().unwrap());
    train(&mut waiter, &stream, 20 * MS, 100);
    let start = sim.now();
    train(&mut waiter, &stream, MS, 1);
    let (late, stats) = (micros(sim.now() - start - MS), waiter.stats());
    assert!(stats.total().run_time().quantile(0.0).abs_diff(MS) < 20 * US);
    assert!(
        late > 10e3 && (micros(stats.total().latency().quantile(1.0)) / late - 1.0).abs() < 0.02
    );
}

#[test]
fn a_seed_gives_the_same_run_and_another_seed_does_not() {
    let run = |seed| {
        let sim = Sim::new(seed);
        train(&mut sim.waiter().build().unwrap(), &sim.stream(), 5 * MS, 100);
        (sim.now(), sim.cpu_time())
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}
