//! When one key's work will end, as a distribution.
//!
//! The next wait is taken to repeat one of the last [`HISTORY`] waits. Which one is a matter of
//! its *lag*, the number of waits ago that it happened, and each lag has a weight that is learned
//! from how well it has been predicting. Steady or random work keeps the weights even. Drift, or a
//! jump to a new level, moves them to the shortest lags, and a cycle to multiples of its period.
//! That takes dozens of waits, so after a surprise part of the weight goes at once to the latest
//! waits. This *shift* is a bet on a new level, which the next wait confirms or wipes out.
//!
//! How closely it repeats is a matter of four *kinds* of end, whose weights are learned likewise:
//! in the sample's *core*, which reaches to its nearest neighbours; in its wider *skirt*;
//! *anywhere* sooner than the longest sample; or *beyond* all of them, in the curve's tail.
//!
//! A wait shows only a span that holds the end. The forecast itself says where in that span the
//! end is likely to have been, and the sample is as blurred as that answer is uncertain. Blurred
//! samples make the next wait arrive earlier, which sharpens them again. A hit on waking may also
//! mean that the work has become far shorter: the chance of that is the *doubt*, which is added to
//! "anywhere" until a wait dispels it.

use super::curve::{Curve, tail_running};
use super::sample::{CORE_MIN, Overlap, SKIRT_MIN, SKIRT_SHARE, Sample, Sighting, Span};

/// The longest cycle that can be learned. The work of each wait grows in proportion.
const HISTORY: usize = 32;

/// Each sample has two ends to its core and two to its skirt.
pub(super) const EDGES: usize = 4 * HISTORY;

/// The number of waits over which lag weights are averaged. Fewer follow a change sooner, but let
/// chance pick favourites among the lags of random work.
const LAG_MEMORY: f64 = 24.0;

/// The share of weight that is spread evenly over the lags, so that no level is ever ruled out.
const EVEN_SHARE: f64 = 0.1;

/// The number of waits over which kind weights are averaged. Each surprise buys extra polls for a
/// few times this long, and surprises much rarer than this are not guarded against.
const KIND_MEMORY: f64 = 128.0;

/// Waits that were already done are learned from later, in a batch. A longer run of them is cut
/// short, which bounds that work but loses one's place in a cycle.
const BACKLOG: usize = 8;

/// Drawing the curve is most of the controller's work. It is kept for up to this many waits while
/// the forecast's mean stays put, which delays by as much a change in its shape alone.
const MAX_REUSE: usize = 15;

/// The chance, before any evidence, that the work has just become far shorter.
const CHANGE_CHANCE: f64 = 1e-3;

/// The shift after a complete surprise, and how much of any shift is left a wait later. It fades as
/// the lag weights catch up.
const SHIFT: f64 = 0.3;
const SHIFT_KEPT: f64 = 0.9;

/// How the shift is spread over the lags.
const LATEST: [f64; HISTORY] = {
    let mut weights = [0.0; HISTORY];
    (weights[0], weights[1], weights[2]) = (0.6, 0.3, 0.1);
    weights
};

/// The most doubt that an end seen exactly can leave, since its sample then says where to look;
/// and how much more an end that was slept through altogether can.
const MAX_DOUBT: (f64, f64) = (0.05, 0.9);

const CORE: usize = 0;
const SKIRT: usize = 1;
const ANYWHERE: usize = 2;
const BEYOND: usize = 3;

/// Each kind keeps this weight, so that evidence can revive it. That of "anywhere" must be tiny:
/// at 0.01% it would already break up the first sleep of a steady 50 ms kernel.
const KIND_FLOOR: [f64; 4] = [0.05, 0.002, 1e-6, 0.001];

/// Where in a sighting the end was, and which parts of the forecast foresaw it.
pub(super) struct Location {
    pub time: f64,
    blur: f64,
    doubt: f64,
    /// The chance that each lag, and each kind, is the one that came true.
    lags: [f64; HISTORY],
    kinds: [f64; 4],
}

