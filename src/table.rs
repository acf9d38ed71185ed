//! A bounded table of per-key state, which evicts the key that was used longest ago.

use std::collections::HashMap;

use crate::Key;

/// With 64 KiB a key, this bounds a waiter at 16 MiB. A loop that cycles through more keys than
/// this learns nothing, and waits as it does the first time.
pub(crate) const MAX_KEYS: usize = 256;

/// A longer name is cut in the statistics, but still distinguishes its key.
const MAX_NAME_CHARS: usize = 200;

pub(crate) struct Entry<T> {
    pub id: u64,
    pub name: String,
    pub value: T,
    last_use: u64,
    /// How many waits in flight rely on this slot.
    holds: usize,
}

#[derive(Default)]
pub(crate) struct Table<T> {
    entries: Vec<Entry<T>>,
    slots: HashMap<u64, usize>,
    uses: u64,
    /// The number of entries with holds. They are never evicted, and come on top of the bound.
    held: usize,
}

impl<T: Default> Table<T> {
    /// The slot that holds `key`, if it is known. This counts as a use.
    pub fn find(&mut self, key: Key<'_>) -> Option<usize> {
        let slot = *self.slots.get(&key.id())?;
        self.uses += 1;
        self.entries[slot].last_use = self.uses;
        Some(slot)
    }

    /// Adds a key that is not known. In a full table it takes over another key's slot.
    pub fn insert(&mut self, key: Key<'_>) -> usize {
        self.uses += 1;
        let id = key.id();
        let name = format!("{key:.MAX_NAME_CHARS$}");
        let entry = Entry { id, name, value: T::default(), last_use: self.uses, holds: 0 };
        let slot = if self.entries.len() < MAX_KEYS + self.held {
            self.entries.push(entry);
            self.entries.len() - 1
        } else {
            let free = (0..self.entries.len()).filter(|&slot| self.entries[slot].holds == 0);
            let oldest = free.min_by_key(|&slot| self.entries[slot].last_use).unwrap_or(0);
            let evicted = std::mem::replace(&mut self.entries[oldest], entry);
            self.slots.remove(&evicted.id);
            oldest
        };
        self.slots.insert(id, slot);
        slot
    }

    /// Keeps a slot with its key until the matching [`release`](Self::release).
    pub fn hold(&mut self, slot: usize) {
        self.held += usize::from(self.entries[slot].holds == 0);
        self.entries[slot].holds += 1;
    }

    pub fn release(&mut self, slot: usize) {
        self.entries[slot].holds -= 1;
        self.held -= usize::from(self.entries[slot].holds == 0);
    }

    pub fn get_mut(&mut self, slot: usize) -> &mut T {
        &mut self.entries[slot].value
    }

    /// Every entry, indexed by slot.
    pub fn entries(&self) -> &[Entry<T>] {
        &self.entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_evicts_the_key_used_longest_ago() {
        let mut table = Table::<u8>::default();
        for key in 0..MAX_KEYS as u64 {
            let slot = table.insert(key.into());
            *table.get_mut(slot) = 7;
        }
        table.find(0.into());
        let slot = table.insert("new".into());
        assert_eq!(*table.get_mut(slot), 0);
        assert_eq!(table.entries().len(), MAX_KEYS);
        assert_eq!(table.find(0.into()), Some(0));
        assert_eq!(table.find(1.into()), None);
    }

    #[test]
    fn a_held_key_outlasts_any_number_of_others() {
        let mut table = Table::<u8>::default();
        let held = table.insert("held".into());
        table.hold(held);
        (0..1000).for_each(|key| assert_ne!(table.insert(key.into()), held));
        assert_eq!(table.entries().len(), MAX_KEYS + 1);
        table.release(held);
        assert_eq!(table.insert("new".into()), held);
    }

    #[test]
    fn long_names_are_cut_but_stay_distinct() {
        let mut table = Table::<u8>::default();
        let stem = "é".repeat(1000);
        table.insert((&format!("{stem}a")).into());
        assert_eq!(table.find((&format!("{stem}b")).into()), None);
        assert_eq!(table.entries()[0].name.chars().count(), MAX_NAME_CHARS);
    }
}
