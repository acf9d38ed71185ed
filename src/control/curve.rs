//! The chance that the work is still running, as a function of time.
//!
//! The curve is linear between knots, and starts at 1. Past everything that was foreseen it has a
//! *tail*, in which the chance halves each time the overrun quadruples. The hazard then falls as
//! 1/t, so polls thin out instead of becoming a spin.

/// The tail doubles its reach at each knot. This many knots take it past any real wait.
const TAIL_KNOTS: usize = 36;

/// Knots closer together than this tell the schedule nothing, and only lengthen its searches.
const RESOLUTION: f64 = 1.0;

/// A moment on the curve.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Point {
    pub time: f64,
    /// The chance that the work is still running.
    pub running: f64,
    /// The integral of that chance from the origin: the expected CPU of spinning until now.
    pub area: f64,
}

impl Point {
    /// The expected time for which finished work lies unnoticed between a miss here and the next
    /// poll at `next`. Like `running`, it is not conditioned on the miss.
    pub fn overdue(self, next: Point) -> f64 {
        self.running * (next.time - self.time) - (next.area - self.area)
    }

    fn then(self, time: f64, running: f64) -> Point {
        Point {
            time,
            running,
            area: self.area + (self.running + running) / 2.0 * (time - self.time),
        }
    }
}

/// The share of a tail that is still running at `overrun`, given the length of its first stretch.
pub(super) fn tail_running(overrun: f64, scale: f64) -> f64 {
    (scale / (scale + overrun.max(0.0))).sqrt()
}

#[derive(Debug)]
pub(super) struct Curve {
    knots: Vec<Point>,
}

const ORIGIN: Point = Point { time: 0.0, running: 1.0, area: 0.0 };

impl Default for Curve {
    fn default() -> Self {
        let mut curve = Self { knots: Vec::with_capacity(1 + super::forecast::EDGES + TAIL_KNOTS) };
        curve.knots.push(ORIGIN);
        curve
    }
}

impl Curve {
    /// Makes the curve from `(time, running)` pairs in order of time, and a tail.
    pub fn set(&mut self, knots: impl Iterator<Item = (f64, f64)>, tail_scale: f64) {
        self.knots.truncate(1);
        let mut last = ORIGIN;
        let mut knots = knots.peekable();
        while let Some((time, running)) = knots.next() {
            if knots.peek().is_none_or(|next| next.0 - last.time >= RESOLUTION) {
                last = last.then(time, running);
                self.knots.push(last);
            }
        }
        let mut stretch = tail_scale;
        self.knots.extend((0..TAIL_KNOTS).map(|_| {
            last = last.then(last.time + stretch, last.running * std::f64::consts::FRAC_1_SQRT_2);
            stretch *= 2.0;
            last
        }));
    }

    /// Makes the curve of work whose end is known to a couple of microseconds.
    pub fn set_certain(&mut self, end: f64) {
        self.set([((end - 2.0).max(0.0), 1.0), (end + 2.0, 0.05)].into_iter(), 10.0);
    }

    /// Whether this time is in the tail.
    pub fn is_unforeseen(&self, time: f64) -> bool {
        time >= self.knots[self.knots.len().saturating_sub(TAIL_KNOTS + 1)].time
    }

    pub fn at(&self, time: f64) -> Point {
        match self.segment(|knot| knot.time <= time) {
            (from, Some(to)) => {
                let share = (time - from.time) / (to.time - from.time);
                from.then(time, from.running + (to.running - from.running) * share)
            }
            (last, None) => last.then(time, last.running),
        }
    }

    /// The moment by which work that was running at `now` has ended with the given chance.
    pub fn when_ended(&self, now: Point, chance: f64) -> Point {
        let running = now.running * (1.0 - chance);
        match self.segment(|knot| knot.running > running) {
            (from, Some(to)) => {
                let share = (from.running - running) / (from.running - to.running);
                from.then(from.time + (to.time - from.time) * share, running)
            }
            (last, None) => last.then(2.0 * last.time.max(now.time), last.running),
        }
    }

    /// The moment at which a poll would be `lateness` late on average, after a miss at `now`.
    pub fn when_late_by(&self, now: Point, lateness: f64) -> f64 {
        let overdue = lateness * now.running;
        let (from, to) = self.segment(|&knot| knot.time <= now.time || now.overdue(knot) < overdue);
        let Some(to) = to else { return f64::INFINITY };
        let from = if from.time < now.time { now } else { from };
        // Within the segment, overdue time grows as `ended·x + density·x²/2`.
        let ended = now.running - from.running;
        let density = (from.running - to.running) / (to.time - from.time);
        let missing = overdue - now.overdue(from);
        let step = 2.0 * missing / (ended + (ended * ended + 2.0 * density * missing).sqrt());
        // `min` also discards the NaN that a segment without length gives.
        (from.time + step).min(to.time)
    }

    /// The last knot that is `before`, and the one after it.
    fn segment(&self, before: impl Fn(&Point) -> bool) -> (Point, Option<Point>) {
        let next = self.knots.partition_point(before).max(1);
        (self.knots[next - 1], self.knots.get(next).copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uniform_from_100_to_200() -> Curve {
        let mut curve = Curve::default();
        curve.set([(100.0, 1.0), (200.0, 1e-9)].into_iter(), 10.0);
        curve
    }

    #[test]
    fn quantiles_are_conditioned_on_the_miss() {
        let curve = uniform_from_100_to_200();
        assert!((curve.when_ended(curve.at(0.0), 0.5).time - 150.0).abs() < 1e-3);
        assert!((curve.when_ended(curve.at(180.0), 0.5).time - 190.0).abs() < 1e-3);
    }

    #[test]
    fn the_gap_for_a_given_lateness_is_that_of_the_inspection_problem() {
        let curve = uniform_from_100_to_200();
        // The hazard is 1/100 at the start, and 1/50 halfway.
        assert!((curve.when_late_by(curve.at(0.0), 2.0) - 120.0).abs() < 1e-3);
        assert!((curve.when_late_by(curve.at(150.0), 1.0) - 160.0).abs() < 1e-3);
    }

    #[test]
    fn gaps_grow_in_the_tail() {
        let curve = uniform_from_100_to_200();
        let gap = |time| curve.when_late_by(curve.at(time), 2.0) - time;
        assert!(gap(1e3) > 50.0 && gap(1e5) > 5.0 * gap(1e3) && gap(1e7) > 5.0 * gap(1e5));
    }
}
