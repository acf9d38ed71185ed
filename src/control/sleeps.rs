//! How late timed sleeps wake, what they cost, and how cold they leave the core.

use super::bands::{BANDS, EDGES, ENOUGH, NAP, NAP_BANDS, PATIENCE, band_of};
use super::core::Core;
use super::recent::Recent;
use super::tick::Tick;

/// What an untried sleep is taken to cost: as little as on a fast host, so that it gets its trial.
const LEAST_CPU: f64 = 5.0;

/// A sleep's CPU is measured once in this many, since that takes two system calls.
const CPU_PERIOD: u8 = 7;

/// On a core of its own, a sleep usually wakes within this many times the least lateness. Hosts gave 1.0 to 1.5.
const OWN_LATENESS: f64 = 2.0;

/// A sleep that ends this much later than nine in ten do found another thread on its core.
pub(crate) const HELD_UP: f64 = 10.0;

/// What to expect of a sleep.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SleepCost {
    /// How late it usually wakes, and how late one time in ten.
    pub late: f64,
    pub very_late: f64,
    /// Its CPU, with that of the poll after it.
    pub cpu: f64,
    /// How much longer that poll takes than one after a nap: the measure of how cold the core is.
    pub coldness: f64,
}

/// A sleep that was taken.
#[derive(Clone, Copy)]
pub(crate) struct Slept {
    pub length: f64,
    pub late: f64,
    pub cpu: Option<f64>,
    /// The state of the core beforehand.
    pub core: Core,
}

#[derive(Clone, Default)]
struct Band {
    /// What the schedule is told. It is a guess until there are enough measurements.
    cost: SleepCost,
    lateness: Recent<16>,
    cpu: Recent<8>,
    polls: Recent<8>,
    warm_ups: Recent<8>,
    until_measured: u8,
    lapses: f64,
    is_known: bool,
}

pub(crate) struct Sleeps {
    /// The bands in order, and then again: those of naps for a drowsy core, and the others for a busy one.
    bands: Vec<Band>,
    pub(super) tick: Tick,
    /// Whether to take lateness far above the least for other threads' use of the core. Waking earlier for that
    /// would only take the core from them, and make every wake-up later still.
    pub(super) expects_company: bool,
    /// The share of the last few dozen sleeps that were held up.
    held_up: f64,
}

/// How late a slow virtual machine wakes, which keeps the first sleeps of each length safe.
fn safe_lateness(index: usize) -> f64 {
    match index % BANDS {
        ..NAP_BANDS if index < BANDS => 5.0,
        ..NAP_BANDS => 15.0,
        band => 60.0 * (EDGES[band] / 1e3).min(30.0).powf(0.4),
    }
}

fn index_of(band: usize, core: Core) -> usize {
    let is_other = if band < NAP_BANDS { core.is_drowsy() } else { core.is_busy() };
    if is_other { BANDS + band } else { band }
}

impl Band {
    fn untried(index: usize) -> Self {
        let late = safe_lateness(index);
        let cost = SleepCost { late, very_late: 1.3 * late, cpu: LEAST_CPU, coldness: 0.0 };
        Self { cost, ..Self::default() }
    }
}

impl Default for Sleeps {
    fn default() -> Self {
        let bands = (0..2 * BANDS).map(Band::untried).collect();
        Self { bands, tick: Tick::default(), expects_company: false, held_up: 0.0 }
    }
}

impl Sleeps {
    pub fn cost(&self, length: f64, core: Core) -> SleepCost {
        self.band_cost(band_of(length), core)
    }

    fn band_cost(&self, band: usize, core: Core) -> SleepCost {
        let (cost, tick) = (self.bands[index_of(band, core)].cost, self.tick.length());
        SleepCost { late: cost.late + tick / 2.0, very_late: cost.very_late + tick, ..cost }
    }

    /// The chance that another thread wants the core. A host's own delays hold up the odd sleep, but seldom two.
    pub fn crowding(&self) -> f64 {
        self.held_up * self.held_up
    }

    /// The longest sleep that usually ends within `aim`, and nearly always within `limit`. It is from
    /// no band above that of `longest`.
    pub fn fit(&self, aim: f64, limit: f64, longest: f64, core: Core) -> Option<(f64, SleepCost)> {
        (0..=band_of(aim.min(longest))).rev().find_map(|band| {
            let cost = self.band_cost(band, core);
            let length = (aim - cost.late).min(limit - cost.very_late).min(EDGES[band]);
            let lower_edge = band.checked_sub(1).map_or(1.0, |below| EDGES[below]);
            (length > lower_edge).then_some((length, cost))
        })
    }

    /// The time to allow for a warm-up after a sleep of this length.
    pub fn warm_up_time(&self, slept: f64, core: Core) -> f64 {
        let band = &self.bands[index_of(band_of(slept), core)];
        if band.warm_ups.len() >= ENOUGH {
            band.warm_ups.quantile(0.8)
        } else {
            7.0 + (3.0 * band.cost.coldness).max((slept / 100.0).min(60.0))
        }
    }

