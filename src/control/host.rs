//! What has been learned about the machine, and is shared by all keys.

use super::bands::NAP;
use super::blocks::Blocks;
use super::core::Core;
use super::sleeps::{Sleeps, Slept};

/// Findings are looked over for lapsed ones each time that waiting has cost this much.
const AGEING_PERIOD: f64 = 5e3;

/// A cold launch takes this many times as much extra as the poll after the sleep did. It was 2.1 to 2.5
/// on a quiet host and a noisy one, after sleeps of 1 to 50 ms.
const LAUNCH_PER_POLL: f64 = 2.2;

/// The share of that which a warm-up leaves. Hosts gave 0.12 to 0.24.
const LEFT_BY_WARM_UP: f64 = 0.2;

#[derive(Default)]
pub(crate) struct Host {
    pub sleeps: Sleeps,
    pub blocks: Blocks,
    pub core: Core,
    /// The cost of all waits so far, which is the clock that findings lapse by.
    paid: f64,
    next_ageing: f64,
    /// Counts the findings that have been made or have lapsed.
    revision: u32,
}

impl Host {
    /// That of a program that is only watched, whose threads may outnumber its cores.
    pub fn watched() -> Self {
        let mut host = Self::default();
        host.sleeps.expects_company = true;
        host
    }

    pub fn paid(&self) -> f64 {
        self.paid
    }

    pub(super) fn revision(&self) -> u32 {
        self.revision
    }

    pub fn pay(&mut self, cost: f64) {
        self.paid += cost;
        if self.paid >= self.next_ageing {
            self.next_ageing = self.paid + AGEING_PERIOD;
            let has_lapsed = self.sleeps.age(self.paid) | self.blocks.age(self.paid);
            self.revise(has_lapsed);
        }
    }

    /// Learns from a sleep, and from the time of the poll after it if that missed.
    pub fn slept(&mut self, slept: Slept, poll: Option<f64>) {
        let is_new = self.sleeps.learn(slept, poll, self.paid);
        self.revise(is_new);
    }

    pub fn blocked(&mut self, length: f64, late: f64) {
        let is_new = self.blocks.learn(length, late, self.paid);
        self.revise(is_new);
    }

    pub fn warmed(&mut self, took: f64) {
        self.sleeps.warmed(self.core, took);
        self.core.is_warmed = true;
    }

    pub fn report_tick(&mut self, tick: f64) {
        self.sleeps.tick.report(tick);
    }

    /// Whether the timer is too coarse for naps.
    pub fn is_coarse(&self) -> bool {
        self.sleeps.tick.length() > NAP
    }

    /// How much longer the caller's next launch takes after a sleep of this length.
    pub fn cold_launch(&self, slept: f64, core: Core, is_warmed: bool) -> f64 {
        let cold = LAUNCH_PER_POLL * self.sleeps.cost(slept, core).coldness;
        if is_warmed { LEFT_BY_WARM_UP * cold } else { cold }
    }

    fn revise(&mut self, has_changed: bool) {
        self.revision = self.revision.wrapping_add(has_changed.into());
    }
}
