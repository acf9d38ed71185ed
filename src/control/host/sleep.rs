//! How late sleeps wake, and what they cost.

use super::{BANDS, EDGES, ENOUGH, Host, MIN_MEMORY, NAP, SHORT_NAP, band_of, is_nap};
use crate::control::recent::Recent;

const NAP_BANDS: usize = 5;

/// A nap that lasts this much longer than a full one was not polled through, and counts as long.
const POLLED_LATENESS: f64 = 12.0;

/// For this many naps after a longer sleep, the host is *drowsy*: its polling has not grown back,
/// and a nap costs about as much as a long sleep.
pub(crate) const DROWSY_NAPS: u8 = 5;

/// A finding is forgotten once waiting has cost this many times what it would cost to test it
/// again. Testing thus adds about one part in this many.
const PATIENCE: f64 = 120.0;

/// A sleep that wakes far too late was either descheduled or waited for a timer tick. The timer is
/// taken to be coarse once such sleeps outnumber punctual ones by this many. With fewer, a busy
/// core passes for a coarse timer, and the waiter spins just where that hurts most.
const COARSE: u8 = 4;

/// The coarsest timer in use. A sleep that wakes over twice this late shows only that the process
/// was stopped or throttled. Taken for a tick, it would make the waiter spin through seconds.
pub(crate) const MAX_TICK: f64 = 16e3;

/// Naps in a run stay this far inside the hypervisor's limit, since each that slips past it makes
/// the next few dear.
const RUN_NAP: f64 = 184.0;

/// What to expect of a sleep.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SleepCost {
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
pub(crate) struct Fit {
    pub length: f64,
    pub cost: SleepCost,
}

#[derive(Clone, Default)]
struct Band {
    prior: SleepCost,
    learned: SleepCost,
    lateness: Recent<16>,
    cpu: Recent<8>,
    sleeps: u32,
    expires: f64,
}

impl Band {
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

pub(super) struct Sleeps {
    /// The bands in order; then those of naps again, for the first after a long sleep; and again,
    /// for the rest of the drowsy ones.
    bands: [Band; BANDS + 2 * NAP_BANDS],
    /// By how many the sleeps that woke far too late have lately outnumbered the others.
    suspicion: u8,
    /// How late those sleeps woke. On a coarse timer this holds for every band.
    ticks: Recent<8>,
    ticks_expire: f64,
    /// How many more naps the host will be drowsy for.
    drowsy: u8,
}

impl Default for Sleeps {
    fn default() -> Self {
        Self {
            bands: std::array::from_fn(|index| match index.checked_sub(BANDS) {
                None => Band::new(EDGES[index]),
                Some(nap) if nap < NAP_BANDS => Band::with_prior(SleepCost {
                    late: 10.0,
                    very_late: 10.0 + EDGES[nap] / 5.0,
                    cpu: 5.0,
                }),
                Some(_) => Band::new(NAP),
            }),
            suspicion: 0,
            ticks: Recent::default(),
            ticks_expire: 0.0,
            drowsy: DROWSY_NAPS - 1,
        }
    }
}

/// How drowsy the host is after a sleep.
pub(crate) fn drowsy_after(drowsy: u8, length: f64) -> u8 {
    if is_nap(length) { drowsy.saturating_sub(1) } else { DROWSY_NAPS }
}

fn index_of(band: usize, drowsy: u8) -> usize {
    match drowsy {
        _ if drowsy == 0 || band >= NAP_BANDS => band,
        DROWSY_NAPS => BANDS + band,
        _ => BANDS + NAP_BANDS + band,
    }
}

impl Host {
    pub fn drowsy(&self) -> u8 {
        self.sleeps.drowsy
    }

    /// Notes a time off the CPU.
    pub(super) fn idled(&mut self, length: f64) {
        self.sleeps.drowsy = drowsy_after(self.sleeps.drowsy, length);
    }

    pub fn sleep_cost(&self, length: f64, drowsy: u8) -> SleepCost {
        self.band_cost(band_of(length), drowsy)
    }

    fn band_cost(&self, band: usize, drowsy: u8) -> SleepCost {
        let band = &self.sleeps.bands[index_of(band, drowsy)];
        let is_known = band.lateness.len() >= ENOUGH && self.paid < band.expires;
        let mut cost = if is_known { band.learned } else { band.prior };
        if self.is_coarse() {
            // The next tick may come at any moment, up to about the longest wait for one so far.
            let tick = self.sleeps.ticks.quantile(1.0);
            cost.late += 0.5 * tick;
            cost.very_late += 1.25 * tick;
        }
        cost
    }

