//! One wait in progress: it is asked for each step, and told what came of it.

mod shared;

use std::ops::AddAssign;

use super::Settings;
use super::curve::Curve;
use super::handover::{self, Habit, Verdict};
use super::host::{Host, MAX_TICK};
use super::schedule::{MIN_SPIN, Move, Pace, Schedule, Terms};
use super::turnaround::Turnaround;

pub(crate) use shared::{Appointment, Rest};

/// How far past a timeout a sleep may wake on a bad day. With a coarser timer than that, the last
/// stretch is spun.
const TIMEOUT_SLACK: f64 = 5e3;

/// A marked wait is timed on the device only if this long remains, where the timer's two events
/// cost under 1% of it.
const MIN_TIMED: f64 = 400.0;

/// A wait is overrunning once it has outlasted this share of its forecast.
const OVERRUN: f64 = 0.97;

/// Half of the CPU that blocking costs is spent on a thread of the driver's, where it cannot be
/// told from the rest of the program's, and part of the other half on the launch.
const BLOCK_CPU_FACTOR: f64 = 2.5;

/// With the warm-up off, a cold launch is neither cured nor measured, and is taken to be this late.
/// On an H100's host, C++ and Python loops lost 90 to 250 µs a step, and their turnaround showed
/// too little of that.
const UNSEEN_COLD: f64 = 200.0;

/// A wait that has outlasted both its forecast and this stops keeping warm. Its naps have by then
/// cost more than a chill would.
const KEEPS_WARM: f64 = 30e3;

/// What the wait loop should do before it polls again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Sleep { length: f64 },
    Spin { until: f64 },
    Warm,
    StartTimer,
    Block,
}

/// A wait whose first poll has just missed. Times are the clock's.
#[derive(Clone, Copy)]
pub(crate) struct Start {
    pub origin: f64,
    pub now: f64,
    pub deadline: f64,
    pub expected: Option<f64>,
    /// How long the device has other work for, after this.
    pub slack: f64,
    pub may_time: bool,
    pub may_block: bool,
    pub may_warm: bool,
}

impl Start {
    /// A wait that only polls and sleeps.
    pub fn new(origin: f64, now: f64, deadline: f64) -> Self {
        let (may_time, may_block, may_warm) = (false, false, false);
        Self { origin, now, deadline, expected: None, slack: 0.0, may_time, may_block, may_warm }
    }
}

/// How waits spent their time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Activity {
    pub polls: u64,
    pub blocks: u64,
    pub asleep: f64,
    pub awake: f64,
}

impl AddAssign for Activity {
    fn add_assign(&mut self, other: Self) {
        self.polls += other.polls;
        self.blocks += other.blocks;
        self.asleep += other.asleep;
        self.awake += other.awake;
    }
}

/// What a wait showed. Times count from its origin.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outcome {
    pub origin: f64,
    /// When the last poll that missed, and the one that hit, began.
    pub(super) miss: f64,
    pub(super) hit: f64,
    /// The end by the device's timer.
    pub(super) timed_end: Option<f64>,
    pub(super) expected: Option<f64>,
    pub(super) predicted: f64,
    pub(super) slack: f64,
    pub(super) price: f64,
    pub(super) block: Option<Block>,
    pub(super) cpu: f64,
    pub(super) pace: Pace,
    pub(super) turnaround: Option<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct Block {
    pub is_timed: bool,
    /// Whether it came before any sleep or spin.
    pub at_once: bool,
    pub cpu: Option<f64>,
}

impl Outcome {
    /// Notes the first time that the caller is seen again.
    pub fn caller_returned(&mut self, now: f64) {
        self.turnaround.get_or_insert((now - self.origin - self.hit).max(0.0));
    }
}

/// What has been learned, as a run sees it. It is lent for each step, since runs can overlap.
pub(crate) struct Scene<'a> {
    pub(super) curve: &'a Curve,
    pub(super) host: &'a mut Host,
}

