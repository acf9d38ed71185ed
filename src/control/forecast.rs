//! When one key's work will end, as a distribution.
//!
//! The next wait is taken to repeat one of the last [`HISTORY`] waits. Which one is a matter of its
//! *lag*, the number of waits ago that it happened, and each lag has a weight that is learned from how
//! well it has been predicting. Steady or random work keeps the weights even. Drift, or a jump to a new
//! level, moves them to the shortest lags, and a cycle to multiples of its period.
//!
//! How closely it repeats is a matter of four *kinds* of end, whose weights are learned likewise:
//! *close* to the sample, as far as its nearest neighbours; *near* it; *anywhere* sooner than the
//! longest sample; or *beyond* all of them, in the curve's tail.
//!
//! A wait shows only a span that holds the end, and the forecast itself says where in that span the
//! end is likely to have been. A hit on waking may also mean that the work has become far shorter. The
//! chance of that is the *doubt*, which counts as "anywhere" until a wait dispels it.
//!
//! Where the size of the work tells its run time, the samples are scaled to the size in hand. All of the above
//! then applies to what the size does not explain.

use std::array::from_fn;

use super::curve::{Curve, MAX_KNOTS, tail_running};
use super::estimate::push;
use super::sizing::Sizing;
use super::slack::Slack;

/// The longest cycle that can be learned. The work of each wait grows in proportion.
const HISTORY: usize = (MAX_KNOTS - 1) / 4;

/// "Close" is this many times as far as the second nearest sample. With less, chance clusters attract
/// dense polling; with more, distinct levels blur. It is at least the jitter of seeing an end at all,
/// and at most a share of the run time.
const CLOSE: (f32, f32, f32) = (2.0, 1.0, 0.25);

/// "Near" adds this share of the run time, about one step of a GPU's clock, and about one short sleep.
/// It is what notices a small overrun before the next level up is due.
const NEAR: (f32, f32) = (0.02, 10.0);

/// The number of waits over which lag weights are averaged. Fewer follow a change sooner, but let
/// chance pick favourites among the lags of random work.
const LAG_MEMORY: f32 = 24.0;

/// The share of weight that is spread evenly over the lags, so that no level is ever ruled out.
const EVEN_SHARE: f32 = 0.1;

/// After a complete surprise, this share of the weight moves to the latest wait at once, as a bet on a
/// new level. It stays for as long as it wins.
const BET: f32 = 0.3;

/// The number of waits over which kind weights are averaged. Each surprise buys extra polls for a few
/// times this long.
const KIND_MEMORY: f64 = 128.0;

/// The chance, before any evidence, that the work has just become far shorter.
const CHANGE_CHANCE: f64 = 1e-3;

/// Drawing the curve is most of the controller's work. It is kept for up to this many waits while the
/// forecast's mean moves by under an eighth of its scatter.
const MAX_REUSE: usize = 15;

/// Work that has never been seen is all tail, and half of it is taken to end within three times this.
/// With less, a first wait spins for longer than a block on a desktop costs.
const UNKNOWN_SCALE: f64 = 200.0;

const KINDS: usize = 4;
const ANYWHERE: usize = 2;
const BEYOND: usize = 3;

/// Each kind keeps this weight, so that evidence can revive it. That of "anywhere" must be tiny: at
/// 0.01% it would already break up the first sleep of a steady 50 ms kernel.
const KIND_FLOOR: [f64; KINDS] = [0.05, 0.002, 1e-6, 0.001];

/// The work ended after `miss`, and no later than `hit`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub miss: f64,
    pub hit: f64,
}

impl Span {
    pub fn exact(time: f64) -> Self {
        Self { miss: time, hit: time }
    }
}

/// A figure for each lag, latest wait first. Single precision lets the loops over them run as vectors.
type ByLag = [f32; HISTORY];

/// The ranges that are close to each sample, or near it.
struct Ranges {
    from: ByLag,
    to: ByLag,
}

impl Ranges {
    fn around(times: &ByLag, reach: &ByLag) -> Self {
        let from = from_fn(|lag| greater(times[lag] - reach[lag], 0.0));
        Self { from, to: from_fn(|lag| times[lag] + reach[lag]) }
    }