    /// Counts a sleep, and returns whether to measure its CPU.
    pub fn wants_cpu_time(&mut self, length: f64, core: Core) -> bool {
        let band = &mut self.bands[index_of(band_of(length), core)];
        band.until_measured = band.until_measured.checked_sub(1).unwrap_or(CPU_PERIOD - 1);
        !band.is_known || band.until_measured == 0
    }

    pub fn warmed(&mut self, core: Core, took: f64) {
        self.bands[index_of(band_of(core.cooled_by), core)].warm_ups.push(took);
    }

    /// Learns from a sleep, and from the time of the poll after it if that missed. Returns whether
    /// something became known.
    pub fn learn(&mut self, slept: Slept, poll: Option<f64>, paid: f64) -> bool {
        let index = index_of(band_of(slept.length), slept.core);
        // A signal or an alarm may have cut it short. The margin is for rounding to nanoseconds.
        if slept.late < -0.01
            || !(self.expects_company || self.tick.observe(slept.late, safe_lateness(index), paid))
        {
            return false;
        }
        let naps = if slept.length > NAP { &self.bands[..NAP_BANDS] } else { &[] };
        let warm_poll = naps.iter().rfind(|band| band.polls.len() > 0);
        let warm_poll = warm_poll.map_or(0.0, |band| band.polls.quantile(0.5));
        let band = &mut self.bands[index];
        let was_known = band.is_known;
        band.lateness.push(slept.late.max(0.0));
        slept.cpu.inspect(|&cpu| band.cpu.push(cpu));
        poll.inspect(|&poll| band.polls.push(poll));
        if band.lateness.len() < ENOUGH {
            return false;
        }
        let (mut late, poll) = (band.lateness.quantile(0.5), band.polls.quantile(0.5));
        if self.expects_company {
            let is_held_up = slept.late > band.cost.very_late + HELD_UP;
            self.held_up += (f64::from(is_held_up) - self.held_up) / 32.0;
            late = late.min(OWN_LATENESS * band.lateness.quantile(0.0));
        }
        let cpu = if band.cpu.len() > 0 { band.cpu.quantile(0.5).max(1.0) } else { LEAST_CPU };
        band.cost = SleepCost {
            late,
            // No margin that is worth its CPU covers an outlier.
            very_late: band.lateness.quantile(0.9).min(2.0 * late + 10.0),
            cpu: cpu + poll,
            coldness: if slept.length > NAP { (poll - warm_poll).max(0.0) } else { 0.0 },
        };
        (band.is_known, band.lapses) =
            (true, paid + PATIENCE * ENOUGH as f64 * (band.cost.cpu + late));
        if !was_known {
            self.guess();
        }
        !was_known
    }

    /// Lets old findings lapse, and returns whether any did.
    pub fn age(&mut self, paid: f64) -> bool {
        self.tick.age(paid);
        let lapsed = self
            .bands
            .iter_mut()
            .enumerate()
            .filter(|(_, band)| band.is_known && paid >= band.lapses);
        let has_lapsed = lapsed.map(|(index, band)| *band = Band::untried(index)).count() > 0;
        if has_lapsed {
            self.guess();
        }
        has_lapsed
    }

    /// A longer sleep costs at least what a shorter one does, and on a busy core wakes no later than on an idle one.
    fn guess(&mut self) {
        for core in [Core::default(), Core::BUSY] {
            let (mut cpu, mut coldness) = (LEAST_CPU, 0.0);
            for band in 0..BANDS {
                let idle = self.bands[band].cost;
                let band = &mut self.bands[index_of(band, core)];
                if band.is_known {
                    (cpu, coldness) = (band.cost.cpu, band.cost.coldness);
                } else {
                    band.cost = SleepCost { cpu, coldness, ..idle };
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_five(late: f64) -> Sleeps {
        let slept = Slept { length: 5e3, late, cpu: Some(40.0), core: Core::default() };
        let mut sleeps = Sleeps::default();
        (0..5).for_each(|_| _ = sleeps.learn(slept, None, 0.0));
        sleeps
    }

    #[test]
    fn a_sleep_is_shortened_by_how_late_its_length_wakes() {
        let (length, cost) = after_five(300.0).fit(5e3, 5e3, 1e9, Core::default()).unwrap();
        assert_eq!((length, cost.cpu), (4700.0, 40.0));
    }

    #[test]
    fn a_sleep_cut_short_teaches_nothing() {
        let late = |sleeps: Sleeps| sleeps.cost(5e3, Core::default()).late;
        assert_eq!(late(after_five(-4900.0)), late(Sleeps::default()));
    }

    #[test]
    fn a_dear_sleep_gets_another_trial_in_time() {
        let mut sleeps = after_five(300.0);
        assert!(!sleeps.age(1e3) && sleeps.age(1e9));
        assert_eq!(sleeps.cost(5e3, Core::default()).cpu, LEAST_CPU);
    }
}
