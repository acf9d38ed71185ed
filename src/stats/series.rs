//! Many times in microseconds: their exact mean, and their quantiles to two digits.

use hdrhistogram::Histogram;

/// Up to this many times are kept as they are, which spares a key that is seldom used its histogram.
const FEW: usize = 8;

#[derive(Clone, Debug)]
pub(super) struct Series {
    /// The least time that is told from zero, and the time above which all are alike.
    range: (f64, f64),
    few: [f32; FEW],
    histogram: Option<Histogram<u32>>,
    count: u64,
    sum: f64,
}

impl Series {
    pub fn new(unit: f64, highest: f64) -> Self {
        Self { range: (unit, highest), few: [0.0; FEW], histogram: None, count: 0, sum: 0.0 }
    }

    /// Makes the histogram, after which nothing is allocated.
    pub fn reserve(&mut self) {
        if self.histogram.is_none() {
            self.histogram =
                Histogram::new_with_bounds(1, (self.range.1 / self.range.0) as u64, 2).ok();
            let few = self.few;
            few.iter().take(self.count as usize).for_each(|&time| self.bin(time.into()));
        }
    }

    pub fn record(&mut self, time: f64) {
        match self.few.get_mut(self.count as usize) {
            Some(place) => *place = time as f32,
            None => self.reserve(),
        }
        self.bin(time);
        (self.count, self.sum) = (self.count + 1, self.sum + time);
    }

    fn bin(&mut self, time: f64) {
        if let Some(histogram) = &mut self.histogram {
            histogram.saturating_record((time / self.range.0 + 0.5) as u64);
        }
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.count.max(1) as f64
    }

    pub fn quantile(&self, share: f64) -> f64 {
        let mut full = self.histogram.is_none().then(|| self.clone());
        full.iter_mut().for_each(Self::reserve);
        let histogram = full.as_ref().unwrap_or(self).histogram.as_ref();
        histogram.map_or(0, |histogram| histogram.value_at_quantile(share)) as f64 * self.range.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_right_before_and_after_the_histogram_is_made() {
        let mut series = Series::new(1.0, 1e6);
        for time in 1..=20 {
            series.record(time.into());
            assert_eq!([0.0, 1.0].map(|share| series.quantile(share)), [1.0, time.into()]);
        }
        assert_eq!((series.quantile(0.5), series.mean()), (10.0, 10.5));
    }
}
