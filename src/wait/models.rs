//! What has been learned about each key.

use crate::control::{Forecast, Levels};
use crate::key::ById;

/// At 2 KiB a key, this bounds a waiter at about 32 MiB.
const MAX_KEYS: usize = 16_384;

#[derive(Default)]
pub(crate) struct Model {
    id: u64,
    pub forecast: Forecast,
    pub levels: Levels,
    pub was_timed: bool,
    /// The number of waits that were done at the first poll and have yet to be learned from, and how
    /// long after its launch the last one was.
    pub already_done: (usize, f64),
    /// When a wait that was given up began, and when it was given up.
    pub given_up: Option<(f64, f64)>,
}

/// A key, where its model was last found, and the size of the work in hand.
#[derive(Clone, Copy, Default)]
pub(crate) struct KeyRef {
    pub(super) id: u64,
    place: usize,
    pub size: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Models {
    #[allow(clippy::vec_box, reason = "growing would copy megabytes in the middle of a wait")]
    models: Vec<Box<Model>>,
    places: ById<usize>,
    evictions: u64,
}

impl Models {
    /// In a full table, a new key takes the place of one at random. Evicting the oldest would forget
    /// every key of a cycle that is one too long, each just before its turn.
    pub fn find(&mut self, id: u64) -> KeyRef {
        if let Some(&place) = self.places.get(&id) {
            return KeyRef { id, place, size: None };
        }
        let (model, mut place) = (Box::new(Model { id, ..Model::default() }), self.models.len());
        if place < MAX_KEYS {
            self.models.push(model);
        } else {
            self.evictions += 1;
            place = (id.wrapping_mul(2 * self.evictions + 1) >> 32) as usize % MAX_KEYS;
            self.places.remove(&std::mem::replace(&mut self.models[place], model).id);
        }
        self.places.insert(id, place);
        KeyRef { id, place, size: None }
    }

    /// A key's model, which starts afresh if it has been evicted meanwhile.
    pub fn get(&mut self, key: KeyRef) -> &mut Model {
        let is_there = self.models[key.place].id == key.id;
        let place = if is_there { key.place } else { self.find(key.id).place };
        &mut self.models[place]
    }

    /// The same, with its forecast set to the size of the work. Waits that share a key may take turns at that.
    pub fn sized(&mut self, key: KeyRef) -> &mut Model {
        let model = self.get(key);
        model.forecast.expect(key.size);
        model
    }

    /// The model in a key's place, for an estimate.
    pub fn peek(&self, key: KeyRef) -> &Model {
        &self.models[key.place]
    }
}

#[cfg(test)]
#[path = "../../tests/unit/models.rs"]
mod tests;