pub(super) struct Forecast {
    /// A ring, in which the sample of wait `n` is at `n % HISTORY`.
    samples: [Sample; HISTORY],
    waits: usize,
    /// Learned weights, latest wait first. They sum to one.
    lags: [f64; HISTORY],
    kinds: [f64; 4],
    shift: f64,
    doubt: f64,
    /// The weight of each sample for the next wait, and their mean under those weights.
    weights: [f64; HISTORY],
    mean: f64,
    /// The end of the last skirt, where the tail begins.
    horizon: f64,
    /// The time of each edge, and `4 * sample + side`. Nearly sorted from the wait before.
    edges: [(f64, usize); EDGES],
    backlog: [f64; BACKLOG],
    backlog_len: usize,
    curve: Curve,
    /// The number of waits, and the forecast's mean, when the curve was drawn.
    drawn: Option<(usize, f64)>,
}

impl Default for Forecast {
    fn default() -> Self {
        Self {
            samples: [Sample::default(); HISTORY],
            waits: 0,
            lags: [1.0 / HISTORY as f64; HISTORY],
            kinds: [0.95, 0.03, 0.0, 0.02],
            shift: 0.0,
            doubt: 0.0,
            weights: [0.0; HISTORY],
            mean: 0.0,
            horizon: 0.0,
            edges: std::array::from_fn(|edge| (0.0, edge)),
            backlog: [0.0; BACKLOG],
            backlog_len: 0,
            curve: Curve::default(),
            drawn: None,
        }
    }
}

impl Forecast {
    pub fn already_done(&mut self, elapsed: f64) {
        if let Some(place) = self.backlog.get_mut(self.backlog_len) {
            *place = elapsed;
            self.backlog_len += 1;
        }
    }

    /// The earliest that any remembered wait may have ended, or zero if there is none.
    pub fn least(&self) -> f64 {
        let ends = self.samples[..self.len()].iter().map(|sample| sample.time - sample.blur);
        ends.reduce(f64::min).unwrap_or(0.0).max(0.0)
    }

    pub fn locate(&self, sighting: Sighting) -> Location {
        // An exact time has no width, and so no mass, without this.
        let Sighting { miss, hit } = sighting;
        let hit = hit.max(miss * (1.0 + 1e-9) + 0.01);
        let sighting = Sighting { miss, hit };
        let kind = self.kind_weights();
        let (mut cores, mut skirts) = (Overlap::new(sighting), Overlap::new(sighting));
        let mut lags = [0.0; HISTORY];
        for (place, (sample, &weight)) in self.samples.iter().zip(&self.weights).enumerate() {
            lags[self.lag_of(place)] = cores.add(sample.core, weight * kind[CORE])
                + skirts.add(sample.skirt, weight * kind[SKIRT]);
        }
        let mut kinds = [cores.mass(), skirts.mass(), 0.0, 0.0];
        let mut overlap = cores.joined(&skirts);
        kinds[ANYWHERE] = overlap.add(self.anywhere(), kind[ANYWHERE]);
        if hit > self.horizon {
            let running = |time: f64| tail_running(time - self.horizon, self.tail_scale());
            let from = miss.max(self.horizon);
            let density = (running(from) - running(hit)) / (hit - from);
            kinds[BEYOND] = overlap.add(Span { from, to: hit, density }, kind[BEYOND]);
        }

        let unseen = self.anywhere().density * (hit.min(self.horizon) - miss).max(0.0);
        let change = CHANGE_CHANCE * unseen;
        let doubt = (kinds[ANYWHERE] + change) / (overlap.mass() + change).max(f64::MIN_POSITIVE);
        if change > overlap.mass() {
            kinds[ANYWHERE] += overlap.add(self.anywhere(), CHANGE_CHANCE);
        }

        let scale = overlap.mass().max(f64::MIN_POSITIVE).recip();
        lags.iter_mut().for_each(|mass| *mass *= scale);
        let (time, variance) = overlap.mean_and_variance();
        Location {
            time,
            blur: (3.0 * variance).sqrt(),
            doubt: doubt.min(MAX_DOUBT.0 + MAX_DOUBT.1 * unseen),
            lags,
            kinds: kinds.map(|mass| mass * scale),
        }
    }

