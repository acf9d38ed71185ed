//! Lengths of time in bands of about an octave. What a sleep or a block costs is learned for each.

/// A sleep that is over within this long is a *nap*. KVM and Linux's guests poll through that much by
/// default, and no processor goes into deep sleep for it, so a nap is cheap and leaves the core warm.
pub(crate) const NAP: f64 = 200.0;

/// Before a sleep this long the work is timed on the device. Should it end in that sleep, the forecast,
/// the account and the statistics then know when.
pub(crate) const TIMED_SLEEP: f64 = 1.2e3;

/// The longest time in each band.
pub(super) const EDGES: [f64; 12] =
    [30.0, 80.0, NAP, 400.0, 800.0, 1.6e3, 3.2e3, 6.4e3, 15e3, 35e3, 80e3, f64::INFINITY];
pub(super) const BANDS: usize = EDGES.len();
pub(super) const NAP_BANDS: usize = 3;

/// A finding counts from this many measurements on, so that one hiccup cannot be its median.
pub(super) const ENOUGH: usize = 3;

/// A finding lapses once waiting has cost this many times what testing it again may. Whatever was once
/// found dear thus gets another trial, and the trials add about one part in this many.
pub(super) const PATIENCE: f64 = 300.0;

pub(super) fn band_of(length: f64) -> usize {
    EDGES.iter().take_while(|&&edge| edge < length).count()
}