    pub fn is_coarse(&self) -> bool {
        self.sleeps.suspicion >= COARSE && self.paid < self.sleeps.ticks_expire
    }

    /// Whether the timer is under suspicion, which the shortest sleep will settle most cheaply.
    pub fn wants_test_sleep(&self) -> bool {
        self.sleeps.suspicion > 0 && !self.is_coarse()
    }

    /// Weighs a sleep as evidence of a coarse timer, and returns whether the bands should see it.
    fn judge_timer(&mut self, late: f64, usual: f64, price: f64) -> bool {
        if late > 2.0 * MAX_TICK {
            return false;
        }
        let was_coarse = self.is_coarse();
        let is_excessive = late > NAP + 3.0 * usual;
        let sleeps = &mut self.sleeps;
        if self.crowding.is_crowded() {
            // Late wake-ups have another cause.
            sleeps.suspicion = 0;
        } else if is_excessive {
            if sleeps.suspicion == 0 {
                sleeps.ticks = Recent::default();
            }
            sleeps.suspicion = (sleeps.suspicion + 1).min(2 * COARSE);
            sleeps.ticks.push(late.min(MAX_TICK));
            sleeps.ticks_expire =
                self.paid + PATIENCE * price.max(1.0) * sleeps.ticks.quantile(1.0);
        } else if late < NAP {
            sleeps.suspicion = sleeps.suspicion.saturating_sub(1);
        }
        !is_excessive && !was_coarse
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
            let count =
                f64::from(((distance - 2.0 * cost.cpu) / (length + cost.late)) as u32) + 1.0;
            (count, Fit { length, cost })
        };
        let (short, single) = (of(SHORT_NAP), of(NAP));
        let full = if single.0 == 1.0 { single } else { of(RUN_NAP) };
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
        let band = &self.sleeps.bands[index_of(band_of(length), self.sleeps.drowsy)];
        band.cpu.len() < ENOUGH || band.sleeps.is_multiple_of(11)
    }

    /// Learns from a sleep, and returns the CPU that it is taken to have cost.
    pub fn slept(&mut self, length: f64, lasted: f64, cpu: Option<f64>, price: f64) -> f64 {
        let index = index_of(band_of(length), self.sleeps.drowsy);
        self.idled(length.max(lasted - POLLED_LATENESS));
        let late = lasted - length;
        // A signal or a cancel may have cut it short. The margin is for rounding to nanoseconds.
        if late < -0.01 || !self.judge_timer(late, self.sleeps.bands[index].prior.late, price) {
            return self.sleeps.bands[index].learned.cpu;
        }
        let band = &mut self.sleeps.bands[index];
        if self.paid >= band.expires {
            *band = Band::with_prior(band.prior);
        }
        band.sleeps = band.sleeps.wrapping_add(1);
        band.lateness.push(late.max(0.0));
        let usual = band.lateness.quantile(0.5);
        band.learned.late = usual;
        // No margin that is worth its CPU covers an outlier.
        band.learned.very_late = band.lateness.quantile(0.92).min(2.0 * usual + 10.0);
        if let Some(cpu) = cpu {
            band.cpu.push(cpu);
            band.learned.cpu = band.cpu.quantile(0.5).max(1.0);
        }
        band.expires = self.paid + MIN_MEMORY + PATIENCE * price * usual;
        band.learned.cpu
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
    fn hiccups_are_not_a_coarse_timer_but_a_run_of_them_is_until_it_expires() {
        let mut host = Host::default();
        let can_sleep = |host: &Host| host.fit(1000.0, 1000.0, 1e9, 0).is_some();
        for lasted in [9000.0, 9000.0, 105.0, 105.0].repeat(10) {
            host.slept(100.0, lasted, None, 3.0);
            assert!(can_sleep(&host));
        }
        for _ in 0..COARSE {
            host.slept(100.0, 9000.0, None, 3.0);
        }
        assert!(!can_sleep(&host) && !host.wants_test_sleep());
        host.pay(1e7);
        assert!(can_sleep(&host) && host.wants_test_sleep());
    }

    #[test]
    fn being_stopped_again_and_again_is_not_a_coarse_timer() {
        let mut host = Host::default();
        for _ in 0..20 {
            host.slept(100.0, 90e3, None, 3.0);
        }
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
