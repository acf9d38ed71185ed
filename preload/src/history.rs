//! What a thread has submitted, which gives each wait its key, and which waits are worth taking.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use crate::driver::Handle;

/// A wait shorter than this cannot be slept in. Polling and then making the real call would only add
/// 2 or 3 µs to it, which is a third of a tiny kernel's round trip.
const SHORT: Duration = Duration::from_micros(40);

/// A longer wait has one more of its key's waits taken for each [`SHORT`] that it lasted, up to this
/// many, which a new key starts with. So rare long steps are slept through, and a hiccup among tiny
/// kernels costs little.
const MAX_CREDIT: u32 = 256;

/// The number of keys whose credit is remembered.
const KEYS: usize = 256;

/// What all work that is seen for the first time shares its credit under. The tiny kernels of a program
/// whose launches never repeat are then left to the driver too.
const NEW_WORK: u64 = 0;

/// A smaller copy takes no time to speak of, so the work before it is what a wait is for.
const LARGE_COPY: usize = 64 << 10;

/// The number of waits in a row that get keys of their own without anything being submitted.
const MAX_FOLLOWERS: u64 = 16;

const MAX_STREAMS: usize = 16;

/// Counts what all threads have submitted to the legacy stream.
static LEGACY_SUBMISSIONS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
pub struct Submission {
    /// What it is, and about how large.
    print: u64,
    pub stream: Handle,
    pub takes_time: bool,
}

impl Submission {
    pub fn kernel(kernel: Handle, grid: [u32; 3], stream: Handle) -> Self {
        let blocks = grid.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        Self { print: mix(kernel.0 as u64, magnitude(blocks)), stream, takes_time: true }
    }

    /// Something that takes a place in the queue, and no time of its own.
    pub fn other(stream: Handle) -> Self {
        Self::copy(0, stream)
    }

    /// Tells other threads of it, before it is made. Returns the count of legacy submissions before it.
    pub fn announce(self) -> u64 {
        match self.stream {
            Handle::LEGACY => LEGACY_SUBMISSIONS.fetch_add(1, SeqCst),
            _ => LEGACY_SUBMISSIONS.load(SeqCst),
        }
    }

    pub fn copy(bytes: usize, stream: Handle) -> Self {
        let takes_time = bytes >= LARGE_COPY;
        Self { print: if takes_time { magnitude(bytes as u64) } else { 1 }, stream, takes_time }
    }
}

/// A size to within a quarter. Work that grows slowly then keeps its key, and is followed as drift.
fn magnitude(size: u64) -> u64 {
    u64::from((size as f32).to_bits() >> 21)
}

