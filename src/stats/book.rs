//! The tallies of the keys that were used last, and the total.

use super::summary::{Stats, Summary};
use super::tally::{Activity, Measurement, Tally};
use crate::Key;
use crate::control::Target;
use crate::key::ById;

/// The number of keys that have a page. Those with work in flight come on top.
const MAX_PAGES: usize = 256;

/// The first so many keys get their histograms at once, so that an ordinary loop allocates only in its
/// first round.
const RESERVED_PAGES: usize = 32;

/// A longer name is cut, but still distinguishes its key.
const MAX_NAME_CHARS: usize = 200;

struct Page {
    name: String,
    tally: Tally,
    first_use: u64,
    last_use: u64,
    /// The number of its waits in flight.
    holds: usize,
}

pub(crate) struct Book {
    total: Tally,
    pages: ById<Box<Page>>,
    held: ById<Box<Page>>,
    uses: u64,
    target: Option<Target>,
}

impl Book {
    pub fn new(target: Option<Target>) -> Self {
        Self {
            total: Tally::reserved(),
            pages: ById::default(),
            held: ById::default(),
            uses: 0,
            target,
        }
    }

    /// Whether the new target is held is judged by the waits from now on.
    pub fn set_target(&mut self, target: Option<Target>) {
        self.target = target;
        let pages =
            self.pages.values_mut().chain(self.held.values_mut()).map(|page| &mut page.tally);
        pages.chain([&mut self.total]).for_each(|tally| tally.recent_usage = (0.0, 0.0));
    }

    fn page(&mut self, id: u64) -> Option<&mut Page> {
        self.pages.get_mut(&id).or_else(|| self.held.get_mut(&id)).map(AsMut::as_mut)
    }

    /// Gives a key a page if it has none. This counts as a use.
    pub fn open(&mut self, id: u64, key: Key<'_>) {
        self.uses += 1;
        let now = self.uses;
        if let Some(page) = self.page(id) {
            page.last_use = now;
            return;
        }
        let is_early = self.pages.len() + self.held.len() < RESERVED_PAGES;
        let tally = if is_early { Tally::reserved() } else { Tally::default() };
        let name = format!("{key:.MAX_NAME_CHARS$}");
        self.file(id, Box::new(Page { name, tally, first_use: now, last_use: now, holds: 0 }));
    }

    fn file(&mut self, id: u64, page: Box<Page>) {
        if self.pages.len() >= MAX_PAGES
            && let Some((&oldest, _)) = self.pages.iter().min_by_key(|(_, page)| page.last_use)
        {
            self.pages.remove(&oldest);
        }
        self.pages.insert(id, page);
    }

    /// Keeps a page that is open until the matching [`release`](Self::release).
    pub fn hold(&mut self, id: u64) {
        self.held.extend(self.pages.remove_entry(&id));
        self.held.entry(id).and_modify(|page| page.holds += 1);
    }

    pub fn release(&mut self, id: u64) {
        let Some(page) = self.held.get_mut(&id) else { return };
        self.uses += 1;
        (page.holds, page.last_use) = (page.holds - 1, self.uses);
        if page.holds == 0
            && let Some(page) = self.held.remove(&id)
        {
            self.file(id, page);
        }
    }

    pub fn already_done(&mut self, id: u64) {
        self.total.already_done += 1;
        if let Some(page) = self.page(id) {
            page.tally.already_done += 1;
        }
    }

    pub fn add(&mut self, id: u64, activity: Activity, wait: Option<Measurement>) {
        let target = self.target;
        self.total.add(activity, wait, target);
        if let Some(page) = self.page(id) {
            page.tally.add(activity, wait, target);
        }
    }

    /// A snapshot, with one more wait that has not been added yet.
    pub fn stats(&self, last: Option<(u64, Activity, Measurement)>) -> Stats {
        let summary = |tally: &Tally, id: Option<u64>| {
            let mut tally = tally.clone();
            if let Some((_, activity, wait)) = last.filter(|last| id.is_none_or(|id| id == last.0))
            {
                tally.add(activity, Some(wait), self.target);
            }
            Summary { tally, has_target: self.target.is_some() }
        };
        let mut pages: Vec<_> = self.pages.iter().chain(&self.held).collect();
        pages.sort_by_key(|(_, page)| page.first_use);
        let keys = pages
            .into_iter()
            .map(|(&id, page)| (id, page.name.clone(), summary(&page.tally, Some(id))));
        Stats { total: summary(&self.total, None), keys: keys.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(book: &mut Book, key: u64) -> u64 {
        book.open(Key::from(key).id(), key.into());
        Key::from(key).id()
    }

    #[test]
    fn a_full_book_drops_the_key_used_longest_ago() {
        let mut book = Book::new(None);
        (0..MAX_PAGES as u64).chain([0, 999]).for_each(|key| _ = open(&mut book, key));
        let stats = book.stats(None);
        assert_eq!([0, 1, 2, 999].map(|key| stats.key(key).is_some()), [true, false, true, true]);
    }

    #[test]
    fn held_keys_come_on_top_until_they_are_released() {
        let mut book = Book::new(None);
        let hold = |key| {
            let id = open(&mut book, key);
            book.hold(id);
            id
        };
        let ids = Vec::from_iter((0..1000).map(hold));
        assert_eq!(book.stats(None).keys().count(), 1000);
        ids.into_iter().for_each(|id| book.release(id));
        assert_eq!(book.stats(None).keys().count(), MAX_PAGES);
    }

    #[test]
    fn long_names_are_cut_but_stay_distinct() {
        let (mut book, stem) = (Book::new(None), "é".repeat(1000));
        for name in [format!("{stem}a"), format!("{stem}b")] {
            book.open(Key::from(&name).id(), Key::from(&name));
        }
        let stats = book.stats(None);
        assert_eq!(
            Vec::from_iter(stats.keys().map(|key| key.0.chars().count())),
            [MAX_NAME_CHARS; 2]
        );
    }
}
