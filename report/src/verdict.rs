//! Whether a way of waiting is worth using.

use crate::Estimate;

/// A saving or a spin matters from this share of the CPU that spinning takes.
pub const NOTABLE_CPU: f64 = 0.05;

/// A loss of time matters from this share.
pub(crate) const NOTABLE_TIME: f64 = 0.01;

/// The seconds of CPU that a second of lost time is worth, here and in the benchmark's cost. It is also gpunap's
/// default price.
pub const PRICE: f64 = 3.0;

/// What a way of waiting changes, against spinning.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effect {
    /// As a share of the CPU that spinning takes.
    pub saved: Estimate,
    /// As a share of the time.
    pub added: Estimate,
}

impl Effect {
    /// Whether it saves CPU that matters, beyond the noise.
    pub fn saves(self) -> bool {
        self.saved.exceeds(Estimate::default(), NOTABLE_CPU)
    }

    /// Whether that is also worth the time that it adds, where spinning takes this many cores.
    pub fn pays(self, cores: f64) -> bool {
        self.saves() && self.gain(cores) > 0.0
    }

    fn gain(self, cores: f64) -> f64 {
        cores * self.saved.mean - PRICE * self.added.mean.max(0.0)
    }

    fn beats(self, other: Self, cores: f64) -> bool {
        let is_clear = other.added.exceeds(self.added, NOTABLE_TIME)
            || self.saved.exceeds(other.saved, NOTABLE_CPU);
        is_clear && self.gain(cores) > other.gain(cores)
    }
}

/// The way of waiting to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// gpunap's sleeps.
    Nap,
    /// The driver's blocking waits.
    Block,
    /// Both pay, and neither is clearly better.
    Either,
    /// Neither pays.
    Spin,
}

/// The choice, where spinning takes this many cores. Blocking that was not measured has the default effect.
pub fn choose(block: Effect, nap: Effect, cores: f64) -> Choice {
    match [block, nap].map(|it| it.pays(cores)) {
        [false, false] => Choice::Spin,
        [pays, true] if !pays || nap.beats(block, cores) => Choice::Nap,
        [_, pays] if !pays || block.beats(nap, cores) => Choice::Block,
        _ => Choice::Either,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of CPU saved and of time added, each with this margin.
    fn effect((saved, added): (f64, f64), margin: f64) -> Effect {
        Effect { saved: Estimate { mean: saved, margin }, added: Estimate { mean: added, margin } }
    }

    #[test]
    fn a_way_is_chosen_only_for_a_gain_that_matters_and_lies_outside_the_noise() {
        for (block, nap, margin, choice) in [
            ((0.9, 0.10), (0.9, 0.0), 0.001, Choice::Nap),
            ((0.7, 0.00), (0.9, 0.0), 0.001, Choice::Nap),
            ((-0.4, 1.5), (0.5, 0.0), 0.001, Choice::Nap),
            ((0.9, 0.10), (0.9, 0.0), 0.1, Choice::Either),
            ((0.9, 0.005), (0.92, 0.0), 0.001, Choice::Either),
            ((0.9, 0.02), (0.5, 0.0), 0.001, Choice::Block),
            ((0.8, 0.00), (0.9, 0.2), 0.001, Choice::Block),
            ((0.2, 0.50), (0.0, 0.0), 0.001, Choice::Spin),
            ((0.2, 0.00), (0.3, 0.0), 0.4, Choice::Spin),
        ] {
            let chosen = choose(effect(block, margin), effect(nap, margin), 1.0);
            assert_eq!(chosen, choice, "{block:?} {nap:?} {margin}");
        }
    }
}
