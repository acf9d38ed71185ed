//! The interface, on a manual clock.

use std::time::Duration;

use gpunap::{
    Builder, Canceller, Clock, Error, Key, ManualClock, Pipeline, Set, Stats, WaitOptions, Waiter,
    from_fn, try_from_fn,
};

const MS: Duration = Duration::from_millis(1);

fn manual() -> (ManualClock, Waiter) {
    let clock = ManualClock::new();
    (clock.clone(), Waiter::builder().clock(clock).build().unwrap())
}

#[test]
fn a_bad_setting_is_an_error_with_its_name_value_and_range() {
    let message = |builder: Builder| builder.build().unwrap_err().to_string();
    let new = Waiter::builder;
    assert_eq!(
        message(new().target_latency(Duration::ZERO)),
        "target_latency is 0ns, but must be from 1µs to 10s"
    );
    assert!(message(new().target_latency(Duration::MAX)).starts_with("target_latency"));
    assert_eq!(
        message(new().max_latency(MS / 200)),
        "max_latency is 5µs, but must be at least 10µs"
    );
    for fraction in [0.0, -1.0, 1.5, f64::NAN, f64::INFINITY] {
        assert_eq!(
            message(new().sleep_fraction(fraction)),
            format!("sleep_fraction is {fraction:?}, but must be above 0 and at most 1")
        );
    }
}

#[test]
fn a_closures_error_ends_the_wait_and_can_be_had_back() {
    let (clock, mut waiter) = manual();
    let poll = || if clock.now() < MS { Ok(false) } else { Err(std::fmt::Error) };
    let Err(Error::Poll(error)) = waiter.wait(try_from_fn(poll)) else { panic!() };
    assert!(error.is::<std::fmt::Error>());
    assert_eq!(waiter.stats().total().waits(), 0);
}

#[test]
fn an_errors_chain_gives_each_message_once() {
    let error = Waiter::new().wait(try_from_fn(|| Err("no such job"))).unwrap_err();
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    assert_eq!(chain.filter(|it| it.to_string().contains("no such job")).count(), 1);
}

#[test]
fn keys_can_be_compared_and_hashed() {
    let name = String::from("a");
    let keys = [Key::from("a"), Key::from(&name), Key::from(1), Key::from("1")];
    assert_eq!(std::collections::HashSet::from(keys).len(), 3);
}

#[test]
fn a_pipeline_and_a_set_give_their_waiter_back() {
    let mut pipeline = Pipeline::new(manual().1, ["a", "b"]).unwrap();
    pipeline.next_slot().unwrap().launched(from_fn(|| true)).unwrap();
    pipeline.drain().unwrap();
    pipeline.next_slot().unwrap().launched(from_fn(|| false)).unwrap();
    let (waiter, slots) = pipeline.into_parts();
    let mut set = Set::new(waiter);
    [true, false].into_iter().for_each(|is_done| set.insert(from_fn(move || is_done), ()));
    set.wait_any().unwrap().unwrap().result.unwrap();
    assert_eq!((set.into_waiter().stats().total().waits(), slots), (2, vec!["a", "b"]));
}

#[test]
fn a_waiter_is_built_and_used_on_a_small_stack() {
    let wait = || {
        let (clock, mut waiter) = manual();
        for end in 1..50 {
            waiter.wait(from_fn(|| clock.now() >= end * MS)).unwrap();
        }
        waiter.stats().total().waits()
    };
    let thread = std::thread::Builder::new().stack_size(24 << 10).spawn(wait).unwrap();
    assert_eq!(thread.join().unwrap(), 49);
}

#[test]
fn the_work_is_polled_before_any_sleep_and_once_with_a_timeout_of_zero() {
    let (clock, mut waiter) = manual();
    let options = WaitOptions::new().timeout(Duration::ZERO);
    waiter.wait_with(from_fn(|| true), options).unwrap();
    assert!(waiter.wait_with(from_fn(|| false), options).unwrap_err().is_still_running());
    assert_eq!((clock.now(), waiter.stats().total().polls()), (Duration::ZERO, 2));
}

#[test]
fn work_that_was_lent_can_be_waited_for_again() {
    let (clock, mut waiter) = manual();
    let mut work = from_fn(|| clock.now() >= 5 * MS);
    waiter.wait_with(&mut work, WaitOptions::new().timeout(MS)).unwrap_err();
    waiter.wait(&mut work as &mut dyn gpunap::Completion).unwrap();
    let stats = waiter.stats();
    assert!(stats.keys().count() == 1 && stats.total().run_time().mean() > 4 * MS);
}

#[test]
fn closures_from_different_places_have_different_keys() {
    let (_, mut waiter) = manual();
    for _ in 0..2 {
        waiter.wait(from_fn(|| true)).unwrap();
        waiter.wait(from_fn(|| true)).unwrap();
    }
    let stats = waiter.stats();
    assert_eq!(stats.keys().count(), 2);
    assert!(stats.keys().all(|(name, key)| name.contains("api.rs:") && key.waits() == 2));
}

#[test]
fn the_total_keeps_the_waits_of_evicted_keys() {
    let (clock, mut waiter) = manual();
    for key in 0..1000 {
        let end = clock.now() + MS;
        waiter.wait_with(from_fn(|| clock.now() >= end), WaitOptions::new().key(key)).unwrap();
    }
    let stats = waiter.stats();
    assert_eq!((stats.total().waits(), stats.keys().count()), (1000, 256));
    assert!(stats.key(0).is_none() && stats.keys().all(|(_, key)| key.waits() == 1));
}

#[test]
fn the_statistics_print_as_a_table_that_marks_estimates() {
    let (clock, mut waiter) = manual();
    assert_eq!(waiter.stats().to_string().lines().count(), 2);
    let end = clock.now() + 5 * MS;
    waiter.wait_with(from_fn(|| clock.now() >= end), WaitOptions::new().key("so\nrt")).unwrap();
    let table = waiter.stats().to_string();
    let lines: Vec<&str> = table.lines().collect();
    assert!(lines[0].starts_with("key") && lines[0].contains("latency"), "{table}");
    assert!(lines[1].starts_with("so rt") && lines[1].contains("~5."), "{table}");
    assert!(lines[2].starts_with("total") && lines[3].starts_with("~ is an estimate"), "{table}");
}

#[test]
fn foreign_marks_do_no_harm() {
    let (clock, mut waiter) = manual();
    let (other_clock, mut other) = manual();
    other_clock.advance(Duration::MAX);
    let new = WaitOptions::new;
    for options in [new().launched(other.mark()), new()].repeat(3) {
        let end = clock.now() + MS;
        waiter.wait_with(from_fn(|| clock.now() >= end), options).unwrap();
        assert!(clock.now() <= end + 100 * MS);
    }
    assert!(waiter.stats().total().polls() < 5000);
}

#[test]
fn the_types_can_cross_threads() {
    fn send<T: Send>() {}
    fn share<T: Send + Sync>() {}
    send::<Waiter>();
    share::<(Canceller, Error, Stats)>();
}
