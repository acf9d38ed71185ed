//! How a key's run time depends on the size of its work, if it does.
//!
//! Three *fits* each say what a size should take, and the one that has lately been right is believed:
//!
//! - a *parabola* through all recent waits, which covers flat, linear and quadratic work;
//! - a *line* between the waits of the nearest sizes on either side, for any other smooth curve;
//! - a *step* between those two. It names both of their levels, since either may be the one.
//!
//! A fourth guess ignores the size, and repeats the last wait. Unless a fit does far better than that, the size
//! tells nothing.

use std::array::from_fn;

use super::recent::push;

/// The waits that are remembered. With fewer, it stays unclear for more sizes which step they are on.
const SAMPLES: usize = 256;

/// The number of waits over which the parabola is averaged. It leaves a fifth of one wait's noise.
const MEMORY: f64 = 64.0;

/// The number of waits over which errors are averaged, and so about how soon a change is noticed.
const ERROR_MEMORY: f32 = 8.0;

/// The same for choosing among the fits. A line is as good as a step until a size falls on one, which is rare.
const CHOICE_MEMORY: f32 = 32.0;

/// An error is the logarithm of a ratio, but at most this, so that one stall decides nothing.
const MAX_ERROR: f32 = 0.5;

/// A size comes to be believed when its fit has less than the first share of the fourth guess's error, and is
/// dropped above the second. A size that is noise gives half or more.
const TELLING: (f32, f32) = (0.3, 0.45);

/// Errors under this are a run time's own scatter, and none is better than another.
const SCATTER: f32 = 0.004;

/// The share of a step's height that counts as its error, since it has to be polled at both ends.
const AMBIGUITY: f32 = 0.1;

/// Run times within this share of each other are on one step.
const SAME_STEP: f32 = 0.06;

const FITS: usize = 3;

/// The two run times that a size may take. They differ only at a step.
pub(super) type Guess = [f32; 2];

/// The time of a guess that is nearest to what happened.
pub(super) fn nearest([low, high]: Guess, time: f32) -> f32 {
    if time * time < low * high { low.min(high) } else { low.max(high) }
}

fn error(guess: f32, time: f32) -> f32 {
    (time / guess).ln().abs().min(MAX_ERROR)
}

/// Eight folds side by side, which run as vectors.
fn lanes(values: &[f32; SAMPLES], start: f32, fold: impl Fn(f32, f32) -> f32) -> [f32; 8] {
    values.chunks_exact(8).fold([start; 8], |all, next| from_fn(|lane| fold(all[lane], next[lane])))
}

/// Weighted least squares of relative errors, in sizes that count from the first.
#[derive(Default)]
struct Parabola {
    powers: [f64; 5],
    times: [f64; 3],
}

impl Parabola {
    fn add(&mut self, x: f64, time: f64, scale: f64) {
        let (kept, weight) = (1.0 - MEMORY.recip(), (scale * scale).recip());
        self.powers = from_fn(|n| kept * self.powers[n] + weight * x.powi(n as i32));
        self.times = from_fn(|n| kept * self.times[n] + weight * time * x.powi(n as i32));
    }

    /// By elimination, one power after another. One that the sizes so far cannot tell apart is left out.
    fn at(&self, x: f64) -> f64 {
        let mut rows: [[f64; 4]; 3] =
            from_fn(|n| [self.powers[n], self.powers[n + 1], self.powers[n + 2], self.times[n]]);
        let (mut basis, mut time) = ([1.0, x, x * x], 0.0);
        for n in 0..3 {
            let pivot = rows[n];
            if pivot[n] <= 1e-11 * self.powers[2 * n] {
                break;
            }
            time += basis[n] * pivot[3] / pivot[n];
            for later in n + 1..3 {
                let share = pivot[later] / pivot[n];
                rows[later] = from_fn(|column| rows[later][column] - share * pivot[column]);
                basis[later] -= share * basis[n];
            }
        }
        time
    }
}

pub(super) struct Sizing {
    first: f64,
    parabola: Parabola,
    /// Latest first. The rest are not numbers, and so fail every comparison.
    sizes: [f32; SAMPLES],
    times: [f32; SAMPLES],
    len: usize,
    errors: [f32; FITS],
    lasting_errors: [f32; FITS],
    blind_error: f32,
    is_telling: bool,
}

impl Sizing {
    pub fn new(first: u64) -> Self {
        Self {
            first: first as f64 + 1.0,
            parabola: Parabola::default(),
            sizes: [f32::NAN; SAMPLES],
            times: [f32::NAN; SAMPLES],
            len: 0,
            errors: [0.0; FITS],
            lasting_errors: [0.0; FITS],
            blind_error: 0.0,
            is_telling: false,
        }
    }

    pub fn is_telling(&self) -> bool {
        self.is_telling
    }

    /// What the best fit says, once there has been a wait.
    pub fn guess(&self, size: u64) -> Option<Guess> {
        self.guesses(size).map(|guesses| guesses[self.best()])
    }

    fn best(&self) -> usize {
        let errors = self.lasting_errors;
        (0..FITS).min_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or(0)
    }

    fn place(&self, size: u64) -> f64 {
        (size as f64 + 1.0) / self.first - 1.0
    }

