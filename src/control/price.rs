//! The price of latency, and the feedback loop that moves it to hold a target.

/// Microseconds of CPU worth spending to avoid one of latency, when there is no target.
pub(super) const DEFAULT: f64 = 3.0;

/// The same for a program that is only watched. It did not ask to lose any speed.
const WATCHED: f64 = 10.0;

/// At the low end, polls are already so sparse that more latency saves next to no CPU. At the high
/// end the waiter spins wherever the work can end, and more CPU buys nothing.
const RANGE: (f64, f64) = (0.1, 300.0);

/// The change in the price's logarithm for a wait that is off by one whole target. At this gain the
/// price crosses its range in a few hundred waits; at more, it jitters and wastes CPU.
const GAIN: f64 = 0.04;

/// The most targets' worth of excess latency that one wait counts for. Without a limit, a single
/// oversleep would be paid back by hundreds of waits of spinning.
const MAX_ERROR: f64 = 20.0;

/// The loop aims below the target, to leave room for latency that the waiter cannot see.
const AIM: f64 = 0.85;

pub(crate) struct Price {
    target: Option<f64>,
    price: f64,
}

impl Price {
    pub fn new(target: Option<f64>) -> Self {
        Self { target, price: DEFAULT }
    }

    pub fn watched(target: Option<f64>) -> Self {
        Self { target, price: WATCHED }
    }

    pub fn get(&self) -> f64 {
        self.price
    }

    /// An integral controller on the logarithm: it rests only where the mean error is zero.
    pub fn observe(&mut self, latency: f64) {
        if let Some(target) = self.target {
            let error = (latency / (AIM * target) - 1.0).min(MAX_ERROR);
            self.price = (self.price * (GAIN * error).exp()).clamp(RANGE.0, RANGE.1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_price_settles_where_latency_meets_the_aim() {
        let latency = |price: &Price| 60.0 / price.get().sqrt();
        for target in [10.0, 100.0] {
            let mut price = Price::new(Some(target));
            (0..1000).for_each(|_| price.observe(latency(&price)));
            assert!((latency(&price) / (AIM * target) - 1.0).abs() < 0.01);
        }
    }

    #[test]
    fn without_a_target_the_price_stays() {
        let mut price = Price::new(None);
        price.observe(1e6);
        assert_eq!(price.get(), DEFAULT);
    }
}
