//! The controller: time goes in, decisions come out. It reads no clock and never sleeps.
//!
//! It minimises the *cost* of a wait: CPU time, plus latency at a *price*. All times are
//! microseconds in `f64`, and within a wait they count from its *origin*, the launch.
//!
//! - A key's [`forecast`] turns its recent waits into a [`curve`]: the chance that the work is
//!   still running at each moment.
//! - The [`host`] model knows how late each length of sleep wakes, and what it costs.
//! - The [`schedule`] combines the two into the next step, and [`handover`] plays the schedule
//!   forward to see whether the driver's blocking wait would be cheaper.
//! - A sleep longer than a *nap* leaves the core *cold*. The schedule cures that for the driver's
//!   code with a warm-up; what it does to the caller's code is the *chill*, which [`turnaround`]
//!   measures.
//! - A wait with *leeway* is made at a lower price. It has that where other work is queued behind it,
//!   and on a crowded core.
//! - [`price`] is the feedback loop that holds a latency target.

mod curve;
mod forecast;
mod handover;
mod host;
mod price;
mod recent;
mod run;
mod sample;
mod schedule;
mod turnaround;

use forecast::Forecast;
use handover::Habit;
use host::Host;
use price::Price;
use sample::Sighting;
use turnaround::Turnaround;

#[cfg(feature = "tokio")]
pub(crate) use host::NAP;
pub(crate) use host::Usage;
pub(crate) use run::{Activity, Appointment, Outcome, Rest, Run, Scene, Start, Step};

/// An end that is known to within this many microseconds counts as seen, not inferred.
const EXACT: f64 = 3.0;

/// How far a device time may fall outside what the polls showed, and still be believed. Beyond
/// that, the timer's start was held up behind other work.
const TIMER_TOLERANCE: f64 = 30.0;

/// On a crowded core, a wait's leeway is this share of its shortest run time. With less, threads that
/// share a core spin more; with more, they finish fewer kernels.
const CROWDED_LEEWAY: f64 = 0.6;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub target_latency: Option<f64>,
    pub max_latency: f64,
    pub sleep_fraction: f64,
    pub warm_up: bool,
}

/// What has been learned about one key.
#[derive(Default)]
pub(crate) struct Model {
    forecast: Forecast,
    turnaround: Turnaround,
    habit: Habit,
    /// How long after an expected run time the end is seen.
    expected_lag: f64,
}

impl Model {
    /// Notes a wait whose first poll hit.
    pub fn already_done(&mut self, elapsed: f64) {
        self.forecast.already_done(elapsed);
    }

    /// A run time that this work is unlikely to stay under.
    pub fn least_run_time(&self) -> f64 {
        self.forecast.least()
    }
}

/// What a finished wait is believed to have been.
pub(crate) struct Assessment {
    pub run_time: f64,
    pub latency: f64,
    pub is_estimate: bool,
}

/// What has been learned about the machine, and is shared by all keys.
pub(crate) struct Controller {
    settings: Settings,
    host: Host,
    price: Price,
    /// How long after the device's own time for the end a poll first hits.
    timer_lag: f64,
    /// The curve of a wait whose run time was given, kept for its allocation.
    certain: curve::Curve,
}

impl Controller {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            host: Host::default(),
            price: Price::new(settings.target_latency),
            // As measured on an H100; it is learned from there.
            timer_lag: 5.0,
            certain: curve::Curve::default(),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn has_coarse_timer(&self) -> bool {
        self.host.is_coarse()
    }

    /// Counts a wait of the calling thread's, and now and then reads that thread's usage.
    pub fn note_usage(&mut self, read: impl FnOnce() -> Option<Usage>) {
        self.host.crowding.note(read);
    }