impl Scene<'_> {
    pub fn wants_cpu_time(&self, length: f64) -> bool {
        self.host.wants_cpu_time(length)
    }

    #[cfg(feature = "tokio")]
    pub fn note_wake_up(&mut self, was_queued: bool) {
        self.host.crowding.note_wake_up(was_queued);
    }

    fn schedule(&self, terms: Terms) -> Schedule<'_> {
        Schedule { curve: self.curve, host: self.host, terms }
    }
}

/// Its methods take the clock's times, and it keeps times that count from the origin.
pub(crate) struct Run {
    terms: Terms,
    pace: Pace,
    began: f64,
    deadline: f64,
    /// The schedule's last answer, which may hold for many polls.
    current: Move,
    /// When to consider handing over to the driver. Infinite where that is not possible.
    review_at: f64,
    blocks_again: bool,
    wants_timer: bool,
    wants_test_sleep: bool,
    timer_from: Option<f64>,
    activity: Activity,
    outcome: Outcome,
}

impl Run {
    pub(super) fn new(
        settings: &Settings,
        price: f64,
        leeway: f64,
        scene: &Scene<'_>,
        turnaround: &mut Turnaround,
        habit: Habit,
        start: Start,
    ) -> Self {
        let (curve, host) = (scene.curve, &*scene.host);
        let began = start.now - start.origin;
        let now = curve.at(began);
        let predicted = curve.when_ended(now, 0.5).time;
        let remaining = predicted - began;

        let max_sleep = settings.max_latency;
        let unseen_cold = if settings.warm_up { 0.0 } else { price * UNSEEN_COLD };
        let terms = Terms::at_ease(leeway, price, max_sleep, host).unwrap_or_else(|| Terms {
            price,
            max_sleep,
            least_gap: 0.0,
            first_wake: settings.sleep_fraction * predicted,
            chill: turnaround.cost_of_going_cold(remaining, price, host).max(unseen_cold),
            may_warm: settings.warm_up && start.may_warm,
        });
        let pace = Pace { drowsy: host.drowsy(), ..Pace::default() };

        let review_at = match (start.may_block, habit.polling_wins()) {
            (false, _) => f64::INFINITY,
            (true, true) => curve.when_ended(now, OVERRUN).time,
            (true, false) => began,
        };
        let blocks_again =
            habit.would_block(predicted) && !host.wants_timed_block() && terms.chill == 0.0;
        let Start { origin, expected, .. } = start;
        let wants_test_sleep = host.wants_test_sleep() && start.deadline - start.now > MAX_TICK;
        Self {
            terms,
            pace,
            began,
            deadline: start.deadline - origin,
            current: Move::Spin { until: began },
            review_at,
            blocks_again,
            wants_timer: start.may_time && remaining >= MIN_TIMED,
            wants_test_sleep,
            timer_from: None,
            activity: Activity { polls: 1, ..Activity::default() },
            outcome: Outcome {
                origin,
                expected,
                predicted,
                slack: start.slack,
                price: terms.price,
                miss: began,
                hit: began,
                ..Outcome::default()
            },
        }
    }

    /// What to do before the next poll.
    pub fn next(&mut self, scene: &Scene<'_>, now: f64) -> Step {
        let now = (now - self.outcome.origin).max(self.outcome.miss);
        let holds = match self.current {
            Move::Sleep { again_until, .. } => now < again_until && self.pace.drowsy == 0,
            Move::Spin { until } => now < until,
            Move::LastNap { due, .. } if (now - due).abs() < MIN_SPIN => {
                self.current = Move::Spin { until: due + MIN_SPIN };
                true
            }
            Move::LastNap { .. } | Move::Warm => false,
        };
        if !holds && now < self.deadline {
            if now > KEEPS_WARM && scene.curve.is_unforeseen(now) {
                self.terms.chill = 0.0;
            }
            let schedule = scene.schedule(self.terms);
            let now = scene.curve.at(now);
            if self.wants_timer {
                return Step::StartTimer;
            } else if std::mem::take(&mut self.wants_test_sleep) {
                return Step::Sleep { length: 1.0 };
            } else if now.time >= self.review_at {
                let verdict = if self.blocks_again {
                    Verdict::Block
                } else {
                    handover::review(&schedule, now, self.pace)
                };
                match verdict {
                    Verdict::Block if self.is_timed() || !scene.host.wants_timed_block() => {
                        return Step::Block;
                    }
                    Verdict::Block => return Step::StartTimer,
                    Verdict::PollUntil(time) => self.review_at = time,
                }
            }
            self.current = schedule.next_move(now, self.pace);
        }
        self.within_deadline(now)
    }

