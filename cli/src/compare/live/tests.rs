//! The comparison of jobs whose true change is known, in virtual time.

use std::cell::{Cell, RefCell};

use gpunap_report::{Launches, Mark, Mode};
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

use super::finding::Finding;
use super::turns::{Subject, Turn, Turns, play};

/// Each step launches kernel 2 once, kernel 1 eight times in a burst and kernel 0 once, waits, and may then be idle.
struct Virtual {
    rng: Rng,
    step: f64,
    /// The time of a step under nap, as a share of that under spin.
    slowing: f64,
    /// The most by which the program's own code delays a step's last launch, as a share of the step.
    jitter: f64,
    /// The mean time between random arrivals, or zero.
    idle: f64,
    /// So many threads do each step side by side, in so many processes.
    threads: f64,
    processes: usize,
    /// Whether the first 100 ms of a turn go at the speed of the one before, as under a quota.
    is_throttled: bool,
    /// The comparison is stopped for a second at this time.
    stopped_at: f64,
    now: f64,
    modes: [Mode; 2],
    switched: f64,
    next: (f64, usize),
    counts: Mark,
    cpu: f64,
    step_began: f64,
    kernels: RefCell<Vec<Launches>>,
    wanted: Cell<Option<Option<usize>>>,
    mark: Cell<Option<Mark>>,
}

impl Virtual {
    fn new(seed: u64, step: f64, slowing: f64) -> Self {
        Self {
            rng: Rng::seed_from_u64(seed),
            step,
            slowing,
            jitter: 0.0,
            idle: 0.0,
            threads: 1.0,
            processes: 1,
            is_throttled: false,
            stopped_at: f64::INFINITY,
            now: 0.0,
            modes: [Mode::Nap; 2],
            switched: 0.0,
            next: (0.0, 0),
            counts: Mark { nanos: 0, launches: 0, working_nanos: 0 },
            cpu: 0.0,
            step_began: 0.0,
            kernels: vec![Launches::default(); 3].into(),
            wanted: None.into(),
            mark: None.into(),
        }
    }

    fn launch(&mut self) {
        let (time, place) = self.next;
        let kernel = usize::from(place < 9) + usize::from(place == 0);
        self.counts.nanos = (time * 1e9) as u64;
        if self.wanted.get().is_some_and(|wanted| wanted.is_none_or(|it| it == kernel)) {
            self.wanted.set(None);
            self.mark.set(Some(self.counts));
        }
        self.counts.launches += 1;
        self.kernels.get_mut()[kernel].count += 1;
        self.kernels.get_mut()[kernel].depth += place as u32;
        let mut gap = 1e-3 * self.step;
        if place == 8 && self.jitter > 0.0 {
            gap += self.step * self.rng.random_range(0.0..self.jitter);
        } else if place == 9 {
            let mode = self.modes[usize::from(self.is_throttled && time < self.switched + 0.1)];
            let (slowing, cores) = if mode == Mode::Nap { (self.slowing, 0.1) } else { (1.0, 1.0) };
            let step = self.step * slowing * self.rng.random_range(0.99..1.01);
            self.counts.working_nanos += (self.threads * step * 1e9) as u64;
            self.cpu += self.threads * cores * step;
            self.step_began += step - self.idle * self.rng.random::<f64>().ln();
            gap = self.step_began - time;
        }
        self.next = (time + gap, (place + 1) % 10);
    }

    fn compare(mut self) -> Finding {
        let mut coin = Rng::seed_from_u64(self.rng.random());
        Finding(play(&mut self, 20.0, || coin.random()))
    }
}

impl Subject for Virtual {
    fn now(&self) -> f64 {
        self.now
    }

    fn hold(&mut self, mode: Mode, time: f64) -> bool {
        if mode != self.modes[0] {
            (self.modes, self.switched) = ([mode, self.modes[0]], self.now);
        }
        let is_stopped = (self.now..self.now + time).contains(&self.stopped_at);
        let stop = f64::from(is_stopped);
        (self.now, self.next.0) = (self.now + time + stop, self.next.0 + stop);
        self.step_began += stop;
        while self.next.0 < self.now {
            self.launch();
        }
        !is_stopped
    }

