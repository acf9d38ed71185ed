//! The price of latency, and the feedback loop that moves it to hold a target.

/// Microseconds of CPU worth spending to avoid one of latency, when there is no target.
pub(super) const DEFAULT_PRICE: f64 = 3.0;

/// The same for a program that is only watched. It did not ask to lose any speed.
const WATCHED_PRICE: f64 = 10.0;

/// At the low end, polls are already so sparse that more latency saves next to no CPU. At the high end the waiter
/// spins wherever the work can end, and more CPU buys nothing.
const PRICES: (f64, f64) = (0.1, 300.0);

/// The change in the price's logarithm for a wait that is off by one whole target, and the most for any wait. With more
/// gain, the price jitters and wastes CPU. Without a limit, hundreds of waits would spin to pay for one oversleep.
const GAIN: (f64, f64) = (0.04, 0.8);

/// The loop aims at this share of the target, to leave room for latency that the waiter cannot see.
const AIM: f64 = 0.85;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Target {
    pub latency: f64,
    /// The share of the waits that may be later than that. Without it, the target is for the mean.
    pub tail: Option<f64>,
}

impl Target {
    /// How much a wait uses of what `factor` times the target allows, which is 1 on average. Its latency is known to
    /// within `spread`.
    pub fn usage(self, factor: f64, latency: f64, spread: f64) -> f64 {
        let limit = factor * self.latency;
        let chance_over = || (0.5 + (latency - limit) / (2.0 * spread + 1e-9)).clamp(0.0, 1.0);
        self.tail.map_or(latency / limit, |tail| chance_over() / tail)
    }
}

pub(crate) struct Price(f64);

impl Price {
    pub fn new(is_watched: bool) -> Self {
        Self(if is_watched { WATCHED_PRICE } else { DEFAULT_PRICE })
    }

    /// The price now. CPU that another thread wants, with this chance, is latency too.
    pub fn get(&self, crowding: f64) -> f64 {
        self.0 / (1.0 + crowding * self.0)
    }

    /// An integral controller on the logarithm: it rests only where the mean error is zero. Waits past a percentile
    /// are rare, so it aims at half of their share.
    pub fn observe(&mut self, target: Target, latency: f64, spread: f64) {
        let change = match target.tail {
            None => GAIN.0 * (target.usage(AIM, latency, spread) - 1.0),
            Some(tail) => {
                (GAIN.1 / 2.0 * tail).min(GAIN.0) * (target.usage(1.0, latency, spread) - 0.5)
            }
        };
        self.0 = (self.0 * change.min(GAIN.1).exp()).clamp(PRICES.0, PRICES.1);
    }
}
