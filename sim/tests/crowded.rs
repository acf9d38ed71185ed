//! The host whose core is shared with other threads.

use std::time::Duration;

use gpunap::Clock;
use gpunap_sim::{Host, Sim, Stream};

const MS: Duration = Duration::from_millis(1);

#[test]
fn neighbours_take_wall_time_from_work_and_are_counted() {
    for pieces in [1, 10_000] {
        let sim = Sim::with_host(Host::crowded(), 1);
        (0..pieces).for_each(|_| sim.work(10_000 * MS / pieces));
        assert!(sim.cpu_time().abs_diff(10_000 * MS) < MS);
        assert!((10_800 * MS..11_050 * MS).contains(&sim.now()), "{sim:?}");
        assert!((48_000..52_000).contains(&sim.clock().preemptions().unwrap()));
    }
    assert_eq!(Sim::new(1).clock().preemptions(), None);
}

#[test]
fn they_delay_spinning_and_blocking_alike() {
    for wait in [Stream::synchronize, Stream::block] {
        let [alone, crowded] = [Host::cloud(), Host::crowded()].map(|host| {
            let sim = Sim::with_host(host, 1);
            let stream = sim.stream();
            for _ in 0..10_000 {
                stream.launch(MS);
                wait(&stream).unwrap();
            }
            sim.now()
        });
        let each = (crowded - alone) / 10_000;
        assert!((6..16).contains(&each.as_micros()), "{each:?}");
    }
}

#[test]
fn a_sleep_of_any_length_is_not_preempted() {
    let sim = Sim::with_host(Host::crowded(), 1);
    [MS, Duration::MAX].into_iter().for_each(|length| sim.sleep(length));
    assert_eq!(sim.clock().preemptions(), Some(0));
}
