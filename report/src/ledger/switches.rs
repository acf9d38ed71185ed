//! The settings that can be changed while a job runs.

use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::{Process, nanos_now};

/// How a program's calls wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub enum Mode {
    /// With sleeps between the driver's looks.
    #[default]
    Nap,
    /// With the driver's blocking waits.
    Block,
    /// As they would without gpunap, which only measures.
    Spin,
}

impl Mode {
    const ALL: [Self; 3] = [Self::Nap, Self::Block, Self::Spin];

    /// Its name in a flag or a variable.
    pub fn name(self) -> &'static str {
        ["nap", "block", "spin"][self as usize]
    }

    pub(super) fn code(self) -> u64 {
        self as u64 + 1
    }

    pub(super) fn of_code(word: u64) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.code() == word & MODE_BITS)
    }
}

impl FromStr for Mode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_named = |mode: &Self| mode.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.into_iter().find(is_named).ok_or("expected nap, block or spin")
    }
}

const MODE_BITS: u64 = 3;

/// Each is zero until it is set. They are read at every look, so they have a cache line to themselves.
#[repr(C, align(64))]
pub struct Switches {
    started_in: AtomicU64,
    mode: AtomicU64,
    target_nanos: AtomicU64,
    /// A mode in the low bits of the time at which it lapses.
    turn: AtomicU64,
}

impl Switches {
    /// Notes the mode that the job was started in.
    pub fn start_in(&self, mode: Mode) {
        self.started_in.store(mode.code(), Relaxed);
    }

    /// The job's own mode, by these of its processes: nap if any naps, and block only if all do.
    pub fn mode<'a>(&self, processes: impl IntoIterator<Item = &'a Process>) -> Mode {
        let modes = processes.into_iter().map(|it| self.asked_of(it.identity.mode, None));
        modes.min_by_key(|&mode| (mode != Mode::Nap, mode == Mode::Block)).unwrap_or_else(|| {
            self.asked_of(Mode::of_code(self.started_in.load(Relaxed)).unwrap_or_default(), None)
        })
    }

    /// Takes over what has been set for another job.
    pub fn inherit(&self, other: &Self) {
        self.mode.store(other.mode.load(Relaxed), Relaxed);
        self.set_target(other.target());
    }

    /// Changes the mode of every process that does not block.
    pub fn set_mode(&self, mode: Mode) {
        self.mode.store(mode.code(), Relaxed);
    }

    /// The mode in force for a process that was started in this one. The blocking flag cannot be taken back.
    #[inline]
    pub fn mode_for(&self, own: Mode) -> Mode {
        self.asked_of(own, self.turn())
    }

    #[inline]
    fn asked_of(&self, own: Mode, turn: Option<Mode>) -> Mode {
        let asked = turn.or(Mode::of_code(self.mode.load(Relaxed)));
        asked.filter(|&mode| mode != Mode::Block && own != Mode::Block).unwrap_or(own)
    }

    /// The target latency, if one has been set since the start.
    #[inline]
    pub fn target(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.target_nanos.load(Relaxed))).filter(|it| !it.is_zero())
    }

    /// Changes it, or gives each process its own back.
    pub fn set_target(&self, target: Option<Duration>) {
        self.target_nanos.store(target.unwrap_or_default().as_nanos() as u64, Relaxed);
    }

    /// The mode whose turn it is, during a comparison.
    #[inline]
    pub fn turn(&self) -> Option<Mode> {
        let word = self.turn.load(Relaxed);
        Mode::of_code(word).filter(|_| self.is_due(word, nanos_now()))
    }

    /// A lease that seems too long shows that the clock was put back. One that is over is cleared, so that the job
    /// stops reading the clock.
    fn is_due(&self, word: u64, now: u64) -> bool {
        let is_due = word.wrapping_sub(now) <= 2 * Lease::TIME.as_nanos() as u64;
        if !is_due {
            let _ = self.turn.compare_exchange(word, 0, Relaxed, Relaxed);
        }
        is_due
    }
}

/// One comparison's hold on a job's mode.
pub struct Lease<'a> {
    switches: &'a Switches,
    written: u64,
}

impl<'a> Lease<'a> {
    /// A turn lasts this long unless it is renewed, so that it ends however the process that asked for it does.
    pub const TIME: Duration = Duration::from_millis(250);

    /// One that has yet to begin.
    pub fn of(switches: &'a Switches) -> Self {
        Self { switches, written: 0 }
    }

    /// Begins or renews a turn, and says whether the last was still in force. It is `None` if another comparison's is.
    pub fn renew(&mut self, mode: Mode) -> Option<bool> {
        let word = (nanos_now() + Self::TIME.as_nanos() as u64) & !MODE_BITS | mode.code();
        // This clears a turn that has lapsed.
        self.switches.turn();
        let is_free = |found| [0, self.written].contains(&found).then_some(word);
        let before = self.switches.turn.fetch_update(Relaxed, Relaxed, is_free).ok()?;
        self.written = word;
        Some(before != 0)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let _ = self.switches.turn.compare_exchange(self.written, 0, Relaxed, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SharedLedger;

    #[test]
    fn a_mode_that_is_set_holds_for_every_process_that_does_not_block() {
        let switches = &SharedLedger::create("", Mode::Nap).unwrap().switches;
        assert_eq!(Mode::ALL.map(|own| switches.mode_for(own)), Mode::ALL);
        switches.set_mode(Mode::Spin);
        let modes = Mode::ALL.map(|own| switches.mode_for(own));
        assert_eq!((modes, switches.mode([])), ([Mode::Spin, Mode::Block, Mode::Spin], Mode::Spin));
    }

    #[test]
    fn a_turn_lapses_when_its_time_is_up_or_the_clock_is_put_back() {
        let switches = &SharedLedger::create("", Mode::Nap).unwrap().switches;
        let mut lease = Lease::of(switches);
        for (seconds_left, is_due) in [(0.1, true), (-0.001, false), (10.0, false)] {
            assert_eq!(lease.renew(Mode::Spin), Some(false));
            let now = lease.written.wrapping_sub((seconds_left * 1e9) as i64 as u64);
            assert_eq!(switches.is_due(lease.written, now), is_due);
            assert_eq!(switches.turn.swap(0, Relaxed) != 0, is_due);
        }
    }

    #[test]
    fn one_comparison_cannot_take_or_end_anothers_turn() {
        let switches = &SharedLedger::create("", Mode::Nap).unwrap().switches;
        let mut first = Lease::of(switches);
        first.renew(Mode::Spin).unwrap();
        let is_refused = Lease::of(switches).renew(Mode::Nap).is_none();
        assert!(
            is_refused && switches.turn.load(Relaxed) == first.written
                || nanos_now() > first.written
        );
    }
}
