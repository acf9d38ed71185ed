//! How late waits were, in buckets that several threads can add to.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A bucket is chosen by a number's exponent and the first three bits of its fraction, so it is at most an eighth wide.
const DROPPED_BITS: u32 = 20;

/// They reach from a quarter of a microsecond to 16 s.
const LEAST: f32 = 1.0 / (1 << 22) as f32;
const BUCKETS: usize = 26 * 8;

#[repr(C)]
pub(super) struct Histogram([AtomicU64; BUCKETS]);

impl Histogram {
    pub fn add(&self, seconds: f64) {
        let place = ((seconds as f32).max(LEAST).to_bits() - LEAST.to_bits()) >> DROPPED_BITS;
        self.0[(place as usize).min(BUCKETS - 1)].fetch_add(1, Relaxed);
    }

    pub fn read(&self) -> Lateness {
        Lateness(self.0.iter().map(|count| count.load(Relaxed) as f64).collect())
    }
}

/// The number of waits in each bucket.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lateness(Vec<f64>);

impl Lateness {
    /// The end of the bucket that this share of all the waits were in or below, in seconds.
    pub fn quantile<'a>(all: impl Iterator<Item = &'a Self> + Clone, share: f64) -> Option<f64> {
        let count = |place: usize| all.clone().filter_map(|it| it.0.get(place)).sum::<f64>();
        let mut left = Some(share * (0..BUCKETS).map(count).sum::<f64>()).filter(|&it| it > 0.0)?;
        let place = (0..BUCKETS).find(|&place| {
            left -= count(place);
            left <= 0.0
        })?;
        Some(f32::from_bits(LEAST.to_bits() + ((place as u32 + 1) << DROPPED_BITS)).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_never_too_low_and_at_most_an_eighth_too_high() {
        let histogram = Histogram([const { AtomicU64::new(0) }; BUCKETS]);
        assert_eq!(Lateness::quantile([histogram.read()].iter(), 0.5), None);
        (3..=997).for_each(|micros| histogram.add(f64::from(micros) * 1e-6));
        [-1.0, f64::NAN, 1e3, 1e99, f64::INFINITY].into_iter().for_each(|it| histogram.add(it));
        for (share, truth) in [(0.01, 10e-6), (0.5, 500e-6), (0.99, 990e-6)] {
            let found = Lateness::quantile([histogram.read(), histogram.read()].iter(), share);
            assert!((truth..=1.125 * truth).contains(&found.unwrap()), "{found:?}");
        }
    }
}
