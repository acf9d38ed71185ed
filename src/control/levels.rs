//! Every run time that a key has shown, as a few ranges. Unlike the forecast, they are never forgotten.

/// Within a range, polls are at most this far apart. The promise is 2 ms, and the rest is for work that
/// ends a little sooner than it did before.
const MAX_GAP: f64 = 1.6e3;

/// A range reaches this share and this many microseconds past its longest run time. A miss there does
/// not yet rule the level out.
const OVERHANG: (f64, f64) = (0.05, 200.0);

/// Any more are merged with their nearest neighbours, which only adds polls.
const RANGES: usize = 8;

#[derive(Default)]
pub(crate) struct Levels {
    /// In order and apart, with a place to spare.
    ranges: [(f32, f32); RANGES + 1],
    len: usize,
}

impl Levels {
    /// Notes work that ended at some time between these two.
    pub fn add(&mut self, from: f64, to: f64) {
        let (from, to) = (from as f32, (to * (1.0 + OVERHANG.0) + OVERHANG.1) as f32);
        let place = self.ranges[..self.len].partition_point(|range| range.0 <= from);
        if place > 0 && self.ranges[place - 1].1 >= to {
            return;
        }
        self.ranges.copy_within(place..self.len, place + 1);
        self.ranges[place] = (from, to);
        self.len += 1;
        let gap = |ranges: &[(f32, f32)], next: usize| ranges[next].0 - ranges[next - 1].1;
        while let Some(next) =
            (1..self.len).min_by(|&a, &b| gap(&self.ranges, a).total_cmp(&gap(&self.ranges, b)))
            && (self.len > RANGES || gap(&self.ranges, next) <= 0.0)
        {
            self.ranges[next - 1].1 = self.ranges[next - 1].1.max(self.ranges[next].1);
            self.ranges.copy_within(next + 1..self.len, next);
            self.len -= 1;
        }
    }

    /// About how many polls the ranges call for between two times, besides one at the end.
    pub fn polls_between(&self, from: f64, to: f64) -> f64 {
        let within = |range: &(f32, f32)| to.min(range.1.into()) - from.max(range.0.into());
        let ahead = self.ranges[..self.len].iter().filter(|range| within(range) > 0.0);
        ahead
            .map(|range| (within(range) / MAX_GAP).floor() + f64::from(f64::from(range.1) < to))
            .sum()
    }

    /// The time by which to poll again after a miss. Work that is queued behind gives up to `slack` more,
    /// but it may have dropped to the same level.
    pub fn poll_by(&self, miss: f64, slack: f64) -> f64 {
        let ahead = self.ranges[..self.len].iter().find(|range| f64::from(range.1) > miss);
        ahead.map_or(f64::INFINITY, |&(from, to)| {
            // Polling soon after a narrow range takes no more polls.
            (miss.max(from.into()) + MAX_GAP).min(f64::from(to) + OVERHANG.1)
                + slack.min(from.into())
        })
    }
}