    fn guesses(&self, size: u64) -> Option<[Guess; FITS]> {
        let x = size as f32 + 1.0;
        let below =
            lanes(&self.sizes, 0.0, |most, it| if it <= x && it > most { it } else { most });
        let above = lanes(
            &self.sizes,
            f32::MAX,
            |least, it| if it >= x && it < least { it } else { least },
        );
        let sides =
            [below.into_iter().fold(0.0, f32::max), above.into_iter().fold(f32::MAX, f32::min)]
                .map(|size| {
                    Some((size, self.times[self.sizes.iter().position(|&it| it == size)?]))
                });
        let (below, above) = (sides[0].or(sides[1])?, sides[1].or(sides[0])?);
        let line = if above.0 > below.0 {
            below.1 * (above.1 / below.1).powf((x / below.0).ln() / (above.0 / below.0).ln())
        } else {
            // Past all that was seen, too soon is the cheaper mistake.
            below.1 * (x / below.0).min(1.0)
        };
        let parabola = self.parabola.at(self.place(size)) as f32;
        // The comparisons also discard what is not a number.
        let sane = |time: f32| if time > 1.0 { time.min(1e10) } else { 1.0 };
        Some(
            [[parabola; 2], [line; 2], [below.1, above.1].map(|time| self.level(time))]
                .map(|guess| guess.map(sane)),
        )
    }

    /// The mean of the run times that are on one step with this one, which has less noise than any of them.
    fn level(&self, time: f32) -> f32 {
        let is_near = |other: f32| (other - time).abs() <= SAME_STEP * time;
        let sums = lanes(&self.times, 0.0, |sum, it| sum + if is_near(it) { it } else { 0.0 });
        let counts = lanes(&self.times, 0.0, |count, it| count + f32::from(is_near(it)));
        sums.iter().sum::<f32>() / counts.iter().sum::<f32>()
    }

    /// Learns from a wait, and returns what had been guessed of it.
    pub fn learn(&mut self, size: u64, time: f32) -> Option<Guess> {
        let (time, mut scale) = (time.max(1.0), time.max(1.0));
        let guesses = self.guesses(size);
        let guessed = guesses.map(|guesses| guesses[self.best()]);
        if let Some(guesses) = guesses {
            let follow = |mean: &mut f32, now: f32, memory: f32| {
                *mean += (now - *mean) / (self.len as f32).min(memory);
            };
            for (fit, guess) in guesses.into_iter().enumerate() {
                let now = error(nearest(guess, time), time) + AMBIGUITY * error(guess[0], guess[1]);
                follow(&mut self.errors[fit], now, ERROR_MEMORY);
                follow(&mut self.lasting_errors[fit], now, CHOICE_MEMORY);
            }
            follow(&mut self.blind_error, error(self.times[0], time), ERROR_MEMORY);
            let share = (self.errors[self.best()] + SCATTER) / self.blind_error;
            if self.is_telling && share > TELLING.1 {
                // Its meaning has changed, and what was learned would only mislead.
                *self = Self::new(size);
            } else if self.is_telling {
                // An early exit would otherwise outweigh all other waits.
                scale = time.max(guesses[self.best()][0]);
            } else {
                self.is_telling = share < TELLING.0 && self.len >= 4;
            }
        }
        self.parabola.add(self.place(size), time.into(), scale.into());
        push(&mut self.sizes, size as f32 + 1.0);
        push(&mut self.times, time);
        self.len = (self.len + 1).min(SAMPLES);
        guessed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sizes from 100 to 9,999, in no order.
    fn sizes() -> impl Iterator<Item = u64> {
        (1..200_u64).map(|n| 100 + (n * n * 7919 + n * 104_729) % 9900)
    }

    fn taught(time: impl Fn(f32) -> f32) -> Sizing {
        let mut sizing = Sizing::new(100);
        sizes().for_each(|size| _ = sizing.learn(size, time(size as f32)));
        sizing
    }

    #[test]
    fn lines_parabolas_roots_and_steps_are_followed() {
        let curves: [fn(f32) -> f32; 4] = [
            |size| 30.0 + size,
            |size| 50.0 + size * size / 1e4,
            |size| 20.0 * size.sqrt(),
            |size| 500.0 * (size / 2500.0).ceil(),
        ];
        for (index, time) in curves.into_iter().enumerate() {
            let sizing = taught(time);
            for size in [1234, 4321, 8765] {
                let time = time(size as f32);
                let guess = sizing.guess(size).unwrap();
                assert!(sizing.is_telling() && error(nearest(guess, time), time) < 0.01, "{index}");
            }
        }
    }

    #[test]
    fn a_size_tells_nothing_of_flat_or_unrelated_times() {
        assert!(!taught(|_| 700.0).is_telling());
        assert!(!taught(|size| 100.0 + (size * 977.0) % 1013.0).is_telling());
    }

    #[test]
    fn any_size_has_a_finite_guess() {
        let mut sizing = taught(|size| size);
        for size in [0, u64::MAX, 1, u64::MAX - 1, 0] {
            assert!(sizing.guess(size).unwrap().iter().all(|time| (1.0..=1e10).contains(time)));
            sizing.learn(size, 0.0);
        }
    }
}
