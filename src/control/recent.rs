//! The last few values of a measurement: in order of age, or sorted for quantiles that one spike cannot move.

#[derive(Clone, Debug)]
pub(super) struct Recent<const N: usize> {
    /// In order of arrival, as a ring.
    arrived: [f32; N],
    sorted: [f32; N],
    len: usize,
    next: usize,
}

impl<const N: usize> Default for Recent<N> {
    fn default() -> Self {
        Self { arrived: [0.0; N], sorted: [0.0; N], len: 0, next: 0 }
    }
}

impl<const N: usize> Recent<N> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, value: f64) {
        let value = value as f32;
        let mut hole = self.len;
        if self.len == N {
            let oldest = self.arrived[self.next];
            hole = self.sorted.iter().position(|&kept| kept == oldest).unwrap_or(0);
        } else {
            self.len += 1;
        }
        while hole > 0 && self.sorted[hole - 1] > value {
            self.sorted[hole] = self.sorted[hole - 1];
            hole -= 1;
        }
        while hole + 1 < self.len && self.sorted[hole + 1] < value {
            self.sorted[hole] = self.sorted[hole + 1];
            hole += 1;
        }
        self.sorted[hole] = value;
        self.arrived[self.next] = value;
        self.next = (self.next + 1) % N;
    }

    /// The value nearest to this share of the way from least to greatest, rounding down on a tie.
    /// Zero while there are no values.
    pub fn quantile(&self, share: f64) -> f64 {
        f64::from(self.sorted[(self.len.saturating_sub(1) as f64 * share + 0.49) as usize])
    }
}

/// Puts a new figure first, and drops the last.
pub(super) fn push<const N: usize>(figures: &mut [f32; N], new: f32) {
    figures.copy_within(..N - 1, 1);
    figures[0] = new;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_cover_only_the_latest_values() {
        let mut recent = Recent::<3>::default();
        let values = [9.0, 1.0, 5.0, 5.0, 7.0, 0.0, 8.0, 2.0, 2.0];
        for (index, &value) in values.iter().enumerate() {
            recent.push(value);
            if index >= 2 {
                let mut window = values[index - 2..=index].to_vec();
                window.sort_by(f64::total_cmp);
                assert_eq!([0.0, 0.5, 1.0].map(|share| recent.quantile(share)), window[..]);
            }
        }
    }
}
