//! How late the driver wakes a thread that has left the waiting to it.

use super::bands::{BANDS, ENOUGH, PATIENCE, band_of};
use super::recent::Recent;

/// What is reported of desktops, and less than any host was measured at. Blocking is taken to be this
/// late until it has had its trial.
const HOPED_FOR: f64 = 35.0;

/// Blocking is taken to be at least this late on any host: an interrupt, and two threads to wake.
const LEAST: f64 = 20.0;

/// Blocks scatter by about a quarter, so even the least of three can lie that far above their mean.
const SURE_SHARE: f64 = 0.8;

/// The CPU of a block that is this late. Much of it is spent on a thread of the driver's, where it cannot be
/// measured. The line fits both a desktop's reported figures and those of cloud hosts.
pub(super) fn block_cpu(late: f64) -> f64 {
    (0.85 * late - 10.0).max(late / 2.0)
}

#[derive(Clone, Default)]
struct Band {
    lateness: Recent<8>,
    lapses: f64,
    is_known: bool,
}

pub(crate) struct Blocks(Vec<Band>);

impl Default for Blocks {
    fn default() -> Self {
        Self(vec![Band::default(); BANDS])
    }
}

impl Blocks {
    /// The usual lateness after a wait in this band. It is taken to rise with the wait's length, but
    /// no faster than its root.
    pub(super) fn usual(&self, band: usize) -> f64 {
        let known =
            |band: usize| self.0[band].is_known.then(|| self.0[band].lateness.quantile(0.5));
        (0..=band).rev().find_map(known).unwrap_or_else(|| {
            let scaled =
                |above: usize| Some(known(above)? * 0.5_f64.powi((above - band) as i32).sqrt());
            (band..BANDS).find_map(scaled).unwrap_or(0.0).max(HOPED_FOR)
        })
    }

    pub fn is_known(&self, length: f64) -> bool {
        self.0[band_of(length)].is_known
    }

    /// What was lately measured after waits of about this length, or else after shorter ones.
    fn measured(&self, length: f64) -> Option<&Recent<8>> {
        self.0[..=band_of(length)]
            .iter()
            .map(|band| &band.lateness)
            .rfind(|lateness| lateness.len() >= ENOUGH)
    }

    pub fn is_measured(&self, length: f64) -> bool {
        self.measured(length).is_some()
    }

    /// The least and the most that a block of this length is believed to be late.
    pub fn range(&self, length: f64) -> Option<(f64, f64)> {
        let lateness = self.measured(length).or_else(|| self.measured(f64::INFINITY))?;
        Some((lateness.quantile(0.0), lateness.quantile(1.0)))
    }

    /// A lateness that blocking through a wait of this length would have exceeded on average.
    pub fn least(&self, length: f64) -> f64 {
        self.measured(length).map_or(LEAST, |lateness| SURE_SHARE * lateness.quantile(0.2))
    }

    /// Learns from a block that was timed. Returns whether something became known.
    pub fn learn(&mut self, length: f64, late: f64, paid: f64) -> bool {
        let band = &mut self.0[band_of(length)];
        let was_known = band.is_known;
        if !was_known && band.lateness.len() >= ENOUGH && late < 0.5 * band.lateness.quantile(0.5) {
            // A lapsed finding has turned out wrong.
            *band = Band::default();
        }
        band.lateness.push(late);
        band.is_known = band.lateness.len() >= ENOUGH;
        band.lapses = paid + PATIENCE * 4.0 * band.lateness.quantile(0.5);
        band.is_known && !was_known
    }

    /// Lets old findings lapse, and returns whether any did.
    pub fn age(&mut self, paid: f64) -> bool {
        let lapsed = self.0.iter_mut().filter(|band| band.is_known && paid >= band.lapses);
        lapsed.map(|band| band.is_known = false).count() > 0
    }
}
