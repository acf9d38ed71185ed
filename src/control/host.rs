//! What sleeping, warming up and blocking cost on this machine.
//!
//! All three depend on the length of the sleep, so each is kept in *bands* of about an octave. A band
//! starts from a prior, and returns to it when it has not been measured for long. A way of waiting
//! that was once found bad is therefore tried again, at a small share of what waiting costs anyway.

use super::recent::Recent;

/// The longest sleep that leaves the core warm and is cheap to wake from. A hypervisor polls through
/// up to 200 µs; past that, a sleep can cost three times the CPU and wake six times later.
pub(super) const NAP: f64 = 196.0;

/// The hypervisor's polling shrinks after longer sleeps, and only naps well under its limit make it
/// grow again. Whether the full [`NAP`] is then polled through too has to be measured.
const SHORT_NAP: f64 = 150.0;

/// A nap that lasts this much longer than a full one was not polled through, and counts as long.
const POLLED_LATENESS: f64 = 12.0;

/// For this many naps after a longer sleep, the host is *drowsy*: its polling has not grown back,
/// and a nap costs about as much as a long sleep.
pub(super) const DROWSY_NAPS: u8 = 5;

/// The longest sleep of each band.
pub(super) const EDGES: [f64; 14] = [
    20.0,
    40.0,
    80.0,
    SHORT_NAP,
    NAP,
    400.0,
    800.0,
    1.6e3,
    3.2e3,
    6.4e3,
    15e3,
    35e3,
    80e3,
    f64::INFINITY,
];
pub(super) const BANDS: usize = EDGES.len();
const NAP_BANDS: usize = 5;

/// What a warm-up takes when nothing is cold. Whatever it takes beyond that, the next launch would
/// have taken without it, and it cures this share of that. Both as measured on an H100's host.
const WARM_WARM_UP: f64 = 7.0;
const WARM_UP_CURE: f64 = 0.8;

/// A band's own figures are used from this many sleeps on, which makes their median robust.
const ENOUGH: usize = 3;

/// A finding is forgotten once waiting has cost this many times what it would cost to test it
/// again. Testing thus adds about one part in this many.
const SLEEP_PATIENCE: f64 = 120.0;
const BLOCK_PATIENCE: f64 = 300.0;

/// The coarsest timer that a small excess is suspected of hiding: 250 Hz.
const COMMON_TICK: f64 = 4e3;

/// Even a cheap finding is kept while this much cost is paid: some hundreds of waits.
const MIN_MEMORY: f64 = 30e3;

pub(super) fn band_of(length: f64) -> usize {
    EDGES.iter().take_while(|&&edge| edge < length).count()
}

/// What to expect of a sleep.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SleepCost {
    /// How late it usually wakes.
    pub late: f64,
    /// How late it wakes on a bad day: about one time in eight.
    pub very_late: f64,
    pub cpu: f64,
}

impl SleepCost {
    /// Whether the timer is fine enough for a nap to stay one.
    pub fn is_short(self) -> bool {
        self.very_late < NAP
    }
}

/// A sleep that fits a schedule.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fit {
    pub length: f64,
    pub cost: SleepCost,
}

#[derive(Clone, Default)]
struct SleepBand {
    prior: SleepCost,
    learned: SleepCost,
    lateness: Recent<16>,
    cpu: Recent<8>,
    sleeps: u32,
    expires: f64,
}

impl SleepBand {
    /// The prior wakes as late as a slow virtual machine, which keeps the first sleeps safe, and
    /// costs as little as a fast one, so that each length gets its trial.
    fn new(edge: f64) -> Self {
        let late = if is_nap(edge) { 5.0 } else { 50.0 * (edge / 1e3).min(30.0).powf(0.4) };
        Self::with_prior(SleepCost { late, very_late: 1.2 * late + 1.0, cpu: 5.0 })
    }

    fn with_prior(prior: SleepCost) -> Self {
        Self { prior, learned: prior, ..Self::default() }
    }
}

#[derive(Default)]
struct WarmUpBand {
    times: Recent<8>,
    expires: f64,
}

