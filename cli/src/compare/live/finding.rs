//! What the turns show.

use gpunap_report::{Choice, Effect, Estimate, Mode, Rate, choose};
use serde_json::Value;

use super::turns::{MODES, Turn, Turns};
use crate::compare::advice::{Row, change, effect};
use crate::compare::output;

/// A job whose workers run or wait for the GPU for less than this share of the time is idle for the rest. Arrivals set its
/// rate of launches, and no mode can change that.
const BUSY: f64 = 0.9;

pub struct Finding(pub Turns);

impl Finding {
    /// A rate under nap, over the same under spin.
    fn ratio(&self, rate: fn(Turn) -> (f64, f64)) -> Estimate {
        let rate = move |turn| {
            let (amount, per) = rate(turn);
            Rate { amount, per }
        };
        Estimate::of_ratio(self.0.rounds.iter().map(move |&[spin, nap]| [rate(nap), rate(spin)]))
    }

    fn sum(&self, side: usize, figure: fn(Turn) -> f64) -> f64 {
        self.0.rounds.iter().map(|round| figure(round[side])).sum()
    }

    fn cpu(&self) -> Estimate {
        self.ratio(|it| (it.cpu, it.launches))
    }

    fn launch_rate(&self) -> Estimate {
        self.ratio(|it| (it.launches, it.time))
    }

    /// Time in which a thread wants a core and has none is missing from a step's.
    fn step_time(&self) -> Option<Estimate> {
        Some(self.ratio(|it| (it.working, it.launches)))
            .filter(|it| it.margin.is_finite() && !self.0.is_short_of_cpu)
    }

    fn is_by_steps(&self) -> bool {
        let time = self.0.workers.max(1) as f64 * self.sum(0, |it| it.time);
        let is_idle = self.sum(0, |it| it.cpu.max(it.working)) < BUSY * time;
        // A rate that changes far more than the step does is not that of arrivals. The job lacked CPU between steps.
        let Estimate { mean: rate, margin } = self.launch_rate();
        let explains =
            |step: Estimate| (rate - 1.0).abs() <= (step.mean - 1.0).abs() + 2.0 * margin;
        is_idle && self.step_time().is_some_and(explains)
    }

    pub fn speed(&self) -> Estimate {
        if self.is_by_steps() {
            self.ratio(|it| (it.launches, it.working))
        } else {
            self.launch_rate()
        }
    }

    /// Each turn's times, for the work of an average one.
    fn rows(&self) -> [Row; 2] {
        let launches = self.sum(0, |it| it.launches) + self.sum(1, |it| it.launches);
        let work = launches / (2 * self.0.rounds.len()) as f64;
        [0, 1].map(|side| {
            let turns = self.0.rounds.iter().map(|round| round[side]);
            let (wall, cpu) =
                turns.map(|it| (it.time * work / it.launches, it.cpu * work / it.launches)).unzip();
            Row { mode: MODES[side], wall, cpu }
        })
    }

    fn launches_a_second(&self, side: usize) -> f64 {
        self.sum(side, |it| it.launches) / self.sum(side, |it| it.time)
    }

    fn step(&self, side: usize) -> f64 {
        self.0.launches_a_step.unwrap_or(1.0) * self.sum(side, |it| it.working)
            / self.sum(side, |it| it.launches)
    }

    fn advice(&self) -> (Mode, String) {
        let (time, busy, speed) = match self.step_time().filter(|_| self.is_by_steps()) {
            Some(step) => (step, self.sum(0, |it| it.working), change("time a step", step)),
            None => {
                let time = self.ratio(|it| (it.time, it.launches));
                (time, self.sum(0, |it| it.time), change("speed", self.speed()))
            }
        };
        let cores = self.sum(0, |it| it.cpu) / busy;
        let changes = format!("against spin, {} and {speed}", change("CPU", self.cpu()));
        let doubt = self.doubt().unwrap_or_default();
        match choose(Effect::default(), effect([self.cpu(), time]), cores) {
            Choice::Spin => {
                (Mode::Spin, format!("Nap is not clearly worth it here: {changes}.{doubt}"))
            }
            _ => (Mode::Nap, format!("Use --mode nap: {changes}.{doubt}")),
        }
    }

    /// A server with many threads, or one that is short of CPU, looks busy although requests set its rate.
    fn doubt(&self) -> Option<String> {
        if self.is_by_steps() || self.launch_rate().differs_from(1.0) {
            return None;
        }
        let Some(step) = self.step_time() else {
            return self.0.is_short_of_cpu.then(|| {
                " The job is short of CPU, so if requests set its rate, a change in their time is not seen.".into()
            });
        };
        let change = change("time a step", step);
        step.differs_from(1.0)
            .then(|| format!(" If requests set the job's rate, go by this instead: {change}."))
    }

    pub fn json(&self) -> Value {
        let (mode, advice) = self.advice();
        let mut json = output::json(&self.rows(), Some(mode), &advice);
        for side in [0, 1] {
            json["rows"][side]["launches_per_s"] = self.launches_a_second(side).into();
            json["rows"][side]["step_s"] = self.step_time().map(|_| self.step(side)).into();
        }
        json["speed_basis"] = if self.is_by_steps() { "steps" } else { "launches" }.into();
        for (name, ratio) in [
            ("speed", Some(self.speed())),
            ("cpu", Some(self.cpu())),
            ("step_time", self.step_time()),
        ] {
            json[format!("{name}_ratio")] = ratio.map(|it| it.mean).into();
            json[format!("{name}_ratio_error")] = ratio.map(|it| it.margin).into();
        }
        json
    }

    pub fn text(&self) -> String {
        let line = |name: &str, figure: &dyn Fn(usize) -> String, ratio: Estimate| {
            let noise = if ratio.differs_from(1.0) { "" } else { ", within the noise" };
            let (change, error) = (100.0 * (ratio.mean - 1.0), 100.0 * ratio.margin);
            format!(
                "{name:<18}{:>10}{:>10}  {change:+6.1}% ± {error:.1}{noise}\n",
                figure(0),
                figure(1)
            )
        };
        let cores = |side| 100.0 * self.sum(side, |it| it.cpu) / self.sum(side, |it| it.time);
        let mut text = format!("{:>28}{:>10}   change\n", "spin", "nap");
        let rate = |side| format!("{:.1}", self.launches_a_second(side));
        text += &line("launches a second", &rate, self.launch_rate());
        if let Some(step) = self.step_time() {
            text +=
                &line("time of a step", &|side| format!("{:.3}ms", 1e3 * self.step(side)), step);
        }
        text += &line("CPU, of a core", &|side| format!("{:.1}%", cores(side)), self.cpu());
        text += &format!(
            "\nErrors hold 19 times in 20, from {} rounds. The change in CPU is for the same work.\n",
            self.0.rounds.len()
        );
        if self.is_by_steps() {
            text += "The job is often idle, so its rate is that of its requests, and its speed is judged by a step.\n";
        }
        text + &self.advice().1
    }
}