fn mix(state: u64, value: u64) -> u64 {
    (state.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[derive(Clone, Copy)]
struct Known {
    key: u64,
    /// How many more short waits to take before they are left to the driver.
    credit: u32,
}

pub struct History {
    /// The submissions since the last wait or, if there were none, the last that there were.
    print: u64,
    waits_since: u64,
    /// The streams that it has lately submitted to, each with the count of legacy submissions by then.
    streams: Vec<(Handle, u64)>,
    /// Pairs of slots by the key's top bits, with the newer key first.
    known: Vec<[Known; 2]>,
    new_work: Known,
}

impl History {
    pub fn new() -> Self {
        let new_work = Known { key: NEW_WORK, credit: MAX_CREDIT };
        let known = vec![[new_work; 2]; KEYS / 2];
        Self { print: 0, waits_since: 0, streams: Vec::new(), known, new_work }
    }

    pub fn submitted(
        &mut self,
        Submission { print, stream, .. }: Submission,
        legacy_submissions: u64,
    ) {
        let before = if std::mem::take(&mut self.waits_since) > 0 { 0 } else { self.print };
        self.print = mix(before, print);
        let now = (stream, legacy_submissions);
        match self.streams.iter().position(|known| known.0 == stream) {
            Some(place) => self.streams[place] = now,
            None => {
                self.streams.truncate(MAX_STREAMS - 1);
                self.streams.insert(0, now);
            }
        }
    }

    /// Whether it is certain that none of the legacy stream's work came after this stream's.
    pub fn is_after_legacy(&self, stream: Handle) -> bool {
        let now = LEGACY_SUBMISSIONS.load(SeqCst);
        now == 0 || self.streams.contains(&(stream, now))
    }

    /// The key of a call that is known only by its kind and size.
    pub fn key_of_size(&self, kind: u64, bytes: usize) -> u64 {
        mix(mix(1, kind), magnitude(bytes as u64)) | 1
    }

    /// The key of a loop of queries, which stays the same throughout.
    pub fn key_of_loop(&self) -> u64 {
        mix(self.print, self.waits_since)
    }

    /// Begins a wait of some kind, and returns its key.
    pub fn key(&mut self, kind: u64) -> u64 {
        self.waits_since = (self.waits_since + 1).min(MAX_FOLLOWERS);
        mix(mix(self.print, kind), self.waits_since) | 1
    }

    /// The key whose credit a wait uses: its own, if that has been seen before.
    pub fn admit(&mut self, key: u64) -> u64 {
        let pair = self.pair(key);
        if pair.iter().any(|known| known.key == key) {
            return key;
        }
        *pair = [Known { key, credit: MAX_CREDIT }, pair[0]];
        NEW_WORK
    }

    pub fn is_worth_taking(&mut self, admitted: u64) -> bool {
        self.find(admitted).credit > 0
    }

    pub fn lasted(&mut self, admitted: u64, time: Duration) {
        let known = self.find(admitted);
        let earned = (time.as_micros() / SHORT.as_micros()).min(MAX_CREDIT.into()) as u32;
        known.credit = earned.max(known.credit.saturating_sub(1));
    }

    fn pair(&mut self, key: u64) -> &mut [Known; 2] {
        &mut self.known[(key >> 48) as usize % (KEYS / 2)]
    }

    fn find(&mut self, key: u64) -> &mut Known {
        let slot = self.pair(key).iter().position(|known| key != NEW_WORK && known.key == key);
        match slot {
            Some(slot) => &mut self.pair(key)[slot],
            None => &mut self.new_work,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STREAM: Handle = Handle(0x100);

    fn key_after(history: &mut History, launches: &[(usize, u32)]) -> u64 {
        for &(kernel, blocks) in launches {
            history.submitted(Submission::kernel(Handle(kernel), [blocks, 1, 1], STREAM), 0);
        }
        history.key(0)
    }

    #[test]
    fn a_key_stands_for_the_kernels_and_rough_sizes_since_the_last_wait() {
        let history = &mut History::new();
        let steps: [&[_]; 5] =
            [&[(8, 1024)], &[], &[(16, 1024)], &[(8, 2048)], &[(8, 1024), (8, 1024)]];
        let keys = steps.map(|launches| key_after(history, launches));
        assert_eq!(keys, steps.map(|launches| key_after(history, launches)));
        assert_eq!(std::collections::HashSet::from(keys).len(), keys.len());
        assert_eq!(key_after(history, &[(8, 1100)]), keys[0]);
    }

    #[test]
    fn work_that_never_repeats_shares_one_credit() {
        let history = &mut History::new();
        for kernel in 0..1000 {
            let key = key_after(history, &[(kernel, 1)]);
            assert_eq!((history.admit(key), history.admit(key)), (NEW_WORK, key));
        }
    }

    #[test]
    fn short_waits_are_left_to_the_driver_unless_long_ones_come_among_them() {
        let taken_of_1000 = |long_every: u64| {
            let history = &mut History::new();
            let is_taken = |step: &u64| {
                let key = key_after(history, &[(8, 1)]);
                let key = history.admit(key);
                let is_taken = history.is_worth_taking(key);
                let micros = if step.is_multiple_of(long_every) { 20_000 } else { 8 };
                history.lasted(key, Duration::from_micros(micros));
                is_taken
            };
            (1..=1000).filter(is_taken).count()
        };
        assert_eq!((taken_of_1000(2000), taken_of_1000(100)), (257, 1000));
    }
}