    /// Learns from a wait, by one step of online expectation-maximisation. Returns its likely end.
    pub fn learn(&mut self, sighting: Sighting) -> f64 {
        let end = self.locate(sighting);
        if self.waits > 0 {
            let won = |lag: usize| end.lags[lag] * self.shift * LATEST[lag] / self.lag_weight(lag);
            let confirmed: f64 = (0..HISTORY).take_while(|&lag| LATEST[lag] > 0.0).map(won).sum();
            self.shift = (SHIFT_KEPT * confirmed).max(SHIFT * (1.0 - 2.0 * end.kinds[CORE]));

            let explained = end.kinds[CORE] + end.kinds[SKIRT];
            for (weight, chance) in self.lags.iter_mut().zip(end.lags) {
                // The sum keeps a weight that is never right from decaying into denormals.
                *weight += (chance - explained * *weight) * (1.0 / LAG_MEMORY) + 1e-12;
            }
            let rate = (self.waits as f64 + 4.0).min(KIND_MEMORY).recip();
            for (weight, chance) in self.kinds.iter_mut().zip(end.kinds) {
                *weight += (chance - *weight) * rate + 1e-12;
            }
        }
        if (end.doubt - self.doubt).abs() > 5.0 * CHANGE_CHANCE {
            self.drawn = None;
        }
        self.doubt = end.doubt;
        self.remember(&end);
        self.weigh();
        end.time
    }

    fn remember(&mut self, end: &Location) {
        let nearest = [f64::INFINITY; 2];
        let mut new = Sample { time: end.time, blur: end.blur, nearest, ..Sample::default() };
        let (place, len) = (self.waits % HISTORY, self.len());
        let mut horizon = 0.0;
        for (_, old) in self.samples[..len].iter_mut().enumerate().filter(|old| old.0 != place) {
            let distance = (old.time - new.time).abs();
            new.meet(distance);
            if old.meet(distance) {
                old.shape();
            }
            if old.skirt.to > horizon {
                horizon = old.skirt.to;
            }
        }
        new.shape();
        self.horizon = new.skirt.to.max(horizon);
        self.samples[place] = new;
        self.waits = self.waits.checked_add(1).unwrap_or(HISTORY);
    }

    /// The curve for the next wait.
    pub fn curve(&mut self) -> &Curve {
        for index in 0..std::mem::take(&mut self.backlog_len) {
            self.learn(Sighting { miss: 0.0, hit: self.backlog[index] });
        }
        let mean = self.mean;
        let is_current = self.drawn.is_some_and(|(waits, drawn_mean)| {
            self.waits.wrapping_sub(waits) <= (waits / 4).min(MAX_REUSE)
                && (mean - drawn_mean).abs() <= CORE_MIN
        });
        if !is_current {
            self.draw();
            self.drawn = Some((self.waits, mean));
        }
        &self.curve
    }

    fn draw(&mut self) {
        self.sort_edges();
        let (kind, tail_scale) = (self.kind_weights(), self.tail_scale());
        let mut steps = [[0.0; 4]; HISTORY];
        for (place, weight) in self.weights.iter().enumerate() {
            let core = weight * kind[CORE] * self.samples[place].core.density;
            let skirt = weight * kind[SKIRT] * self.samples[place].skirt.density;
            steps[place] = [core, -core, skirt, -skirt];
        }
        let steps = steps.as_flattened();
        let (mut time, mut running) = (0.0, 1.0);
        let mut density = kind[ANYWHERE] * self.anywhere().density;
        let knots = self.edges[..4 * self.len()].iter().map(|&(next, edge)| {
            running -= density * (next - time);
            density += steps[edge];
            time = next;
            (time, running)
        });
        self.curve.set(knots, tail_scale);
    }

