//! How late the driver's blocking wait wakes, and what it costs.

use super::{BANDS, ENOUGH, Host, MIN_MEMORY, band_of};

/// Blocking is tried again once waiting has cost this many times what it was found to. With fewer,
/// the trials would show in the 99th percentile of latency.
const PATIENCE: f64 = 300.0;

/// Once a band is known, this many blocks go without the timer for each one with it.
const UNTIMED: u8 = 3;

#[derive(Clone, Copy, Default)]
struct Band {
    late: f64,
    cpu: f64,
    blocks: f64,
    expires: f64,
}

/// What blocking is reported to cost on a desktop.
const PRIOR: Band = Band { late: 35.0, cpu: 15.0, blocks: 0.0, expires: 0.0 };

#[derive(Default)]
pub(super) struct Blocks {
    bands: [Band; BANDS],
    /// How many more blocks may go without the timer.
    untimed: u8,
}

impl Host {
    /// The cost of blocking through a wait of this length. It is taken to rise with the length, but
    /// no faster than its root. The prior is a desktop's, so that blocking gets its trial.
    pub fn block_cost(&self, length: f64, price: f64) -> f64 {
        let cost = |band: usize| {
            let band = &self.blocks.bands[band];
            (self.paid < band.expires).then_some(band.cpu + price * band.late)
        };
        let own = band_of(length);
        (0..=own).rev().find_map(cost).unwrap_or_else(|| {
            let scaled = |band: usize| Some(cost(band)? * 0.5_f64.powi((band - own) as i32).sqrt());
            (own..BANDS).find_map(scaled).unwrap_or(0.0).max(PRIOR.cpu + price * PRIOR.late)
        })
    }

    /// Whether to time the next block. The timer adds some 5% to the cost of a cheap one.
    pub fn wants_timed_block(&self) -> bool {
        self.blocks.untimed == 0
    }

    /// How late a block that returned after this long is known to be.
    pub fn block_lateness(&self, length: f64) -> Option<f64> {
        let band = &self.blocks.bands[band_of(length)];
        (self.paid < band.expires).then_some(band.late)
    }

    /// Learns from a block, given its lateness and CPU if it was timed. Returns its usual CPU.
    pub fn blocked(&mut self, length: f64, timed: Option<(f64, Option<f64>)>, price: f64) -> f64 {
        self.idled(length);
        let band = &mut self.blocks.bands[band_of(length)];
        let is_known = self.paid < band.expires;
        let Some((late, cpu)) = timed else {
            self.blocks.untimed = if is_known { self.blocks.untimed.saturating_sub(1) } else { 0 };
            return band.cpu.max(PRIOR.cpu);
        };
        band.blocks = if is_known { (band.blocks + 1.0).min(16.0) } else { 1.0 };
        band.late += (late - band.late) / band.blocks;
        band.cpu += (cpu.unwrap_or(PRIOR.cpu) - band.cpu) / band.blocks;
        band.expires = self.paid + MIN_MEMORY + PATIENCE * (band.cpu + price * band.late);
        self.blocks.untimed = if band.blocks > ENOUGH as f64 { UNTIMED } else { 0 };
        band.cpu
    }
}
