//! Runs that share one thread.
//!
//! After each miss, a run makes an *appointment* for its next look. The run with the earliest one
//! *leads*: it passes the time until then as it would alone, and the others are not touched.

use super::{Run, Scene, Step};
use crate::control::host::{Fit, MAX_TICK};
use crate::control::schedule::{Look, Move, Pace};

/// An appointment is at least this far ahead, so that even a virtual clock moves between polls.
const MIN_GAP: f64 = 0.5;

/// A run's next look.
#[derive(Clone, Copy)]
pub(crate) struct Appointment {
    made: f64,
    look: Look,
    /// Whether the timer is coarse, and spinning through the look is cheaper than a tick's lateness.
    needs_spinning: bool,
}

impl Appointment {
    /// When it is, by the clock.
    pub fn time(&self) -> f64 {
        self.made + self.look.aim
    }

    /// The time that no other run may sleep past.
    pub fn wake_by(&self) -> f64 {
        if self.needs_spinning { self.time() } else { f64::INFINITY }
    }
}

/// How the thread has slept since its caller last ran, whichever run led.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rest(Pace);

impl Run {
    /// The next look, after the last miss.
    pub fn appointment(&self, scene: &Scene<'_>) -> Appointment {
        let miss = scene.curve.at(self.outcome.miss);
        let (schedule, nap) = (scene.schedule(self.terms), scene.host.wake_up(scene.host.drowsy()));
        let mut look = schedule.look(miss, nap);
        // Another run's sleeps end in no poll of this one.
        look.aim = look.aim.clamp(MIN_GAP, self.terms.max_sleep);
        let needs_spinning = scene.host.is_coarse()
            && !schedule.beats_spinning(
                scene.curve.at(miss.time + look.aim),
                Fit { length: 1.0, cost: nap },
            );
        Appointment { made: self.outcome.origin + miss.time, look, needs_spinning }
    }

    /// The next step towards an appointment that is still ahead. It ends before `wake_by`.
    pub fn lead(
        &mut self,
        scene: &Scene<'_>,
        to: Appointment,
        now: f64,
        deadline: f64,
        wake_by: f64,
    ) -> Step {
        if deadline - now > MAX_TICK && std::mem::take(&mut self.wants_test_sleep) {
            return Step::Sleep { length: 1.0 };
        }
        let look = to.look.after(now - to.made);
        let now = (now - self.outcome.origin).max(self.outcome.miss);
        self.pace.drowsy = scene.host.drowsy();
        self.deadline = deadline - self.outcome.origin;
        self.current = scene.schedule(self.terms).move_to(look, scene.curve.at(now), self.pace);
        if let Move::Sleep { fit, .. } | Move::LastNap { fit, .. } = self.current
            && now + fit.length + fit.cost.very_late > wake_by - self.outcome.origin
        {
            let length = wake_by - self.outcome.origin - now - fit.cost.very_late;
            self.current = if length >= 1.0 {
                Move::Sleep { fit: Fit { length, ..fit }, again_until: 0.0 }
            } else {
                Move::Spin { until: now + look.aim }
            };
        }
        self.within_deadline(now)
    }

    /// Takes the thread over from the run that had it.
    pub fn take_over(&mut self, rest: Rest) {
        self.pace = rest.0;
    }

    pub fn hand_on(&self) -> Rest {
        Rest(self.pace)
    }
}
