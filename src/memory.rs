//! What a waiter carries from one wait to the next.
//!
//! The path from the work's end back to the caller is latency, so a finished wait is only noted
//! here. It is learned from, and counted, during the next wait that has time to spare.

use crate::clock::micros;
use crate::control::{Controller, Model, Outcome, Run, Scene, Settings, Start, Usage};
use crate::table::Table;
use crate::tally::Tally;
use crate::{Error, Key, Mark, Stats, Summary};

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

    /// The slot for work that stays in flight while other waits happen. It is good until
    /// [`release`](Self::release).
    pub fn hold(&mut self, key: Key<'_>) -> usize {
        let slot = self.slot(key);
        self.keys.hold(slot);
        slot
    }

    pub fn release(&mut self, slot: usize) {
        self.keys.release(slot);
    }

    pub fn model(&self, slot: usize) -> &Model {
        &self.keys.entries()[slot].value.model
    }

    /// When the work began: at its mark, or when the wait that this one takes up began, or now.
    pub fn origin(&mut self, slot: usize, mark: Option<Mark>, now: f64) -> f64 {
        let given_up = self.keys.get_mut(slot).given_up.take();
        let resumed = given_up.filter(|wait| now - wait.at <= RESUME_GRACE).map(|wait| wait.origin);
        mark.map(|mark| micros(mark.0)).or(resumed).unwrap_or(now).min(now)
    }

    /// Notes a wait whose first poll hit, `elapsed` after the work began.
    pub fn already_done(&mut self, slot: usize, elapsed: f64) {
        let key = self.keys.get_mut(slot);
        key.model.already_done(elapsed);
        key.tally.already_done += 1;
        self.total.already_done += 1;
    }

    /// Catches up on learning, and plans a wait whose first poll missed.
    pub fn plan(&mut self, slot: usize, start: Start) -> (Run, Scene<'_>) {
        self.settle();
        self.controller.plan(&mut self.keys.get_mut(slot).model, start)
    }

    pub fn has_coarse_timer(&self) -> bool {
        self.controller.has_coarse_timer()
    }

    pub fn note_usage(&mut self, read: impl FnOnce() -> Option<Usage>) {
        self.controller.note_usage(read);
    }

    pub fn scene(&mut self, slot: usize, run: &Run) -> Scene<'_> {
        self.controller.scene(&mut self.keys.get_mut(slot).model, run)
    }

    /// Counts a run, on which the thread has spent `lasted` by `now`, and notes how it ended.
    pub fn end(
        &mut self,
        slot: usize,
        run: &mut Run,
        lasted: f64,
        now: f64,
        error: Option<&Error>,
    ) {
        let (activity, outcome) = run.end(lasted);
        self.keys.get_mut(slot).tally.activity += activity;
        self.total.activity += activity;
        match error {
            None => {
                self.settle();
                self.unsettled = Some((slot, outcome));
            }
            Some(error) if error.is_still_running() => {
                self.controller.given_up(&outcome);
                self.keys.get_mut(slot).given_up =
                    Some(GivenUp { origin: outcome.origin, at: now });
            }
            Some(_) => {}
        }
    }

    /// Learns from the last wait, if that is still to do.
    fn settle(&mut self) {
        let Some((slot, outcome)) = self.unsettled.take() else { return };
        let key = self.keys.get_mut(slot);
        let wait = self.controller.learn(&mut key.model, &outcome);
        key.tally.record(&wait);
        self.total.record(&wait);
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
