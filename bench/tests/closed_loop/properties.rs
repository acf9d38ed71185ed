//! What must hold whatever the work, the host, the settings and the clock.

use gpunap::{Error, Pipeline, Set, WaitOptions};
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

use super::future::drive;
use super::*;

const WAITS: u64 = 100;

/// Spread evenly in the logarithm, from 0.1 µs up.
fn time(rng: &mut Rng, most: Duration) -> Duration {
    Duration::from_secs_f64(1e-7 * (most.as_secs_f64() / 1e-7).powf(rng.random()))
}

/// A random host, and what a waiter on it is built with.
struct Case {
    seed: u64,
    rng: Rng,
    sim: Sim,
    max_latency: Duration,
    run_time: Duration,
    sleeps: Sleeps,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::seed_from_u64(seed);
        let (sim, max_latency) = (Sim::new(seed), 10 * US + time(&mut rng, 1000 * MS));
        let mut case = Self { seed, rng, sim, max_latency, run_time: MS, sleeps: Arc::default() };
        case.change_host();
        case
    }

    fn change_host(&mut self) {
        let hosts = [Host::cloud(), Host::desktop(), Host::coarse_timer(MS)];
        let host = hosts[self.rng.random_range(0..hosts.len())].clone();
        self.sim.set_host(if self.rng.random_bool(0.3) { host.noisy() } else { host });
    }

    fn waiter(&mut self, clock: impl Clock + 'static) -> Waiter {
        let rng = &mut self.rng;
        let mut builder = Waiter::builder().clock(Recorder(clock, self.sleeps.clone()));
        builder = builder.max_latency(self.max_latency).warm_up(rng.random());
        if rng.random() {
            builder = builder.target_latency(US + time(rng, 10 * MS));
        }
        builder.sleep_fraction(rng.random_range(0.001..=1.0)).build().unwrap()
    }

    /// Launches a kernel, and returns a time before which it cannot end and whether it faults.
    fn launch(&mut self, stream: &Stream) -> (Duration, bool) {
        if self.rng.random_bool(0.01) {
            self.change_host();
        }
        if self.rng.random_bool(0.2) {
            self.run_time = time(&mut self.rng, 20 * MS);
        }
        let faults = self.rng.random_bool(0.03);
        if faults {
            stream.launch_fault(self.run_time)
        } else {
            stream.launch(self.run_time)
        }
        (self.sim.now() + self.run_time, faults)
    }

    fn timeout(&mut self) -> Option<Duration> {
        self.rng.random_bool(0.3).then(|| time(&mut self.rng, 100 * MS))
    }

    /// Makes a call until it neither times out nor is cancelled, and checks each timeout.
    fn persist<T>(
        &mut self,
        mut call: impl FnMut(Option<Duration>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        loop {
            let (timeout, start) = (self.timeout(), self.sim.now());
            let result = call(timeout);
            let took = self.sim.now() - start;
            assert!(timeout.is_none_or(|it| took < it + 10 * MS), "seed {}", self.seed);
            match result {
                Err(Error::TimedOut { .. }) => {
                    assert!(took + US / 100 >= timeout.unwrap(), "seed {}", self.seed);
                }
                Err(Error::Cancelled) => {}
                result => return result,
            }
        }
    }

    fn check_end(&self, (end, faults): (Duration, bool), result: Result<(), Error>) {
        let is_right = match result {
            Ok(()) => !faults,
            Err(error) => faults && matches!(error, Error::Cuda { code: 700, .. }),
        };
        assert!(is_right && self.sim.now() >= end, "seed {}", self.seed);
    }

    fn check_sleeps(&self) {
        let longest = self.sleeps.lock().unwrap().iter().map(|sleep| sleep.0).max();
        assert!(longest <= Some(self.max_latency), "seed {}", self.seed);
    }
}

#[test]
fn a_wait_or_a_future_ends_after_its_work_and_within_its_limits() {
    for mut case in (0..300).map(Case::new) {
        let mut waiter = case.waiter(case.sim.clock());
        let (mut stream, mut successes) = (case.sim.stream(), 0);
        for _ in 0..WAITS {
            let launch @ (end, faults) = case.launch(&stream);
            let mut options = WaitOptions::new().key(case.rng.random_range(0..3));
            if case.rng.random_bool(0.3) {
                options = options.launched(waiter.mark());
                case.sim.work(time(&mut case.rng, 10 * MS));
            }
            if case.rng.random_bool(0.05) {
                case.sim.cancel_after(time(&mut case.rng, 20 * MS), waiter.canceller());
            }
            let is_future = case.seed % 3 == 0;
            let result = case.persist(|timeout| {
                let options = timeout.map_or(options, |timeout| options.timeout(timeout));
                if is_future {
                    drive(waiter.wait_async_with(&stream, options))
                } else {
                    waiter.wait_with(&stream, options)
                }
            });
            case.check_end(launch, result);
            assert!(case.sim.now() < end + case.max_latency + 15 * MS, "seed {}", case.seed);
            if faults { stream = case.sim.stream() } else { successes += 1 }
        }
        case.check_sleeps();
        assert_eq!(waiter.stats().total().waits(), successes, "seed {}", case.seed);
    }
}