    /// The current move, cut short so that a timeout is kept.
    fn within_deadline(&self, now: f64) -> Step {
        let spin =
            |until: f64| Step::Spin { until: until.min(self.deadline) + self.outcome.origin };
        match self.current {
            _ if now >= self.deadline => spin(now),
            Move::Sleep { fit, .. } | Move::LastNap { fit, .. } => {
                let room = self.deadline - now - (fit.cost.very_late - TIMEOUT_SLACK).max(0.0);
                // Any less could round to no sleep at all, in which a virtual clock stands still.
                if room >= 1.0 {
                    Step::Sleep { length: fit.length.min(room) }
                } else {
                    spin(self.deadline)
                }
            }
            Move::Spin { until } => spin(until),
            Move::Warm => Step::Warm,
        }
    }

    /// Notes a poll that began at `time`.
    pub fn polled(&mut self, time: f64, done: bool) {
        self.activity.polls += 1;
        self.outcome.hit = (time - self.outcome.origin).max(self.outcome.miss);
        if !done {
            self.outcome.miss = self.outcome.hit;
        }
    }

    /// Notes a sleep that ended `lasted` after it was decided on, of which `asleep` was spent so.
    pub fn slept(
        &mut self,
        scene: &mut Scene<'_>,
        length: f64,
        lasted: f64,
        asleep: f64,
        cpu: Option<f64>,
    ) {
        self.outcome.cpu += scene.host.slept(length, lasted, cpu, self.terms.price);
        self.activity.asleep += asleep.max(0.0);
        self.pace.slept(length);
        self.pace.drowsy = scene.host.drowsy();
    }

    pub fn warmed(&mut self, scene: &mut Scene<'_>, took: f64) {
        scene.host.warmed(self.pace.cold_for, took);
        self.pace.warmed();
    }

    /// Notes when the device's timer started, or that it could not.
    pub fn timer_started(&mut self, at: Option<f64>) {
        self.wants_timer = false;
        self.timer_from = at.map(|at| at - self.outcome.origin);
        if at.is_none() {
            self.review_at = f64::INFINITY;
        }
    }

    pub(super) fn is_expected(&self) -> bool {
        self.outcome.expected.is_some()
    }

    pub fn is_timed(&self) -> bool {
        self.timer_from.is_some()
    }

    pub fn timer_read(&mut self, elapsed: f64) {
        self.outcome.timed_end = self.timer_from.map(|from| from + elapsed);
    }

    pub fn has_blocked(&self) -> bool {
        self.outcome.block.is_some()
    }

    /// Notes how long a block lasted until the work was done, or that none was possible.
    pub fn blocked(&mut self, lasted: Option<f64>, thread_cpu: Option<f64>) {
        let Some(lasted) = lasted else {
            self.review_at = f64::INFINITY;
            return;
        };
        let cpu = thread_cpu.map(|cpu| BLOCK_CPU_FACTOR * cpu);
        self.outcome.block = Some(Block {
            cpu,
            is_timed: self.is_timed(),
            at_once: matches!(self.current, Move::Spin { until } if until == self.began),
        });

        self.activity.blocks += 1;
        self.activity.asleep += lasted.max(0.0);
        self.pace.slept(lasted);
    }

    /// Ends a run on which the thread has spent `lasted`, asleep or awake.
    pub fn end(&mut self, lasted: f64) -> (Activity, Outcome) {
        self.activity.awake = (lasted - self.activity.asleep).max(0.0);
        self.outcome.cpu += self.activity.awake;
        self.outcome.pace = self.pace;

        (self.activity, self.outcome)
    }
}