    /// Plans a wait whose first poll missed.
    pub fn plan<'a>(&'a mut self, model: &'a mut Model, start: Start) -> (Run, Scene<'a>) {
        let leeway = if self.host.crowding.is_crowded() && self.settings.target_latency.is_none() {
            start.slack.max(CROWDED_LEEWAY * model.least_run_time())
        } else {
            start.slack
        };
        let curve = match start.expected {
            Some(run_time) => {
                self.certain.set_certain((run_time + model.expected_lag).max(0.0));
                &self.certain
            }
            None => model.forecast.curve(),
        };
        let (scene, price) = (Scene { curve, host: &mut self.host }, self.price.get());
        (
            Run::new(
                &self.settings,
                price,
                leeway,
                &scene,
                &mut model.turnaround,
                model.habit,
                start,
            ),
            scene,
        )
    }

    /// The scene for a further step. Of overlapping runs, none may have an expected run time.
    pub fn scene<'a>(&'a mut self, model: &'a mut Model, run: &Run) -> Scene<'a> {
        let curve = if run.is_expected() { &self.certain } else { model.forecast.curve() };
        Scene { curve, host: &mut self.host }
    }

    /// Notes a wait that was given up. It ages the host's findings as a finished one does.
    pub fn given_up(&mut self, outcome: &Outcome) {
        self.host.pay(outcome.cpu);
    }

    /// What [`learn`](Self::learn) would make of a wait.
    pub fn assess(&self, model: &Model, outcome: &Outcome) -> Assessment {
        let sighting = self.sighting(outcome);
        self.assessment(model, outcome, sighting, model.forecast.locate(sighting).time)
    }

    /// Learns from a finished wait.
    pub fn learn(&mut self, model: &mut Model, outcome: &Outcome) -> Assessment {
        let sighting = self.sighting(outcome);
        let end = model.forecast.learn(sighting);
        let wait = self.assessment(model, outcome, sighting, end);

        let price = outcome.price;
        let cost = outcome.cpu + price * wait.latency;
        self.host.pay(cost);
        self.price.observe(wait.latency);
        model.turnaround.observe(outcome, end);
        model.habit = match outcome.block {
            Some(block) => {
                let timed = block.is_timed.then_some((outcome.hit - end, block.cpu));
                let cpu = self.host.blocked(outcome.hit, timed, price);
                self.host.pay(cpu);
                if block.at_once {
                    Habit::Blocking { predicted: outcome.predicted }
                } else {
                    Habit::None
                }
            }
            None => model.habit.polled(cost, self.host.block_cost(end, price)),
        };
        if let Some(timed) = outcome.timed_end.filter(|_| sighting.is_exact()) {
            self.timer_lag += (end - timed - self.timer_lag) / 8.0;
        }
        if let Some(run_time) = outcome.expected {
            // A hit on waking says only that the end may be earlier, so lean that way.
            let lag = model.expected_lag.clamp(sighting.miss - run_time, sighting.hit - run_time);
            model.expected_lag += (lag - model.expected_lag) / 4.0 - 0.1;
        }
        wait
    }

    /// The narrowest span known to hold the end. The wake-up itself is never taken for the end:
    /// that would make each sleep longer than the one before.
    fn sighting(&self, outcome: &Outcome) -> Sighting {
        let polled = Sighting { miss: outcome.miss, hit: outcome.hit };
        let Some(timed) = outcome.timed_end.map(|end| end + self.timer_lag) else {
            let untimed_block = outcome.block.filter(|block| !block.is_timed);
            let late = untimed_block.and_then(|_| self.host.block_lateness(outcome.hit));
            let before_waking = |time: f64| (polled.hit - time).max(polled.miss);
            return late.map_or(polled, |late| Sighting {
                miss: before_waking(1.5 * late),
                hit: before_waking(0.5 * late),
            });
        };
        let end = timed.clamp(polled.miss, polled.hit);
        if (end - timed).abs() > TIMER_TOLERANCE {
            polled
        } else {
            Sighting { miss: end, hit: end }
        }
    }

    fn assessment(
        &self,
        model: &Model,
        outcome: &Outcome,
        sighting: Sighting,
        end: f64,
    ) -> Assessment {
        let pace = outcome.pace;
        let cold_launch = self.host.measured_cold_launch(pace.longest, pace.cold_for == 0.0);
        let chill = if pace.went_cold() { model.turnaround.chill().max(cold_launch) } else { 0.0 };
        Assessment {
            // Behind other work, the origin is as late as the hit, and the two cancel out on average.
            run_time: if outcome.slack > 0.0 { outcome.hit } else { end },
            latency: ((outcome.hit - end).max(0.0) + chill - outcome.slack).max(0.0),
            is_estimate: !sighting.is_exact() || chill > 0.0,
        }
    }
}

impl Sighting {
    fn is_exact(self) -> bool {
        self.hit - self.miss <= EXACT
    }
}
