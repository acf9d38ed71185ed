//! Repeated measurements of one time, and whether two sets of them differ.

/// Seconds, from each run. There is at least one.
#[derive(Clone, Debug, Default)]
pub struct Sample(pub Vec<f64>);

impl Sample {
    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    /// The standard deviation, which one run does not have.
    pub fn spread(&self) -> Option<f64> {
        let mean = self.mean();
        let squares: f64 = self.0.iter().map(|time| (time - mean).powi(2)).sum();
        (self.0.len() > 1).then(|| (squares / (self.0.len() - 1) as f64).sqrt())
    }

    pub fn range(&self) -> (f64, f64) {
        self.0
            .iter()
            .fold((f64::INFINITY, 0.0), |(least, most), &time| (time.min(least), time.max(most)))
    }

    /// How much more this is than another of as many runs, as a share of that, or `None` if the difference is
    /// within the noise: by Student's test at 95%.
    pub fn change_from(&self, other: &Self) -> Option<f64> {
        let runs = self.0.len() as f64;
        let error = self.spread()?.hypot(other.spread()?) / runs.sqrt();
        // This is within 3% of the tables' value.
        let freedom = 2.0 * runs - 2.0;
        let critical = 1.96 + 2.2 / freedom + 4.9 / freedom.powi(2);
        let difference = self.mean() - other.mean();
        (difference.abs() > critical * error && other.mean() > 0.0)
            .then(|| difference / other.mean())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_counts_from_about_the_tables_critical_value() {
        for (runs, critical) in [(2, 4.303), (3, 2.776), (5, 2.306), (16, 2.042)] {
            let base = Sample((0..runs).map(|run| 100.0 + f64::from(run)).collect());
            let error = base.spread().unwrap() * (2.0 / f64::from(runs)).sqrt();
            let shifted =
                |by: f64| Sample(base.0.iter().map(|time| time + by * critical * error).collect());
            assert_eq!(shifted(0.97).change_from(&base), None);
            assert!(shifted(1.03).change_from(&base).unwrap() > 0.0);
            assert!(shifted(-1.03).change_from(&base).unwrap() < 0.0);
        }
    }
}