#[derive(Clone, Copy, Default)]
struct BlockBand {
    late: f64,
    cpu: f64,
    blocks: f64,
    expires: f64,
}

/// What blocking is reported to cost on a desktop.
const BLOCK_PRIOR: BlockBand = BlockBand { late: 35.0, cpu: 15.0, blocks: 0.0, expires: 0.0 };

pub(super) struct Host {
    /// The bands in order; then those of naps again, for the first after a long sleep; and again,
    /// for the rest of the drowsy ones.
    sleeps: [SleepBand; BANDS + 2 * NAP_BANDS],
    /// How far the last two sleeps woke beyond all reason. If both did, the timer is coarse, and
    /// that holds for the bands that have not been measured too. The first sleep counts as both.
    excess: Option<[f64; 2]>,
    excess_expires: f64,
    warm_ups: [WarmUpBand; BANDS],
    blocks: [BlockBand; BANDS],
    /// How many more blocks may go without the timer.
    untimed_blocks: u8,
    /// The cost of all waits so far, which is the clock that findings expire by.
    paid: f64,
    /// How many more naps the host will be drowsy for.
    pub drowsy: u8,
}

impl Default for Host {
    fn default() -> Self {
        Self {
            sleeps: std::array::from_fn(|index| match index.checked_sub(BANDS) {
                None => SleepBand::new(EDGES[index]),
                Some(nap) if nap < NAP_BANDS => SleepBand::with_prior(SleepCost {
                    late: 10.0,
                    very_late: 10.0 + EDGES[nap] / 5.0,
                    cpu: 5.0,
                }),
                Some(_) => SleepBand::new(NAP),
            }),
            excess: None,
            excess_expires: 0.0,
            warm_ups: Default::default(),
            blocks: Default::default(),
            untimed_blocks: 0,
            paid: 0.0,
            drowsy: DROWSY_NAPS - 1,
        }
    }
}

/// How drowsy the host is after a sleep.
pub(super) fn drowsy_after(drowsy: u8, length: f64) -> u8 {
    if is_nap(length) { drowsy.saturating_sub(1) } else { DROWSY_NAPS }
}

/// How late a cold launch makes the caller, where a warm-up would take `warm_up_time`.
pub(super) fn cold_launch(warm_up_time: f64, warmed: bool) -> f64 {
    let cold = (warm_up_time - WARM_WARM_UP).max(0.0);
    if warmed { (1.0 - WARM_UP_CURE) * cold } else { cold }
}

pub(super) fn is_nap(length: f64) -> bool {
    length <= NAP
}

fn index_of(band: usize, drowsy: u8) -> usize {
    match drowsy {
        _ if drowsy == 0 || band >= NAP_BANDS => band,
        DROWSY_NAPS => BANDS + band,
        _ => BANDS + NAP_BANDS + band,
    }
}

impl Host {
    pub fn pay(&mut self, cost: f64) {
        self.paid += cost;
    }

    pub fn paid(&self) -> f64 {
        self.paid
    }

    pub fn sleep_cost(&self, length: f64, drowsy: u8) -> SleepCost {
        self.band_cost(band_of(length), drowsy)
    }

    fn band_cost(&self, band: usize, drowsy: u8) -> SleepCost {
        let band = &self.sleeps[index_of(band, drowsy)];
        if band.lateness.len() >= ENOUGH && self.paid < band.expires {
            return band.learned;
        }
        let [first, second] = self.excess.unwrap_or_default();
        let mut cost = band.prior;
        if first.min(second) > 0.0 && self.paid < self.excess_expires {
            // The next tick may come at any moment, so neither figure will be repeated.
            cost.late += 0.75 * first.min(second);
            cost.very_late += 1.5 * first.max(second);
        }
        cost
    }

    /// The longest sleep that usually ends within `aim`, and on a bad day within `limit`. It is from
    /// no band above that of `longest`.
    pub fn fit(&self, aim: f64, limit: f64, longest: f64, drowsy: u8) -> Option<Fit> {
        (0..=band_of(aim.min(longest))).rev().find_map(|band| {
            let cost = self.band_cost(band, drowsy);
            let length = (aim - cost.late).min(limit - cost.very_late).min(EDGES[band]);
            let lower_edge = band.checked_sub(1).map_or(1.0, |below| EDGES[below]);
            (length > lower_edge).then_some(Fit { length, cost })
        })
    }

