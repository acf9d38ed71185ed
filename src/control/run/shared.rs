//! Runs that share one thread.
//!
//! After each miss, a run makes an *appointment* for its next look. The run with the earliest one
//! *leads*: it passes the time until then as it would alone, and the others are not touched.

use super::{Run, Scene, Step};
use crate::control::host::MAX_TICK;
use crate::control::schedule::{Look, Pace};

/// An appointment is at least this far ahead, so that even a virtual clock moves between polls.
const MIN_GAP: f64 = 0.5;

/// A run's next look.
#[derive(Clone, Copy)]
pub(crate) struct Appointment {
    made: f64,
    look: Look,
}

impl Appointment {
    /// When it is, by the clock.
    pub fn time(&self) -> f64 {
        self.made + self.look.aim
    }
}

/// How the thread has slept since its caller last ran, whichever run led.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rest(Pace);

impl Run {
    /// The next look, after the last miss.
    pub fn appointment(&self, scene: &Scene<'_>) -> Appointment {
        let miss = scene.curve.at(self.outcome.miss);
        let mut look =
            scene.schedule(self.terms).look(miss, scene.host.wake_up(scene.host.drowsy()));
        // Another run's sleeps end in no poll of this one.
        look.aim = look.aim.clamp(MIN_GAP, self.terms.max_sleep);
        Appointment { made: self.outcome.origin + miss.time, look }
    }

    /// The next step towards an appointment that is still ahead.
    pub fn lead(&mut self, scene: &Scene<'_>, to: Appointment, now: f64, deadline: f64) -> Step {
        if deadline - now > MAX_TICK && std::mem::take(&mut self.wants_test_sleep) {
            return Step::Sleep { length: 1.0 };
        }
        let look = to.look.after(now - to.made);
        let now = (now - self.outcome.origin).max(self.outcome.miss);
        self.pace.drowsy = scene.host.drowsy();
        self.deadline = deadline - self.outcome.origin;
        self.current = scene.schedule(self.terms).move_to(look, scene.curve.at(now), self.pace);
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
