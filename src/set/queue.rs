//! The members' indices, by the time of their next poll and then in order of arrival.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// Zero for a member that is to be polled at once.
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
            due_nanos: ((due * 1e3) as u64).max(1),
            arrival: self.arrivals,
            member,
        }));
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn first(&self) -> Option<usize> {
        self.places.peek().map(|Reverse(place)| place.member)
    }

    /// Whether the first member is to be polled at once.
    pub fn is_hurried(&self) -> bool {
        self.places.peek().is_some_and(|Reverse(place)| place.due_nanos == 0)
    }

    pub fn pop(&mut self) {
        self.places.pop();
    }

    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        self.places.retain(|Reverse(place)| keep(place.member));
    }

    /// Puts some members first, to be polled at once.
    pub fn hurry(&mut self, is_picked: impl Fn(usize) -> bool) {
        let mut places = std::mem::take(&mut self.places).into_vec();
        let picked = places.iter_mut().filter(|Reverse(place)| is_picked(place.member));
        picked.for_each(|Reverse(place)| place.due_nanos = 0);
        self.places = places.into();
    }
}