#[test]
fn a_pipeline_gives_each_launch_back_after_its_work_and_within_its_limits() {
    for mut case in (0..100).map(Case::new) {
        let (waiter, depth) = (case.waiter(case.sim.clock()), case.rng.random_range(1..5));
        let mut pipeline = Pipeline::new(waiter, vec![(); depth]).unwrap();
        let (mut stream, mut launches) = (case.sim.stream(), std::collections::VecDeque::new());
        for _ in 0..WAITS {
            if launches.len() == depth {
                let result = case.persist(|timeout| {
                    pipeline.set_timeout(timeout);
                    pipeline.drain().map(drop)
                });
                case.check_end(launches.pop_front().unwrap(), result);
            }
            let launch = case.launch(&stream);
            launches.push_back(launch);
            pipeline.next_slot().unwrap().launched(stream.record()).unwrap();
            if launch.1 {
                stream = case.sim.stream();
            }
        }
        case.check_sleeps();
    }
}

#[test]
fn a_set_gives_each_member_back_after_its_work_and_within_its_limits() {
    for mut case in (0..100).map(Case::new) {
        let mut set = Set::new(case.waiter(case.sim.clock()));
        let mut idle: Vec<_> =
            (0..case.rng.random_range(1..8)).map(|_| case.sim.stream()).collect();
        for _ in 0..WAITS {
            for stream in idle.drain(..) {
                let launch = case.launch(&stream);
                set.insert(stream.record(), (stream, launch));
            }
            let finished = case.persist(|timeout| {
                set.set_timeout(timeout);
                set.wait_any()
            });
            let gpunap::Finished { owner: (stream, launch), result, .. } =
                finished.unwrap().unwrap();
            case.check_end(launch, result);
            idle.push(if launch.1 { case.sim.stream() } else { stream });
        }
        case.check_sleeps();
    }
}

/// A clock whose readings jump, by up to a day and either way, as it is slept or spun on.
struct Jumpy<C> {
    clock: C,
    ahead: Duration,
    rng: Rng,
}

impl<C> Jumpy<C> {
    fn may_jump(&mut self) {
        if self.rng.random_bool(0.01) {
            let jump = time(&mut self.rng, 86_400_000 * MS);
            let forward = self.rng.random();
            self.ahead = if forward { self.ahead + jump } else { self.ahead.saturating_sub(jump) };
        }
    }
}

impl<C: Clock> Clock for Jumpy<C> {
    fn now(&self) -> Duration {
        self.clock.now() + self.ahead
    }

    fn sleep(&mut self, length: Duration, canceller: Option<&Canceller>) {
        self.clock.sleep(length, canceller);
        self.may_jump();
    }

    fn spin(&mut self, remaining: Duration) {
        self.clock.spin(remaining);
        self.may_jump();
    }
}

#[test]
fn a_clock_that_jumps_makes_no_wait_early_or_later_than_one_sleep() {
    for mut case in (0..200).map(Case::new) {
        let rng = Rng::seed_from_u64(!case.seed);
        let mut waiter = case.waiter(Jumpy { clock: case.sim.clock(), ahead: Duration::ZERO, rng });
        let mut stream = case.sim.stream();
        for _ in 0..WAITS {
            let launch @ (end, faults) = case.launch(&stream);
            let options = WaitOptions::new().timeout(case.timeout().unwrap_or(Duration::MAX));
            let result = match waiter.wait_with(&stream, options) {
                Err(Error::TimedOut { .. }) => waiter.wait(&stream),
                result => result,
            };
            case.check_end(launch, result);
            assert!(case.sim.now() < end + case.max_latency + 15 * MS, "seed {}", case.seed);
            if faults {
                stream = case.sim.stream();
            }
        }
        case.check_sleeps();
        assert!(waiter.stats().to_string().contains("total"));
    }
}
