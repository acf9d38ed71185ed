//! A figure that is learned from its last few measurements, and expires.
//!
//! Its clock is what waiting has cost so far, the *total*. A way of waiting that was once found dear is no longer
//! measured. When that finding expires it is taken to be cheap again, and so gets another trial.

/// A figure counts from this many measurements on, so that one hiccup cannot be its median.
const ENOUGH: usize = 3;

/// It expires once waiting has cost this many times what a new trial may. Trials then add one part in this many.
const PATIENCE: f64 = 300.0;

#[derive(Clone, Copy)]
pub(super) struct Estimate<const N: usize = 8> {
    /// Latest first, and from least to greatest.
    arrived: [f32; N],
    sorted: [f32; N],
    len: usize,
    expires: f64,
}

impl<const N: usize> Default for Estimate<N> {
    fn default() -> Self {
        Self { arrived: [0.0; N], sorted: [0.0; N], len: 0, expires: 0.0 }
    }
}

impl<const N: usize> Estimate<N> {
    /// Adds a measurement of a kind that costs `trial` to take. Returns whether that has made it count.
    pub fn add(&mut self, value: f64, total: f64, trial: f64) -> bool {
        let kept = if total < self.expires { self.len } else { 0 };
        let oldest = || self.sorted.iter().position(|&it| it == self.arrived[N - 1]).unwrap_or(0);
        let mut place = if kept == N { oldest() } else { kept };
        (self.len, self.expires) = (N.min(kept + 1), total + PATIENCE * ENOUGH as f64 * trial);
        push(&mut self.arrived, value as f32);
        self.sorted[place] = value as f32;
        while place > 0 && self.sorted[place - 1] > self.sorted[place] {
            self.sorted.swap(place - 1, place);
            place -= 1;
        }
        while place + 1 < self.len && self.sorted[place + 1] < self.sorted[place] {
            self.sorted.swap(place, place + 1);
            place += 1;
        }
        self.len == ENOUGH
    }

    /// Itself, if it has enough measurements and has not expired.
    pub fn current(&self, total: f64) -> Option<&Self> {
        (self.len >= ENOUGH && total < self.expires).then_some(self)
    }

    /// The measurement nearest to this share of the way from least to greatest, or zero if there is none.
    pub fn quantile(&self, share: f64) -> f64 {
        f64::from(self.sorted[(self.len.saturating_sub(1) as f64 * share + 0.49) as usize])
    }
}

/// Puts a new figure first, and drops the last.
pub(super) fn push<const N: usize>(figures: &mut [f32; N], new: f32) {
    figures.copy_within(..N - 1, 1);
    figures[0] = new;
}
