//! A waiter's settings, and their validation.

use std::fmt;
use std::time::Duration;

use crate::control::Target;
use crate::error::require;
use crate::time::micros;
use crate::wait::Settings;
use crate::{Clock, Error, Waiter};

/// Settings for a [`Waiter`]. Start with [`Waiter::builder`].
///
/// ```
/// use std::time::Duration;
///
/// let waiter = gpunap::Waiter::builder()
///     .target_latency(Duration::from_micros(20))
///     .max_latency(Duration::from_millis(5))
///     .build()?;
/// # Ok::<(), gpunap::Error>(())
/// ```
#[must_use]
pub struct Builder {
    target_latency: Option<Duration>,
    target_percentile: Option<f64>,
    max_latency: Duration,
    sleep_fraction: Option<f64>,
    warm_up: bool,
    clock: Option<Box<dyn Clock>>,
}

impl Builder {
    fn new() -> Self {
        Self {
            target_latency: None,
            target_percentile: None,
            max_latency: Duration::from_millis(100),
            sleep_fraction: None,
            warm_up: true,
            clock: None,
        }
    }

    /// The mean latency to hold, at the least CPU that holds it. From 1 µs to 10 s.
    ///
    /// Without a target, the waiter spends 3 µs of CPU to avoid 1 µs of latency.
    pub fn target_latency(mut self, target: Duration) -> Self {
        self.target_latency = Some(target);
        self
    }

    /// Makes the [target](Self::target_latency) hold for this share of the waits, in percent, and not for their mean.
    /// From 50 to 99.9.
    pub fn target_percentile(mut self, percentile: f64) -> Self {
        self.target_percentile = Some(percentile);
        self
    }

    /// The longest sleep that the GPU cannot end, which bounds how late a wait can be when the work
    /// ends far sooner than it used to. At least 10 µs; the default is 100 ms.
    pub fn max_latency(mut self, limit: Duration) -> Self {
        self.max_latency = limit;
        self
    }

    /// The share of the predicted run time that the first sleep may cover. Above 0 and at most 1.
    /// The default is 0.95, or all but the last 350 µs if that is more.
    pub fn sleep_fraction(mut self, fraction: f64) -> Self {
        self.sleep_fraction = Some(fraction);
        self
    }

    /// Whether to submit a trivial piece of work on a private stream shortly before the end of a
    /// long wait, so that your next launch does not run from cold caches. On by default.
    ///
    /// A profiler shows it as a memset of a few bytes. It is never waited for. Without it, the
    /// waiter spends more CPU on waits of a few milliseconds, to keep the core warm with short sleeps.
    pub fn warm_up(mut self, on: bool) -> Self {
        self.warm_up = on;
        self
    }

    /// The clock to read and sleep on, in place of [`SystemClock`](crate::SystemClock).
    pub fn clock(mut self, clock: impl Clock + 'static) -> Self {
        self.clock = Some(Box::new(clock));
        self
    }

    /// Builds the waiter.
    ///
    /// # Errors
    /// [`Error::Setting`] if a setting is out of range.
    pub fn build(self) -> Result<Waiter, Error> {
        self.check().map(|()| self.assemble())
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if let Some(target) = self.target_latency {
            let allowed = Duration::from_micros(1)..=Duration::from_secs(10);
            require(allowed.contains(&target), "target_latency", target, "from 1µs to 10s")?;
        }
        if let Some(percentile) = self.target_percentile {
            let is_allowed = (50.0..=99.9).contains(&percentile) && self.target_latency.is_some();
            require(
                is_allowed,
                "target_percentile",
                percentile,
                "from 50 to 99.9, and come with a target_latency",
            )?;
        }
        let (limit, fraction) = (self.max_latency, self.sleep_fraction.unwrap_or(1.0));
        require(limit >= Duration::from_micros(10), "max_latency", limit, "at least 10µs")?;
        let is_share = fraction > 0.0 && fraction <= 1.0;
        require(is_share, "sleep_fraction", fraction, "above 0 and at most 1")
    }

    pub(crate) fn settings(&self) -> Settings {
        Settings {
            target: self.target_latency.map(|latency| Target {
                latency: micros(latency),
                tail: self.target_percentile.map(|percentile| 1.0 - percentile / 100.0),
            }),
            max_latency: micros(self.max_latency),
            sleep_fraction: self.sleep_fraction,
            warm_up: self.warm_up,
            is_watched: false,
        }
    }

    fn assemble(self) -> Waiter {
        Waiter::with(self.settings(), self.clock)
    }
}

impl Waiter {
    /// A waiter with the default settings.
    pub fn new() -> Self {
        Builder::new().assemble()
    }

    /// Starts from the default settings.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// Replaces the [target](Builder::target_latency) and its [percentile](Builder::target_percentile), and keeps what
    /// has been learned.
    ///
    /// # Errors
    /// [`Error::Setting`] if either is out of range. The target then stays as it was.
    pub fn set_target(
        &mut self,
        latency: Option<Duration>,
        percentile: Option<f64>,
    ) -> Result<(), Error> {
        let builder =
            Builder { target_latency: latency, target_percentile: percentile, ..Builder::new() };
        builder.check().map(|()| self.runner.engine.set_target(builder.settings().target))
    }
}

impl Default for Waiter {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("target_latency", &self.target_latency)
            .field("target_percentile", &self.target_percentile)
            .field("max_latency", &self.max_latency)
            .field("sleep_fraction", &self.sleep_fraction)
            .field("warm_up", &self.warm_up)
            .finish_non_exhaustive()
    }
}
