//! What a waiter carries from one wait to the next.
//!
//! The path from the work's end back to the caller is latency, so a finished wait is only noted
//! here. It is learned from, and counted, during the next wait that has time to spare.

use crate::control::{Activity, Controller, Model, Outcome, Run, Settings, Start};
use crate::table::Table;
use crate::tally::Tally;
use crate::{Key, Stats, Summary};

/// A wait that was given up is taken to be resumed if its key is waited for again within this many
/// microseconds. Any later, and it is more likely new work,
/// which would be polled as sparsely as a long overrun.
const RESUME_GRACE: f64 = 50e3;

#[derive(Default)]
struct PerKey {
    model: Model,
    tally: Tally,
    given_up: Option<GivenUp>,
}

#[derive(Clone, Copy)]
struct GivenUp {
    origin: f64,
    at: f64,
}

pub(crate) struct Memory {
    controller: Controller,
    keys: Table<PerKey>,
    total: Tally,
    /// The slot and outcome of the last wait, until it has been learned from.
    unsettled: Option<(usize, Outcome)>,
}

impl Memory {
    pub fn new(settings: Settings) -> Self {
        Self {
            controller: Controller::new(settings),
            keys: Table::default(),
            total: Tally::default(),
            unsettled: None,
        }
    }

    /// Notes that the caller is back, to mark a launch or to wait.
    pub fn caller_returned(&mut self, now: f64) {
        if let Some((_, outcome)) = &mut self.unsettled {
            outcome.caller_returned(now);
        }
    }

    /// The slot for a key's state.
    pub fn slot(&mut self, key: Key<'_>) -> usize {
        self.keys.find(key).unwrap_or_else(|| {
            // The new key may take the slot that the unsettled wait belongs to.
            self.settle();
            self.keys.insert(key)
        })
    }

    /// When the work began, if this wait takes up one that was given up.
    pub fn resume(&mut self, slot: usize, now: f64) -> Option<f64> {
        let GivenUp { origin, at } = self.keys.get_mut(slot).given_up.take()?;
        (now - at <= RESUME_GRACE).then_some(origin)
    }

    /// Notes a wait whose first poll hit, `elapsed` after the work began.
    pub fn already_done(&mut self, slot: usize, elapsed: f64) {
        let key = self.keys.get_mut(slot);
        key.model.already_done(elapsed);
        key.tally.already_done += 1;
        self.total.already_done += 1;
    }

    /// Catches up on learning, and plans a wait whose first poll missed.
    pub fn plan(&mut self, slot: usize, start: Start) -> Run<'_> {
        self.settle();
        self.controller.plan(&mut self.keys.get_mut(slot).model, start)
    }

    /// Counts what a wait did, however it ended.
    pub fn count(&mut self, slot: usize, activity: Activity) {
        self.keys.get_mut(slot).tally.activity += activity;
        self.total.activity += activity;
    }

    pub fn finished(&mut self, slot: usize, outcome: Outcome) {
        self.unsettled = Some((slot, outcome));
    }

    pub fn given_up(&mut self, slot: usize, outcome: &Outcome, at: f64) {
        self.controller.given_up(outcome);
        self.keys.get_mut(slot).given_up = Some(GivenUp { origin: outcome.origin, at });
    }

    fn settle(&mut self) {
        if let Some((slot, outcome)) = self.unsettled.take() {
            let key = self.keys.get_mut(slot);
            let wait = self.controller.learn(&mut key.model, &outcome);
            key.tally.record(&wait);
            self.total.record(&wait);
        }
    }

    pub fn stats(&self) -> Stats {
        let target = self.controller.settings().target_latency;
        let summary = |tally: &Tally| Summary { tally: tally.clone(), target };
        let entries = self.keys.entries();
        let keys = entries.iter().map(|key| (key.id, key.name.clone(), summary(&key.value.tally)));
        let mut stats = Stats { total: summary(&self.total), keys: keys.collect() };
        if let Some((slot, outcome)) = &self.unsettled {
            let wait = self.controller.assess(&entries[*slot].value.model, outcome);
            stats.keys[*slot].2.tally.record(&wait);
            stats.total.tally.record(&wait);
        }
        stats
    }
}
