//! Measured figures with their error, by Student's t at 95%.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The true figure lies within the margin of the mean, 19 times in 20.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Estimate {
    pub mean: f64,
    pub margin: f64,
}

/// One measurement of a rate: so much of one thing `per` so much of another.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Rate {
    pub amount: f64,
    pub per: f64,
}

impl Estimate {
    /// A figure whose error is not known, or is none.
    pub fn exact(mean: f64) -> Self {
        Self { mean, margin: 0.0 }
    }

    /// The mean of so many measurements with this standard deviation. One alone has an infinite margin.
    pub fn of_mean(mean: f64, spread: f64, count: usize) -> Self {
        let t = StudentsT::new(0.0, 1.0, count as f64 - 1.0).map(|it| it.inverse_cdf(0.975));
        Self { mean, margin: t.map_or(f64::INFINITY, |t| t * spread / (count as f64).sqrt()) }
    }

    /// One rate over another, from rounds in which both were measured. What changes between rounds cancels out.
    pub fn of_ratio(rounds: impl Iterator<Item = [Rate; 2]> + Clone) -> Self {
        let sums = [0, 1].map(|side| Rate {
            amount: rounds.clone().map(|it| it[side].amount).sum(),
            per: rounds.clone().map(|it| it[side].per).sum(),
        });
        // How much one round moves the logarithm of a side's rate.
        let pull = |it: Rate, sum: Rate| it.amount / sum.amount - it.per / sum.per;
        let pulls = rounds.clone().map(|[a, b]| pull(a, sums[0]) - pull(b, sums[1]));
        let count = rounds.clone().count();
        let spread = (pulls.map(|it| it * it).sum::<f64>() / (count as f64 - 1.0)).sqrt();
        let ratio = sums[0].amount / sums[0].per / (sums[1].amount / sums[1].per);
        Self::of_mean(ratio, ratio * spread * count as f64, count)
    }

    /// This figure times a factor, plus an offset.
    pub fn scaled(self, factor: f64, offset: f64) -> Self {
        Self { mean: factor * self.mean + offset, margin: factor.abs() * self.margin }
    }

    /// The sum of two, whose errors may have the same cause.
    pub fn plus(self, other: Self) -> Self {
        Self { mean: self.mean + other.mean, margin: self.margin + other.margin }
    }

    /// Whether it is more than the other by over `least`, and by more than the noise.
    pub fn exceeds(self, other: Self, least: f64) -> bool {
        self.mean - other.mean > least.max(self.margin.hypot(other.margin))
    }

    /// Whether it differs from a figure by more than the noise.
    pub fn differs_from(self, figure: f64) -> bool {
        (self.mean - figure).abs() > self.margin
    }

    /// Its size, or zero if that lies within the noise or is negative.
    pub fn clear(self) -> f64 {
        if self.exceeds(Self::default(), 0.0) { self.mean } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus as Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_margin_is_the_tables_critical_value_in_standard_errors() {
        for (count, critical) in [(2, 12.706), (5, 2.776), (31, 2.042), (1, f64::INFINITY)] {
            let margin = Estimate::of_mean(0.0, (count as f64).sqrt(), count).margin;
            assert!(margin == critical || (margin - critical).abs() < 1e-3, "{margin}");
        }
    }

    #[test]
    fn a_ratio_lies_within_its_margin_nineteen_times_in_twenty_however_the_rounds_drift() {
        let rng = &mut Rng::seed_from_u64(1);
        let mut is_within = || {
            let rounds = Vec::from_iter((0..12).map(|_| {
                let drift = rng.random_range(0.8..1.2);
                [0.9, 1.0].map(|rate| {
                    let per = rng.random_range(0.9..1.1);
                    Rate { amount: rate * drift * per * rng.random_range(0.97..1.03), per }
                })
            }));
            let ratio = Estimate::of_ratio(rounds.into_iter());
            !ratio.differs_from(0.9) && ratio.margin < 0.05
        };
        let within = (0..1000).filter(|_| is_within()).count();
        assert!((925..975).contains(&within), "{within}");
    }
}