    /// The number and kind of naps that cover a distance for the least CPU.
    pub fn naps(&self, distance: f64, drowsy: u8) -> (f64, Fit) {
        let of = |length: f64| {
            let cost = self.sleep_cost(length, drowsy);
            // A short remainder is cheaper to spin through than to take another nap for.
            let count = ((distance - 2.0 * cost.cpu) / (length + cost.late)).ceil().max(1.0);
            (count, Fit { length, cost })
        };
        let (short, full) = (of(SHORT_NAP), of(NAP));
        let cpu = |(count, nap): (f64, Fit)| count * nap.cost.cpu;
        let is_better = full.0 < short.0 && cpu(full) < cpu(short);
        if is_better && (drowsy == 0 || full.0 == 1.0) { full } else { short }
    }

    /// What a wake-up costs at the least.
    pub fn wake_up(&self, drowsy: u8) -> SleepCost {
        self.sleep_cost(SHORT_NAP, drowsy)
    }

    /// Whether to measure a sleep's CPU. That takes two system calls, so it is done sparingly.
    pub fn wants_cpu_time(&self, length: f64) -> bool {
        let band = &self.sleeps[index_of(band_of(length), self.drowsy)];
        band.cpu.len() < ENOUGH || band.sleeps.is_multiple_of(7)
    }

    /// Learns from a sleep, and returns the CPU that it is taken to have cost.
    pub fn slept(&mut self, length: f64, lasted: f64, cpu: Option<f64>, price: f64) -> f64 {
        let band = &mut self.sleeps[index_of(band_of(length), self.drowsy)];
        self.drowsy = drowsy_after(self.drowsy, length.max(lasted - POLLED_LATENESS));
        let late = lasted - length;
        // A signal or a cancel cut it short. The margin is for rounding to nanoseconds.
        if late < -0.01 {
            return band.learned.cpu;
        }
        if self.paid >= band.expires {
            *band = SleepBand::with_prior(band.prior);
        }
        band.sleeps = band.sleeps.wrapping_add(1);
        band.lateness.push(late.max(0.0));
        let usual = band.lateness.quantile(0.5);
        band.learned.late = usual;
        // No margin worth its CPU avoids the rare, huge delay of being descheduled.
        band.learned.very_late = band.lateness.quantile(0.92).min(2.0 * usual + 10.0);
        if let Some(cpu) = cpu {
            band.cpu.push(cpu);
            band.learned.cpu = band.cpu.quantile(0.5).max(1.0);
        }
        let memory = |late: f64| self.paid + MIN_MEMORY + SLEEP_PATIENCE * price * late;
        band.expires = memory(usual);
        let excess = late - 3.0 * band.prior.late;
        // A long sleep that is late within reason says nothing either way.
        if excess > 0.0 || late < NAP {
            let previous = self.excess.map_or(excess, |both| both[0]);
            // A tick that happened to come soon understates what the next test of it will cost.
            let worst = excess.max(previous);
            self.excess_expires = memory((4.0 * worst).min(worst.max(COMMON_TICK)));
            self.excess = Some([excess, previous]);
        }
        band.learned.cpu
    }

    /// The time to allow for a warm-up after a sleep of this length.
    pub fn warm_up_time(&self, slept: f64) -> f64 {
        // A longer sleep's figure errs on the early side.
        let is_known = |band: &&WarmUpBand| band.times.len() >= ENOUGH && self.paid < band.expires;
        let known = self.warm_ups[band_of(slept)..].iter().find(is_known);
        known.map_or((slept / 100.0).clamp(12.0, 60.0), |band| band.times.quantile(0.7))
    }

