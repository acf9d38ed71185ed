//! Measuring a machine, to make a simulated [`Host`] of it.

mod laps;
mod own;

use gpunap::Error;
use gpunap_sim::Host;
use gpunap_sim::internals::{Block, Cold, Costs, Measured, Stale, Table, duration};

use self::laps::{Laps, NAP, Way};
use self::own::Own;
use crate::rig::Rig;

/// The host's state drifts over seconds, so every figure is taken this many times, in turns.
const ROUNDS: usize = 4;

/// Each time takes about this many microseconds, which is less than a core stays busy after a spin.
const TIME_EACH: f64 = 60e3;

/// A spin of this length makes the core busy, and a sleep of this one leaves it idle.
const HEATING: f64 = 20e3;
const COOLING: f64 = 250e3;

/// The longest come first, since the shortest blocks make the core busy.
const SLEEPS: [f64; 8] = [10e3, 3e3, 1e3, 300.0, 150.0, 50.0, 20.0, 5.0];
const BLOCKS: [f64; 8] = [50e3, 10e3, 3e3, 1e3, 300.0, 200.0, 100.0, 20.0];

/// Nothing goes cold in a sleep this short.
const LONGEST_NAP: f64 = 200.0;

/// The loops that are run in one state of the core.
struct State {
    sleeps: [Laps; SLEEPS.len()],
    blocks: [Laps; BLOCKS.len()],
}

impl State {
    fn new() -> Self {
        let way = |length| if length < LONGEST_NAP { Way::DrowsyNap } else { Way::Sleep };
        Self {
            sleeps: SLEEPS.map(|length| Laps::new(way(length), length)),
            blocks: BLOCKS.map(|length| Laps::new(Way::Block, length)),
        }
    }

    fn loops(&mut self) -> impl Iterator<Item = &mut Laps> {
        self.sleeps.iter_mut().chain(&mut self.blocks)
    }

    /// The tables, against spinning on the blocks' kernels and against naps.
    fn costs(&self, spins: &[Laps], naps: &Laps, stale: &Table<Stale>) -> Costs {
        let sleeps = || self.sleeps.iter().rev();
        let cold = sleeps().filter(|laps| laps.length > LONGEST_NAP).map(|laps| {
            let extra = |figure: fn(&_) -> f64| (laps.mean(figure) - naps.mean(figure)).max(0.0);
            let launch = extra(|lap| lap.launch) - stale.at(laps.length, |stale| stale.launch);
            (laps.length, Cold { launch: launch.max(0.0), query: extra(|lap| lap.query) })
        });
        let blocks = self.blocks.iter().zip(spins).rev().map(|(laps, spins)| {
            let late = laps.mean(|lap| lap.overhead) - spins.median(|lap| lap.overhead);
            (laps.length, Block { late, cpu: laps.cpu() })
        });
        Costs {
            sleeps: Table(sleeps().map(|laps| (laps.length, laps.sleep())).collect()),
            blocks: Table(blocks.collect()),
            cold: Table([(LONGEST_NAP, Cold::default())].into_iter().chain(cold).collect()),
        }
    }
}

/// What long kernels add to a loop that spins or naps, against the shortest that leaves time for a nap.
fn stale(spins: &[Laps], runs_of_naps: &[Laps]) -> Table<Stale> {
    let rows = Vec::from_iter(spins.iter().zip(runs_of_naps).rev().map(|(spins, naps)| {
        let napping = naps.median(|lap| lap.overhead) - spins.median(|lap| lap.overhead);
        (spins.length, Stale { launch: spins.median(|lap| lap.launch), napping })
    }));
    let least = rows[0].1;
    let extra = |Stale { launch, napping }| Stale {
        launch: (launch - least.launch).max(0.0),
        napping: (napping - least.napping).max(0.0),
    };
    Table(rows.into_iter().map(|(length, row)| (length, extra(row))).collect())
}

/// Measures the rig's sleeps, blocking waits and cold calls, on an idle core and a busy one, and gpunap's own code.
/// It takes about 15 s.
///
/// # Errors
/// Any error of the rig.
pub fn calibrate(rig: &mut impl Rig, name: String) -> Result<Host, Error> {
    let (mut idle, mut busy, mut own) = (State::new(), State::new(), Own::new(rig)?);
    let mut spins = BLOCKS.map(|length| Laps::new(Way::Spin, length));
    let mut naps = [Way::Sleep, Way::EarlyNap].map(|way| Laps::new(way, NAP));
    let mut runs_of_naps =
        Vec::from_iter(BLOCKS[..BLOCKS.len() - 1].iter().map(|&it| Laps::new(Way::Naps, it)));
    for _ in 0..ROUNDS {
        for laps in &mut spins {
            laps.run(rig, TIME_EACH)?;
        }
        for laps in runs_of_naps.iter_mut().chain(&mut naps) {
            laps.run(rig, TIME_EACH)?;
        }
        own.run(rig, TIME_EACH)?;
        for laps in busy.loops() {
            Laps::new(Way::Spin, 1e3).run(rig, HEATING)?;
            laps.run(rig, TIME_EACH)?;
        }
        rig.sleep(duration(COOLING));
        for laps in idle.loops() {
            laps.run(rig, TIME_EACH)?;
        }
    }
    let [naps, early_naps] = naps;
    let [.., short_spins, tiny_spins] = &spins;
    let (launch, query_done) = (naps.mean(|lap| lap.launch), naps.mean(|lap| lap.query));
    let query_busy = early_naps.mean(|lap| lap.query);
    let (planning, deciding) = own.times(query_busy);
    // The work ends halfway through a poll, on average.
    let returning = own.overhead() - tiny_spins.median(|lap| lap.overhead) - query_busy / 2.0;
    let stale = stale(&spins, &runs_of_naps);
    let measured = Measured {
        nap: naps.sleep(),
        idle: idle.costs(&spins, &naps, &stale),
        busy: busy.costs(&spins, &naps, &stale),
        stale,
        launch,
        device_overhead: (short_spins.mean(|lap| lap.overhead) - launch - query_done).max(0.0),
        query_busy,
        query_done,
        planning,
        deciding,
        returning: returning.max(0.0),
    };
    Ok(measured.into_host(name))
}