    /// An insertion sort, since little but the newest sample's edges is out of place.
    fn sort_edges(&mut self) {
        let count = 4 * self.len();
        let edges = &mut self.edges[..count];
        for next in 0..count {
            let edge = edges[next].1;
            let time = self.samples[edge / 4 % HISTORY].edge(edge % 4);
            let mut hole = next;
            while hole > 0 && edges[hole - 1].0 > time {
                edges[hole] = edges[hole - 1];
                hole -= 1;
            }
            edges[hole] = (time, edge);
        }
    }

    fn len(&self) -> usize {
        self.waits.min(HISTORY)
    }

    fn lag_of(&self, place: usize) -> usize {
        self.waits.wrapping_sub(1 + place) % HISTORY
    }

    fn lag_weight(&self, lag: usize) -> f64 {
        (1.0 - self.shift) * (self.lags[lag] + EVEN_SHARE / HISTORY as f64)
            + self.shift * LATEST[lag]
    }

    /// Gives each sample the weight of its lag.
    fn weigh(&mut self) {
        let (mut sum, mut moment) = (0.0, 0.0);
        for place in 0..self.len() {
            let weight = self.lag_weight(self.lag_of(place));
            self.weights[place] = weight;
            sum += weight;
            moment += weight * self.samples[place].time;
        }
        let scale = sum.recip();
        self.weights.iter_mut().for_each(|weight| *weight *= scale);
        self.mean = moment * scale;
    }

    fn kind_weights(&self) -> [f64; 4] {
        if self.waits == 0 {
            return [0.0, 0.0, 0.0, 1.0];
        }
        let mut floored: [f64; 4] =
            std::array::from_fn(|kind| self.kinds[kind].max(KIND_FLOOR[kind]));
        floored[ANYWHERE] = floored[ANYWHERE].max(self.doubt);
        let scale = floored.iter().sum::<f64>().recip();
        floored.map(|weight| weight * scale)
    }

    fn anywhere(&self) -> Span {
        Span { from: 0.0, to: self.horizon, density: self.horizon.max(SKIRT_MIN).recip() }
    }

    fn tail_scale(&self) -> f64 {
        SKIRT_SHARE * self.horizon + SKIRT_MIN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taught(times: impl IntoIterator<Item = f64>) -> Forecast {
        let mut forecast = Forecast::default();
        for time in times {
            forecast.learn(Sighting { miss: time, hit: time });
        }
        forecast
    }

    fn quantile(forecast: &mut Forecast, chance: f64) -> f64 {
        let curve = forecast.curve();
        curve.when_ended(curve.at(0.0), chance).time
    }

    #[test]
    fn a_late_wake_up_is_not_learned_as_the_run_time() {
        let mut forecast = taught([1000.0; 50]);
        for _ in 0..50 {
            forecast.learn(Sighting { miss: 950.0, hit: 1500.0 });
        }
        assert!((quantile(&mut forecast, 0.5) - 1000.0).abs() < 10.0);
    }

    #[test]
    fn a_cycle_is_predicted_step_by_step() {
        let cycle = [3000.0, 200.0, 200.0, 900.0, 40.0];
        let mut forecast = taught(cycle.into_iter().cycle().take(200));
        for time in cycle {
            assert!((quantile(&mut forecast, 0.2) - time).abs() < 3.0);
            assert!((quantile(&mut forecast, 0.8) - time).abs() < 3.0);
            forecast.learn(Sighting { miss: time, hit: time });
        }
    }

    #[test]
    fn a_ramp_is_followed_from_its_latest_waits() {
        let mut forecast = taught((0..300).map(|wait| 1000.0 + 5.0 * f64::from(wait)));
        assert!((quantile(&mut forecast, 0.5) - 2500.0).abs() < 15.0);
    }

    #[test]
    fn one_spike_leaves_the_median_alone() {
        let mut forecast = taught([70.0; 60].into_iter().chain([90e3]));
        assert!((quantile(&mut forecast, 0.5) - 70.0).abs() < 2.0);
    }

    #[test]
    fn a_new_level_takes_over_within_three_waits() {
        let mut forecast = taught([5000.0; 60].into_iter().chain([500.0; 3]));
        assert!((quantile(&mut forecast, 0.7) - 500.0).abs() < 2.0);
    }
}