    /// The weight that each has between two times, and the moment of it all about the first.
    fn overlap(&self, weights: &ByLag, miss: f32, hit: f32) -> (ByLag, f32) {
        let (mut masses, mut moments) = ([0.0; HISTORY], [0.0; HISTORY]);
        for lag in 0..HISTORY {
            let (from, to) = (self.from[lag], self.to[lag]);
            let (start, end) = (greater(from, miss) - miss, lesser(to, hit) - miss);
            masses[lag] = weights[lag] * greater(end - start, 0.0) / (to - from);
            moments[lag] = masses[lag] * (start + end);
        }
        (masses, sum(&moments) / 2.0)
    }
}

/// These two are single instructions, where `min` and `max` must look for NaN.
fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

fn sum(figures: &ByLag) -> f32 {
    let lanes = figures
        .chunks_exact(4)
        .fold([0.0; 4], |sums, next| from_fn(|lane| sums[lane] + next[lane]));
    lanes.iter().sum()
}

/// Where in a span the end was, and which parts of the forecast foresaw it.
struct Location {
    time: f64,
    doubt: f64,
    /// The chance that each lag, and each kind, is the one that came true.
    lags: ByLag,
    kinds: [f64; KINDS],
}

/// What is kept of a key whose waits have differed in size.
struct Sized {
    sizing: Sizing,
    /// Each sample as it was, and as a multiple of what its size had led to expect.
    actual: ByLag,
    ratios: ByLag,
    /// What the size in hand leads to expect, unless there has been a lesson since.
    guess: Option<f32>,
}

pub(crate) struct Forecast {
    waits: usize,
    /// The size that the curve is for.
    size: Option<u64>,
    sized: Option<Box<Sized>>,
    times: ByLag,
    /// Each sample's distance to the second nearest.
    gaps: ByLag,
    /// What has been learned of each lag, and the share of the weight that its sample has now.
    lags: ByLag,
    weights: ByLag,
    kinds: [f64; KINDS],
    bet: f32,
    doubt: f64,
    /// Where the last range ends, and the tail begins.
    horizon: f64,
    /// The ends of the ranges in their order when the curve was drawn, as `4 * (wait % HISTORY) + end`.
    order: [u8; 4 * HISTORY],
    curve: Curve,
    /// The number of waits, and the forecast's mean, at that time.
    drawn: (usize, f32),
}

impl Default for Forecast {
    fn default() -> Self {
        Self {
            waits: 0,
            size: None,
            sized: None,
            times: [0.0; HISTORY],
            gaps: [0.0; HISTORY],
            lags: [1.0 / HISTORY as f32; HISTORY],
            weights: [0.0; HISTORY],
            kinds: [0.95, 0.03, 0.0, 0.02],
            bet: 0.0,
            doubt: 0.0,
            horizon: 0.0,
            order: from_fn(|end| end as u8),
            curve: Curve::new(UNKNOWN_SCALE),
            drawn: (0, 0.0),
        }
    }
}

impl Forecast {
    pub fn curve(&self) -> &Curve {
        &self.curve
    }

    pub fn waits(&self) -> usize {
        self.waits
    }

    /// Makes the curve, and the next lesson, those of work of this size.
    pub fn expect(&mut self, size: Option<u64>) {
        if self.size.zip(size).is_some_and(|(last, size)| last != size) && self.sized.is_none() {
            let (sizing, actual, ratios) = (Sizing::EMPTY, self.times, [1.0; HISTORY]);
            self.sized = Some(Box::new(Sized { sizing, actual, ratios, guess: None }));
        }
        let is_new = std::mem::replace(&mut self.size, size) != size;
        let Some(sized) = self.sized.as_mut().filter(|it| is_new || it.guess.is_none()) else {
            return;
        };
        sized.guess = size.and_then(|size| sized.sizing.guess(size));
        let guess = sized.guess.filter(|_| sized.sizing.is_telling);
        let mut times = guess.map_or(sized.actual, |guess| sized.ratios.map(|ratio| ratio * guess));
        times[self.len()..].fill(0.0);
        if std::mem::replace(&mut self.times, times) != times {
            self.draw();
        }
    }

    /// The slack that this work gives to whatever it is queued behind.
    pub fn slack(&self) -> Option<Slack> {
        (self.waits > 0).then(|| Slack::of(&mut { self.times }[..self.len()]))
    }

    /// Where in a span the end is likely to have been.
    pub fn likely_end(&self, span: Span) -> f64 {
        self.locate(span).time
    }

