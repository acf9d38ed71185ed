//! How a key's run time depends on the size of its work: as it did for the nearest sizes on either side.
//!
//! Unless that guess does far better than repeating the last wait, the size tells nothing.

use super::estimate::push;

/// The waits that are remembered. With fewer, it stays unclear for more sizes which side of a step they are on.
const SAMPLES: usize = 256;

/// Waits whose logarithms of size and of run time are both this near to a neighbour's are averaged with it, which
/// takes out most of its noise.
const ALIKE: f32 = 0.12;

/// A size comes to be believed when its error is under this share of that of repeating the last wait, and is dropped
/// above twice that. A size that is noise gives more.
const TELLING: f32 = 0.3;

pub(super) struct Sizing {
    /// Logarithms, latest first.
    sizes: [f32; SAMPLES],
    times: [f32; SAMPLES],
    len: usize,
    /// The mean errors of the last few guesses: by size, and by repeating.
    errors: [f32; 2],
    pub is_telling: bool,
}

impl Sizing {
    pub const EMPTY: Self = Self {
        sizes: [0.0; SAMPLES],
        times: [0.0; SAMPLES],
        len: 0,
        errors: [0.0; 2],
        is_telling: false,
    };

    /// The run time of this size, once there has been a wait.
    pub fn guess(&self, size: u64) -> Option<f32> {
        let x = (size as f32).ln_1p();
        let samples = || self.sizes.iter().copied().zip(self.times.iter().copied()).take(self.len);
        let side = |sign: f32| {
            let distance = |it: &(f32, f32)| (sign * (it.0 - x) + 0.0).to_bits();
            let nearest = samples().min_by_key(distance).filter(|it| sign * (it.0 - x) >= 0.0)?;
            let is_alike = |it: &(f32, f32)| {
                (it.1 - nearest.1).abs() < ALIKE / 1.5 && distance(it) <= ALIKE.to_bits()
            };
            let add = |sum: [f32; 3], it: (f32, f32)| [sum[0] + it.0, sum[1] + it.1, sum[2] + 1.0];
            // Only the latest count, so that drift is followed.
            let [size, time, count] = samples().filter(is_alike).take(8).fold([0.0; 3], add);
            Some(if count > 0.0 { (size / count, time / count) } else { nearest })
        };
        let (low, high) = (side(-1.0), side(1.0));
        let (low, high) = low.or(high).zip(high.or(low))?;
        let (run, rise) = (high.0 - low.0, high.1 - low.1);
        let is_step = rise.abs() > 3.0 * run + ALIKE / 2.0;
        // At a step, and past all that was seen, too soon is the cheaper mistake.
        let time = match run > 1e-4 && !is_step {
            true => low.1 + rise * (x - low.0) / run,
            false => low.1.min(high.1) + (x - low.0).min(0.0),
        };
        Some(time.exp().max(1.0))
    }

    /// Learns from a wait, and what had been guessed of it.
    pub fn learn(&mut self, size: u64, time: f32, guess: Option<f32>) {
        let time = time.max(1.0).ln();
        if let Some(guess) = guess {
            for (mean, guess) in self.errors.iter_mut().zip([guess.ln(), self.times[0]]) {
                // One stall must decide nothing.
                *mean += ((time - guess).abs().min(0.5) - *mean) / self.len.min(8) as f32;
            }
            // The smallest errors are a run time's own scatter, and none is better than another.
            let share = (self.errors[0] + 0.004) / self.errors[1];
            if self.is_telling && share > 2.0 * TELLING {
                // Its meaning has changed, and what was learned would only mislead.
                *self = Self::EMPTY;
            }
            self.is_telling |= share < TELLING && self.len >= 4;
        }
        push(&mut self.sizes, (size as f32).ln_1p());
        push(&mut self.times, time);
        self.len = (self.len + 1).min(SAMPLES);
    }
}
