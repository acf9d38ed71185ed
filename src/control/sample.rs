//! One past wait as a spread of likely ends, and how such spreads overlap what a new wait shows.

/// A skirt reaches at least this share of the run time to each side: about one step of a GPU's
/// clock. It is what notices a small overrun before the next level up is due.
pub(super) const SKIRT_SHARE: f64 = 0.02;

/// The least reach of a skirt, and the length of the tail's first stretch: about one short sleep.
pub(super) const SKIRT_MIN: f64 = 10.0;

/// A core reaches this many times as far as the second nearest sample. With less, chance clusters
/// of samples attract dense polling; with more, distinct levels blur.
const CORE_REACH: f64 = 2.0;

/// A core reaches at most this share of the run time, however far away its neighbours are.
const CORE_SHARE: f64 = 0.25;

/// The least reach of a core: the jitter of seeing an end at all.
pub(super) const CORE_MIN: f64 = 1.0;

/// The work ended after `miss`, and no later than `hit`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sighting {
    pub miss: f64,
    pub hit: f64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    pub time: f64,
    /// Half the width of an even spread with the same variance as our uncertainty about `time`.
    pub blur: f64,
    /// The distances to the two nearest samples that have been in the history with this one.
    pub nearest: [f64; 2],
    pub core: Span,
    pub skirt: Span,
}

/// An even spread of unit mass.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub from: f64,
    pub to: f64,
    pub density: f64,
}

impl Span {
    pub fn around(time: f64, reach: f64) -> Self {
        let (from, to) = ((time - reach).max(0.0), time + reach);
        Self { from, to, density: (to - from).recip() }
    }
}

impl Sample {
    /// Takes note of a neighbour, and returns whether it was one of the two nearest.
    pub fn meet(&mut self, distance: f64) -> bool {
        let [first, second] = self.nearest;
        if distance < second {
            self.nearest = [first.min(distance), first.max(distance)];
        }
        distance < second
    }

    pub fn shape(&mut self) {
        let core =
            (CORE_REACH * self.nearest[1]).min(CORE_SHARE * self.time).max(self.blur).max(CORE_MIN);
        self.core = Span::around(self.time, core);
        self.skirt = Span::around(self.time, 3.0 * core + SKIRT_SHARE * self.time + SKIRT_MIN);
    }

    pub fn edge(&self, side: usize) -> f64 {
        [self.core.from, self.core.to, self.skirt.from, self.skirt.to][side]
    }
}

/// The part of a forecast that lies within a sighting, with times counted from the miss.
pub(super) struct Overlap {
    sighting: Sighting,
    /// The density of the spreads that cover the whole sighting, as most do.
    covering: f64,
    /// The mass of the others, and their first two moments less the factors 1/2 and 1/3.
    partial: [f64; 3],
}

impl Overlap {
    pub fn new(sighting: Sighting) -> Self {
        Self { sighting, covering: 0.0, partial: [0.0; 3] }
    }

    /// Adds an even spread, and returns the mass that it has within the sighting.
    pub fn add(&mut self, span: Span, weight: f64) -> f64 {
        let Sighting { miss, hit } = self.sighting;
        let density = weight * span.density;
        if span.from <= miss && span.to >= hit {
            self.covering += density;
            return density * (hit - miss);
        }
        if span.to <= miss || span.from >= hit {
            return 0.0;
        }
        let from = if span.from > miss { span.from - miss } else { 0.0 };
        let to = if span.to < hit { span.to - miss } else { hit - miss };
        let mass = density * (to - from);
        self.partial[0] += mass;
        self.partial[1] += mass * (from + to);
        self.partial[2] += mass * (from * from + from * to + to * to);
        mass
    }

    pub fn joined(&self, other: &Self) -> Self {
        let partial = std::array::from_fn(|index| self.partial[index] + other.partial[index]);
        Self { sighting: self.sighting, covering: self.covering + other.covering, partial }
    }

    pub fn mass(&self) -> f64 {
        self.covering * (self.sighting.hit - self.sighting.miss) + self.partial[0]
    }

    pub fn mean_and_variance(&self) -> (f64, f64) {
        let width = self.sighting.hit - self.sighting.miss;
        let (covered, scale) = (self.covering * width, self.mass().max(f64::MIN_POSITIVE).recip());
        let mean = (covered * width + self.partial[1]) * scale / 2.0;
        let square = (covered * width * width + self.partial[2]) * scale / 3.0;
        (self.sighting.miss + mean, (square - mean * mean).max(0.0))
    }
}
