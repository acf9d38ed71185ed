//! Which of a thread's waits are worth taking, by their key.

use std::time::Duration;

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

const MAX_HOLD_OFF: u16 = 1024;

#[derive(Clone, Copy)]
struct Known {
    key: u64,
    /// How many more short waits to take before they are left to the driver.
    credit: u32,
    /// How many waits not to poll, and how many of those there have been.
    hold_off: u16,
    held_off: u16,
}

impl Known {
    fn new(key: u64) -> Self {
        Self { key, credit: MAX_CREDIT, hold_off: 0, held_off: 0 }
    }
}

pub struct Admission {
    /// Pairs of slots by the key's top bits, with the newer key first.
    known: Vec<[Known; 2]>,
    new_work: Known,
}

impl Admission {
    pub fn new() -> Self {
        let new_work = Known::new(NEW_WORK);
        Self { known: vec![[new_work; 2]; KEYS / 2], new_work }
    }

    /// The key whose credit a wait uses: its own, if that has been seen before.
    pub fn admit(&mut self, key: u64) -> u64 {
        let pair = self.pair(key);
        if pair.iter().any(|known| known.key == key) {
            return key;
        }
        *pair = [Known::new(key), pair[0]];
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

    /// Counts a wait, and returns whether to leave it to the driver from its start.
    pub fn holds_off(&mut self, admitted: u64) -> bool {
        let known = self.find(admitted);
        let applies = known.held_off < known.hold_off;
        known.held_off += u16::from(applies);
        applies
    }

    /// Notes whether another thread's work has harmed a wait: kept it from blocking, or had to give way to it.
    /// The key's next wait is then held off, and twice as many after each further one.
    pub fn note_harm(&mut self, admitted: u64, was_harmed: bool) {
        let known = self.find(admitted);
        known.hold_off = if was_harmed { (2 * known.hold_off).clamp(1, MAX_HOLD_OFF) } else { 0 };
        known.held_off = 0;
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

    #[test]
    fn work_that_never_repeats_shares_one_credit() {
        let mut admission = Admission::new();
        for key in (1..1000_u64).map(u64::reverse_bits) {
            assert_eq!((admission.admit(key), admission.admit(key)), (NEW_WORK, key));
        }
    }

    #[test]
    fn short_waits_are_left_to_the_driver_unless_long_ones_come_among_them() {
        let taken_of_1000 = |long_every: u64| {
            let mut admission = Admission::new();
            let is_taken = |step: &u64| {
                let key = admission.admit(7);
                let is_taken = admission.is_worth_taking(key);
                let micros = if step.is_multiple_of(long_every) { 20_000 } else { 8 };
                admission.lasted(key, Duration::from_micros(micros));
                is_taken
            };
            (1..=1000).filter(is_taken).count()
        };
        assert_eq!((taken_of_1000(2000), taken_of_1000(100)), (257, 1000));
    }

    #[test]
    fn a_key_that_is_always_harmed_is_seldom_polled_whatever_other_keys_do() {
        let (mut admission, mut polled) = (Admission::new(), [0; 2]);
        for step in 0..2000 {
            let key = admission.admit(1 + step % 2);
            if !admission.holds_off(key) {
                polled[step as usize % 2] += 1;
                admission.note_harm(key, key == 1);
            }
        }
        assert_eq!(polled, [11, 1000]);
    }
}