    /// Learns from a wait, by one step of online expectation-maximisation. Returns its likely end. The next
    /// [`expect`](Self::expect) brings the curve up to date.
    pub fn learn(&mut self, span: Span) -> f64 {
        let end = self.locate(span);
        if self.waits > 0 {
            let [close, near, ..] = end.kinds.map(|chance| chance as f32);
            let won = end.lags[0] * self.bet / self.lag_weights()[0];
            self.bet = (0.9 * won).max(BET * (1.0 - 2.0 * close));
            for (weight, chance) in self.lags.iter_mut().zip(end.lags) {
                // The sum keeps a weight that is never right from decaying into denormals.
                *weight += (chance - (close + near) * *weight) * (1.0 / LAG_MEMORY) + 1e-12;
            }
            let rate = (self.waits as f64 + 4.0).min(KIND_MEMORY).recip();
            for (weight, chance) in self.kinds.iter_mut().zip(end.kinds) {
                *weight += (chance - *weight) * rate + 1e-12;
            }
        }
        let is_doubt_new = (end.doubt - self.doubt).abs() > 5.0 * CHANGE_CHANCE;
        self.doubt = end.doubt;
        let time = end.time as f32;
        self.remember(time);
        if let Some(Sized { sizing, actual, ratios, guess }) = self.sized.as_deref_mut() {
            self.size.inspect(|&size| sizing.learn(size, time, *guess));
            push(actual, time);
            push(ratios, guess.take().map_or(ratios[0], |guess| time / guess));
            if sizing.is_telling && self.size.is_some() {
                return end.time;
            }
        }

        let mean = sum(&from_fn(|lag| self.weights[lag] * self.times[lag]));
        let is_old = self.waits.wrapping_sub(self.drawn.0) > (self.drawn.0 / 4).min(MAX_REUSE);
        let scatter = sum(&from_fn(|lag| self.weights[lag] * (self.times[lag] - mean).abs()));
        let has_moved = (mean - self.drawn.1).abs() > CLOSE.1.max(scatter / 8.0);
        if is_doubt_new || is_old || has_moved || end.time > self.horizon {
            self.drawn = (self.waits, mean);
            self.draw();
        }
        end.time
    }

    fn locate(&self, span: Span) -> Location {
        // An exact time has no width, and so no mass, without this.
        let miss = span.miss as f32;
        let hit = (span.hit as f32).max(miss * (1.0 + 1e-6) + 0.05);
        let [close, near] = self.ranges().map(|ranges| ranges.overlap(&self.weights, miss, hit));
        let (miss, hit, horizon) = (f64::from(miss), f64::from(hit), self.horizon);
        let unseen = if miss < horizon { (hit.min(horizon) - miss) / horizon } else { 0.0 };
        let running = |time: f64| tail_running(time - horizon, self.tail_scale());
        let beyond = if hit > horizon { running(miss) - running(hit) } else { 0.0 };

        let mut weights = self.kind_weights();
        let shares = [sum(&close.0).into(), sum(&near.0).into(), unseen, beyond];
        let mass = |weights: [f64; KINDS]| {
            (0..KINDS).map(|kind| weights[kind] * shares[kind]).sum::<f64>()
        };
        let (foreseen, change) = (mass(weights), CHANGE_CHANCE * unseen);
        // An end that was seen exactly leaves little doubt, since its sample says where to look.
        let doubt =
            ((weights[ANYWHERE] * unseen + change) / (foreseen + change)).min(0.05 + 0.9 * unseen);
        if change > foreseen {
            weights[ANYWHERE] += CHANGE_CHANCE;
        }
        let scale = mass(weights).max(1e-30).recip();
        let weights = weights.map(|weight| weight * scale);
        let middles =
            [hit.min(horizon) - miss, miss.max(horizon) + hit - 2.0 * miss].map(|sum| sum / 2.0);
        let moments = [close.1.into(), near.1.into(), unseen * middles[0], beyond * middles[1]];
        let time = miss + (0..KINDS).map(|kind| weights[kind] * moments[kind]).sum::<f64>();
        Location {
            time: time.min(span.hit).max(span.miss),
            doubt,
            lags: from_fn(|lag| weights[0] as f32 * close.0[lag] + weights[1] as f32 * near.0[lag]),
            kinds: from_fn(|kind| weights[kind] * shares[kind]),
        }
    }

