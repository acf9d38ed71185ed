//! The members' indices, by the time of their next poll and then in order of arrival.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    due_nanos: u64,
    arrival: u64,
    member: usize,
}

#[derive(Default)]
pub(super) struct Queue {
    places: BinaryHeap<Reverse<Place>>,
    arrivals: u64,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn push(&mut self, due: f64, member: usize) {
        self.arrivals += 1;
        self.places.push(Reverse(Place {
            due_nanos: (due * 1e3) as u64,
            arrival: self.arrivals,
            member,
        }));
    }

    /// When the first member is due, and its index.
    pub fn first(&self) -> Option<(f64, usize)> {
        self.places.peek().map(|Reverse(place)| (place.due_nanos as f64 * 1e-3, place.member))
    }

    pub fn pop(&mut self) {
        self.places.pop();
    }

    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        self.places.retain(|Reverse(place)| keep(place.member));
    }

    /// Makes every member overdue, and returns their number.
    pub fn make_all_due(&mut self) -> usize {
        let mut places = std::mem::take(&mut self.places).into_vec();
        places.iter_mut().for_each(|Reverse(place)| place.due_nanos = 0);
        self.places = places.into();
        self.places.len()
    }
}
