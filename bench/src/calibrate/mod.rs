//! Measuring a machine, to make a simulated [`Host`] of it.

mod laps;
mod own;

use gpunap::Error;
use gpunap_sim::Host;
use gpunap_sim::internals::{Block, Cold, Costs, Measured, Table, duration};

use self::laps::{Laps, Way};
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

/// Naps of this length bring the hypervisor back to polling through them, even where they wake late.
const NAP: f64 = 100.0;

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
    fn costs(&self, spins: &[Laps], naps: &Laps, stale: &Table<f64>) -> Costs {
        let sleeps = || self.sleeps.iter().rev();
        let cold = sleeps().filter(|laps| laps.length > LONGEST_NAP).map(|laps| {
            let extra = |figure: fn(&_) -> f64| (laps.mean(figure) - naps.mean(figure)).max(0.0);
            let launch = extra(|lap| lap.launch) - stale.at(laps.length, |&time| time);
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

/// What long kernels add to a spinning loop's launch. The base is the kernel that is as long as a nap.
fn stale(spins: &[Laps]) -> Table<f64> {
    let launch = |laps: &Laps| laps.median(|lap| lap.launch);
    let spins = Vec::from_iter(spins.iter().rev().filter(|laps| laps.length >= NAP));
    let least = launch(spins[0]);
    Table(spins.iter().map(|laps| (laps.length, (launch(laps) - least).max(0.0))).collect())
}

/// Measures the rig's sleeps, blocking waits and cold calls, on an idle core and a busy one, and gpunap's own code.
/// It takes about 14 s.
///
/// # Errors
/// Any error of the rig.
pub fn calibrate(rig: &mut impl Rig, name: String) -> Result<Host, Error> {
    let (mut idle, mut busy, mut own) = (State::new(), State::new(), Own::new(rig)?);
    let mut spins = BLOCKS.map(|length| Laps::new(Way::Spin, length));
    let mut naps = [Way::Sleep, Way::EarlyNap].map(|way| Laps::new(way, NAP));
    for _ in 0..ROUNDS {
        for laps in spins.iter_mut().chain(&mut naps) {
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
    let stale = stale(&spins);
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