    fn remember(&mut self, time: f32) {
        push(&mut self.times, time);
        // Until the curve is next drawn, it is taken to lie among the others as the last did.
        let gap = self.gaps[0];
        push(&mut self.gaps, gap);
        self.waits = self.waits.checked_add(1).unwrap_or(HISTORY);

        let (mut weights, len) = (self.lag_weights(), self.len());
        weights[len..].fill(0.0);
        let scale = sum(&weights).recip();
        self.weights = weights.map(|weight| weight * scale);
    }

    /// Finds the gaps between the samples, and the horizon.
    fn measure(&mut self) {
        let (mut first, mut second) = ([f32::INFINITY; HISTORY], [f32::INFINITY; HISTORY]);
        self.gaps = second;
        // The nearest of all is the sample itself.
        for &other in &self.times[..self.len()] {
            for lag in 0..HISTORY {
                let distance = (self.times[lag] - other).abs();
                self.gaps[lag] = lesser(self.gaps[lag], greater(second[lag], distance));
                second[lag] = lesser(second[lag], greater(first[lag], distance));
                first[lag] = lesser(first[lag], distance);
            }
        }
        self.horizon = self.ranges()[1].to.into_iter().fold(0.0, greater).into();
    }

    /// Those that are close, and those that are near.
    fn ranges(&self) -> [Ranges; 2] {
        let (times, second) = (&self.times, &self.gaps);
        let least = |lag: usize| CLOSE.1 + 4e-6 * times[lag];
        let close: ByLag =
            from_fn(|lag| greater(lesser(CLOSE.0 * second[lag], CLOSE.2 * times[lag]), least(lag)));
        let near = from_fn(|lag| 3.0 * close[lag] + NEAR.0 * times[lag] + NEAR.1);
        [Ranges::around(times, &close), Ranges::around(times, &near)]
    }

    fn draw(&mut self) {
        self.measure();
        let (kinds, ranges, len) = (self.kind_weights(), self.ranges(), self.len());
        // The time of each end of a range, and the step that the density takes there.
        let mut ends = [[(0.0, 0.0); 2]; 2 * HISTORY];
        for (kind, ranges) in ranges.iter().enumerate() {
            for lag in 0..len {
                let (from, to) = (ranges.from[lag], ranges.to[lag]);
                let density = self.weights[lag] * kinds[kind] as f32 / (to - from);
                ends[2 * ((self.waits - 1 - lag) % HISTORY) + kind] =
                    [(from, density), (to, -density)];
            }
        }
        let end = |end: u8| ends.as_flattened()[usize::from(end) % (4 * HISTORY)];
        let tail_scale = self.tail_scale();
        let order = &mut self.order[..4 * len];
        // An insertion sort, since little but the newest samples' ends is out of place.
        for next in 1..order.len() {
            let (moved, mut hole) = (order[next], next);
            while hole > 0 && end(order[hole - 1]).0 > end(moved).0 {
                order[hole] = order[hole - 1];
                hole -= 1;
            }
            order[hole] = moved;
        }
        // Rounding the steps must not use up the tail's small share.
        let (mut time, mut running, mut density) = (0.0, 1.0, kinds[ANYWHERE] / self.horizon);
        let knots = order.iter().map(|&next| {
            let (next, step) = (f64::from(end(next).0), f64::from(end(next).1));
            (time, running, density) = (next, running - density * (next - time), density + step);
            (time, running.max(kinds[BEYOND]))
        });
        self.curve.set(knots, tail_scale);
    }

    fn len(&self) -> usize {
        self.waits.min(HISTORY)
    }

    fn lag_weights(&self) -> ByLag {
        let mut weights =
            self.lags.map(|lag| (1.0 - self.bet) * (lag + EVEN_SHARE / HISTORY as f32));
        weights[0] += self.bet;
        weights
    }

    fn kind_weights(&self) -> [f64; KINDS] {
        if self.waits == 0 {
            return [0.0, 0.0, 0.0, 1.0];
        }
        let mut floored: [f64; KINDS] = from_fn(|kind| self.kinds[kind].max(KIND_FLOOR[kind]));
        floored[ANYWHERE] = floored[ANYWHERE].max(self.doubt);
        let scale = floored.iter().sum::<f64>().recip();
        floored.map(|weight| weight * scale)
    }

    fn tail_scale(&self) -> f64 {
        if self.waits == 0 {
            UNKNOWN_SCALE
        } else {
            f64::from(NEAR.0) * self.horizon + f64::from(NEAR.1)
        }
    }
}