    fn take_launches(&self) -> Vec<Launches> {
        self.kernels.replace(vec![Launches::default(); 3])
    }

    fn ask(&self, kernel: Option<usize>) {
        self.wanted.set(Some(kernel));
        self.mark.set(None);
    }

    fn mark(&self) -> Option<Mark> {
        self.mark.get()
    }

    fn cpu(&mut self) -> f64 {
        self.cpu
    }

    fn held_back(&self) -> f64 {
        f64::from(self.is_throttled) * self.now
    }

    fn gpu_times(&self) -> Vec<f64> {
        vec![self.now; self.processes]
    }

    fn is_over(&self) -> bool {
        false
    }
}

/// Over 40 seeds, the error must be under half a point, and hold the truth about 19 times in 20.
fn assert_measured(job: impl Fn(u64) -> Virtual) {
    let truth = job(0).slowing.recip();
    let speeds = Vec::from_iter((0..40).map(|seed| job(seed).compare().speed()));
    assert!(speeds.iter().all(|it| it.margin < 0.005), "{speeds:?}");
    assert!(speeds.iter().filter(|it| it.differs_from(truth)).count() <= 5, "{truth} {speeds:?}");
}

#[test]
fn a_change_is_found_whether_steps_are_short_or_as_long_as_a_turn() {
    for step in [0.002, 0.055, 0.13] {
        assert_measured(|seed| Virtual::new(seed, step, 1.005));
    }
}

#[test]
fn jitter_in_code_that_runs_ahead_of_the_gpu_is_not_taken_for_noise_in_the_speed() {
    assert_measured(|seed| Virtual { jitter: 0.3, ..Virtual::new(seed, 0.055, 1.005) });
}

#[test]
fn a_mostly_idle_server_is_measured_by_the_time_of_a_step() {
    let server = |seed| Virtual { idle: 0.02, ..Virtual::new(seed, 1e-3, 1.02) };
    assert_measured(server);
    let (json, text) = (server(0).compare().json(), server(0).compare().text());
    assert!(json["speed_basis"] == "steps" && text.contains("% more time a step"), "{text}");
}

#[test]
fn a_server_whose_workers_are_idle_is_not_taken_for_busy_by_their_sum() {
    let server = |processes, seed| Virtual {
        idle: 0.005,
        threads: 8.0,
        processes,
        ..Virtual::new(seed, 1e-3, 1.02)
    };
    assert_measured(|seed| server(8, seed));
    let text = server(1, 0).compare().text();
    assert!(
        text.contains("go by this instead: 2.") || text.contains("go by this instead: 1.9"),
        "{text}"
    );
}

#[test]
fn an_idle_jobs_rate_counts_only_if_it_changes_by_more_than_its_step() {
    let turn = |time, working| Turn { time, launches: 1.0, working, cpu: working };
    for (nap, basis) in [(turn(20.1, 1.1), "steps"), (turn(14.0, 1.0), "launches")] {
        let turns = Turns { rounds: vec![[turn(20.0, 1.0), nap]; 10], ..Turns::default() };
        assert_eq!(Finding(turns).json()["speed_basis"], basis);
    }
}

#[test]
fn a_job_under_a_quota_is_measured_once_each_mode_has_taken_hold() {
    assert_measured(|seed| Virtual { is_throttled: true, ..Virtual::new(seed, 0.002, 0.5) });
}

#[test]
fn a_turn_in_which_the_comparison_was_stopped_does_not_count() {
    assert_measured(|seed| Virtual { stopped_at: 9.0, ..Virtual::new(seed, 0.002, 1.005) });
}

#[test]
fn no_change_is_said_to_be_within_the_noise() {
    let text = Virtual::new(1, 0.002, 1.0).compare().text();
    assert!(text.ends_with("% less CPU and speed within the noise."), "{text}");
}