    /// How late a cold launch made the caller after such a sleep, or zero if that was never measured.
    pub fn measured_cold_launch(&self, slept: f64, warmed: bool) -> f64 {
        let times = &self.warm_ups[band_of(slept)].times;
        if times.len() >= ENOUGH { cold_launch(times.quantile(0.5), warmed) } else { 0.0 }
    }

    pub fn warmed(&mut self, slept: f64, took: f64) {
        let band = &mut self.warm_ups[band_of(slept)];
        band.times.push(took);
        band.expires = self.paid + MIN_MEMORY;
    }

    /// The cost of blocking through a wait of this length. It is taken to rise with the length, but
    /// no faster than its root. The prior is a desktop's, so that blocking gets its trial.
    pub fn block_cost(&self, length: f64, price: f64) -> f64 {
        let cost = |band: usize| {
            let band = &self.blocks[band];
            (self.paid < band.expires).then(|| band.cpu + price * band.late)
        };
        let own = band_of(length);
        (0..=own).rev().find_map(cost).unwrap_or_else(|| {
            let scaled = |band: usize| Some(cost(band)? * 0.5_f64.powi((band - own) as i32).sqrt());
            (own..BANDS)
                .find_map(scaled)
                .unwrap_or(0.0)
                .max(BLOCK_PRIOR.cpu + price * BLOCK_PRIOR.late)
        })
    }

    /// Whether to time the next block. The timer adds some 5% to the cost of a cheap one.
    pub fn wants_timed_block(&self) -> bool {
        self.untimed_blocks == 0
    }

    /// How late a block that returned after this long is known to be.
    pub fn block_lateness(&self, length: f64) -> Option<f64> {
        let band = &self.blocks[band_of(length)];
        (self.paid < band.expires).then_some(band.late)
    }

    /// Learns from a block, given its lateness and CPU if it was timed. Returns its usual CPU.
    pub fn blocked(&mut self, length: f64, timed: Option<(f64, Option<f64>)>, price: f64) -> f64 {
        let band = &mut self.blocks[band_of(length)];
        let is_known = self.paid < band.expires;
        let Some((late, cpu)) = timed else {
            self.untimed_blocks = if is_known { self.untimed_blocks.saturating_sub(1) } else { 0 };
            return band.cpu.max(BLOCK_PRIOR.cpu);
        };
        band.blocks = if is_known { (band.blocks + 1.0).min(16.0) } else { 1.0 };
        band.late += (late - band.late) / band.blocks;
        band.cpu += (cpu.unwrap_or(BLOCK_PRIOR.cpu) - band.cpu) / band.blocks;
        band.expires = self.paid + MIN_MEMORY + BLOCK_PATIENCE * (band.cpu + price * band.late);
        self.untimed_blocks = if band.blocks > ENOUGH as f64 { 3 } else { 0 };
        band.cpu
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sleep_is_shortened_by_how_late_its_length_wakes() {
        let mut host = Host::default();
        for _ in 0..5 {
            host.slept(5000.0, 5300.0, Some(40.0), 3.0);
        }
        let fit = host.fit(5000.0, 5000.0, 1e9, 0).unwrap();
        assert_eq!((fit.length, fit.cost.cpu), (4700.0, 40.0));
    }

    #[test]
    fn one_hiccup_is_not_a_coarse_timer_but_two_are_until_they_expire() {
        let mut host = Host::default();
        host.slept(100.0, 105.0, None, 3.0);
        host.slept(100.0, 9000.0, None, 3.0);
        assert!(host.fit(1000.0, 1000.0, 1e9, 0).is_some());
        host.slept(100.0, 15000.0, None, 3.0);
        assert!(host.fit(1000.0, 1000.0, 1e9, 0).is_none());
        host.pay(1e7);
        assert!(host.fit(1000.0, 1000.0, 1e9, 0).is_some());
    }

    #[test]
    fn a_sleep_cut_short_teaches_nothing() {
        let mut host = Host::default();
        let before = host.sleep_cost(5000.0, 0).late;
        for _ in 0..5 {
            host.slept(5000.0, 100.0, None, 3.0);
        }
        assert_eq!(host.sleep_cost(5000.0, 0).late, before);
    }
}
