//! The chance that the work is still running, as a function of time.
//!
//! The curve is linear between knots, and starts at 1. Past its last knot it has a *tail*, in which
//! the chance halves each time the overrun quadruples. The hazard then falls as 1/t, so polls thin out
//! instead of becoming a spin.

use std::f64::consts::FRAC_1_SQRT_2;

pub(super) const MAX_KNOTS: usize = 129;

/// A knot is left out if that changes the expected lateness of a poll by less than this many
/// microseconds. It would tell the schedule nothing, and only lengthen its searches.
const RESOLUTION: f64 = 0.1;

/// The share of a tail that is still running at `overrun`, given the length of its first piece.
pub(super) fn tail_running(overrun: f64, scale: f64) -> f64 {
    (scale / (scale + overrun.max(0.0))).sqrt()
}

/// A straight part of the curve, for work that was running at some earlier miss.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub from: f64,
    pub length: f64,
    /// The chance that the work has ended since the miss: by the start of the piece, and within it.
    pub ended: f64,
    pub ending: f64,
}

impl Piece {
    /// The expected time within its first `length` for which finished work lies unnoticed.
    fn overdue(self, length: f64) -> f64 {
        length * (self.ended + 0.5 * self.ending * length / self.length)
    }
}

pub(crate) struct Curve {
    /// Times and chances.
    knots: [(f32, f32); MAX_KNOTS],
    len: usize,
    tail_scale: f64,
}

impl Curve {
    /// A curve that is all tail.
    pub(super) fn new(tail_scale: f64) -> Self {
        Self { knots: [(0.0, 1.0); MAX_KNOTS], len: 1, tail_scale }
    }

    /// Makes the curve from `(time, running)` pairs in order of time, and a tail.
    pub(super) fn set(&mut self, knots: impl Iterator<Item = (f64, f64)>, tail_scale: f64) {
        (self.len, self.tail_scale) = (1, tail_scale);
        let mut knots = knots.take(MAX_KNOTS - 1).peekable();
        while let Some((time, running)) = knots.next() {
            let last = self.knots[self.len - 1];
            let bends = knots.peek().is_none_or(|next| {
                let (from, fall) = (f64::from(last.0), |running| f64::from(last.1) - running);
                let area = (time - from) * fall(next.1) - (next.0 - from) * fall(running);
                area.abs() >= 2.0 * RESOLUTION * running
            });
            if bends && time as f32 > last.0 {
                self.knots[self.len] = (time as f32, (running as f32).clamp(1e-9, last.1));
                self.len += 1;
            }
        }
    }

    /// Whether this time is in the tail.
    pub(super) fn is_unforeseen(&self, time: f64) -> bool {
        time >= self.knots[self.len - 1].0.into()
    }

    /// Follows the curve from a miss until `visit` has an answer, which it must have in the end.
    pub(super) fn follow<T>(&self, miss: f64, mut visit: impl FnMut(Piece) -> Option<T>) -> T {
        let knots = &self.knots[..self.len];
        let mut next = knots.partition_point(|knot| f64::from(knot.0) <= miss).max(1);
        let wide = |knot: (f32, f32)| (f64::from(knot.0), f64::from(knot.1));
        let (mut from, mut stretch, mut scale) = (wide(knots[next - 1]), self.tail_scale, 0.0);
        loop {
            let to = knots.get(next).copied().map(wide).unwrap_or_else(|| {
                stretch *= 2.0;
                (from.0 + stretch / 2.0, from.1 * FRAC_1_SQRT_2)
            });
            if to.0 > miss {
                if scale == 0.0 {
                    from = (miss, from.1 + (to.1 - from.1) * (miss - from.0) / (to.0 - from.0));
                    scale = from.1.recip();
                }
                let (ended, ending) = (1.0 - from.1 * scale, (from.1 - to.1) * scale);
                let piece = Piece { from: from.0, length: to.0 - from.0, ended, ending };
                if let Some(answer) = visit(piece) {
                    return answer;
                }
            }
            (from, next) = (to, next + 1);
        }
    }

    /// The expected time for which finished work lies unnoticed, between a miss and the next poll.
    pub(super) fn overdue(&self, miss: f64, poll: f64) -> f64 {
        let mut overdue = 0.0;
        self.follow(miss, |piece| {
            let length = (poll - piece.from).clamp(0.0, piece.length);
            overdue += piece.overdue(length);
            (length < piece.length).then_some(overdue)
        })
    }

    /// The moment by which work that was running at a miss has ended with this chance, which is under 1.
    pub fn when_ended(&self, miss: f64, chance: f64) -> f64 {
        self.follow(miss, |piece| {
            let left = chance - piece.ended;
            (left < piece.ending).then(|| piece.from + piece.length * left / piece.ending)
        })
    }

    /// The moment after a miss at which a poll would be `lateness` late on average.
    pub(super) fn when_late_by(&self, miss: f64, lateness: f64) -> f64 {
        let mut left = lateness;
        self.follow(miss, |piece| {
            let whole = piece.overdue(piece.length);
            if whole < left {
                left -= whole;
                return None;
            }
            // Within the piece, overdue time grows as `ended·x + density·x²/2`.
            let Piece { from, length, ended, ending } = piece;
            let step = 2.0 * left / (ended + (ended * ended + 2.0 * left * ending / length).sqrt());
            // `min` also discards the NaN of a piece in which nothing ends.
            Some(from + step.min(length))
        })
    }
}
