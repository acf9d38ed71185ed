//! Telling a wait from the driver's other reads of the clock, and one wait from the next.
//!
//! NVIDIA's driver opens a wait with one read, and then reads again every 0.2 µs, into another variable. Two waits can
//! be as little as 4 µs apart, while an interrupt takes 20 µs out of one, and another thread milliseconds. So time
//! alone cannot tell.

use gpunap_report::Kind;

/// Looks follow each other within this long.
const TIGHT: f64 = 3.0;

/// The same for a program's own queries, which may come from Python, and for a loop of yields that is cold from a sleep.
const LOOSE: f64 = 15.0;

/// A program's loop that takes longer than this between its yields does real work.
const TIGHT_YIELDS: f64 = 1.0;

/// A loop of the driver's may read the clock this often between two yields. More reads are a wait of their own.
const READS_A_TURN: u8 = 32;

/// This many looks in a row are a wait.
const LEAST_LOOKS: u32 = 4;

/// The program's own looks must also have gone on for this long, since a sweep over several events is no wait.
const LEAST_QUERYING: f64 = 30.0;

/// What may be a look at unfinished work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Look {
    /// The driver reads the clock into the variable at this address.
    Clock(usize),
    /// The driver yields.
    Yield,
    /// A query of the program's finds the work running.
    Query,
    /// The program yields.
    OwnYield,
}

impl Look {
    fn is_own(self) -> bool {
        matches!(self, Self::Query | Self::OwnYield)
    }
}

/// Looks in a row.
#[derive(Clone, Copy)]
pub struct Run {
    first: Look,
    /// Under the yield flag, two kinds take turns.
    latest: [Look; 2],
    count: u32,
    /// How many more reads of the clock may belong to the driver's last yield.
    reads_left: u8,
    pub began: f64,
    /// When the latest look came, and when the thread went back to its loop.
    pub missed: f64,
    pub left: f64,
}

impl Run {
    /// One that nothing continues.
    pub const OVER: Self = Self::new(Look::Yield, f64::NEG_INFINITY);

    const fn new(look: Look, now: f64) -> Self {
        let reads_left = if matches!(look, Look::Yield) { READS_A_TURN } else { 0 };
        let (first, latest) = (look, [look; 2]);
        Self { first, latest, count: 1, reads_left, began: now, missed: now, left: now }
    }

    /// The run that a look begins. A pause soon after a wait's opening does not hide that there was one.
    pub fn next(&self, look: Look, now: f64) -> Self {
        let is_clock = matches!((self.first, look), (Look::Clock(_), Look::Clock(_)));
        let was_opening = is_clock && (1..LEAST_LOOKS).contains(&self.count);
        Self { first: if was_opening { self.opening(look) } else { look }, ..Self::new(look, now) }
    }

    /// A first read that comes again was the last of the wait before, and the one after it opened this.
    fn opening(&self, look: Look) -> Look {
        let is_clock = matches!((look, self.latest[0]), (Look::Clock(_), Look::Clock(_)));
        if is_clock && look == self.first && self.count < LEAST_LOOKS {
            self.latest[0]
        } else {
            self.first
        }
    }

    /// Tells one kind of wait from another. Where the variable lies within its page tells how deep the call is, on
    /// any thread's stack.
    pub fn name(&self) -> u64 {
        match self.latest {
            [Look::Clock(place), _] | [_, Look::Clock(place)] => place as u64 | !0xfff,
            [look, _] => (if look.is_own() { Kind::Query } else { Kind::Other }) as u64,
        }
    }

    pub fn end(&mut self) {
        (self.count, self.left) = (0, f64::NEG_INFINITY);
    }

    /// Adds a look, unless that begins something new, and says whether it came at once. A wait outlasts any pause if
    /// it is its call's only one, or if the next would be seen to open.
    pub fn add(&mut self, look: Look, now: f64, is_only_wait: bool) -> Option<bool> {
        let gap = now - self.left;
        let is_tight = gap
            <= match look {
                Look::Query => LOOSE,
                Look::OwnYield => TIGHT_YIELDS,
                Look::Clock(_) | Look::Yield => TIGHT,
            };
        // A slow turn after a sleep keeps a loop going, but earns no sleep of its own.
        let is_cold = self.left - self.missed >= LOOSE && (look.is_own() || self.reads_left > 0);
        let is_close = is_tight || is_cold && gap <= LOOSE;
        let is_alike = look.is_own() || self.count < LEAST_LOOKS || self.latest.contains(&look);
        if !is_alike && is_close && self.reads_left > 0 {
            // A loop that yields has one look in each turn, whatever else it reads.
            (self.first, self.latest, self.left) = (Look::Yield, [Look::Yield; 2], now);
            self.reads_left -= 1;
            return if look == Look::Yield {
                self.add(look, now, is_only_wait)
            } else {
                Some(false)
            };
        }
        let outlasts = !look.is_own() && self.is_wait() && (is_only_wait || self.was_opened());
        (look.is_own() == self.is_own() && is_alike && (is_close || outlasts)).then(|| {
            self.first = self.opening(look);
            (self.latest, self.missed, self.left) = ([look, self.latest[0]], now, now);
            self.count = self.count.saturating_add(1);
            self.reads_left =
                if look == Look::Yield { READS_A_TURN } else { self.reads_left.saturating_sub(1) };
            is_tight
        })
    }

    pub fn is_wait(&self) -> bool {
        self.count >= LEAST_LOOKS && (!self.is_own() || self.missed - self.began >= LEAST_QUERYING)
    }

    pub fn is_own(&self) -> bool {
        self.first.is_own()
    }

    fn was_opened(&self) -> bool {
        matches!(self.first, Look::Clock(_)) && !self.latest.contains(&self.first)
    }

    /// A loop that yields, and whose waits show no opening, may go on to wait for the next thing without a pause.
    pub fn may_never_end(&self) -> bool {
        self.is_yields()
            || self.latest == [Look::OwnYield; 2]
            || self.reads_left > 0 && !self.was_opened()
    }

    /// That is how the driver waits for room in a queue, and for the work of a callback.
    pub fn is_yields(&self) -> bool {
        self.latest == [Look::Yield; 2]
    }
}
