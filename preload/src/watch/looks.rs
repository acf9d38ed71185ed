//! Telling a wait from the driver's other reads of the clock, and one wait from the next.
//!
//! NVIDIA's driver opens a wait with one read, and then reads again every 0.2 µs, into another variable. Two waits can
//! be as little as 4 µs apart, while an interrupt takes 20 µs out of one, and another thread milliseconds. So time
//! alone cannot tell.

use gpunap_report::Kind;

/// Looks follow each other within this long.
const TIGHT: f64 = 3.0;

/// The same for a program's own queries, which may come from Python on a cold core.
const TIGHT_QUERIES: f64 = 15.0;

/// A loop that takes longer than this between its yields does real work, unless it has just slept and so runs cold.
const TIGHT_YIELDS: f64 = 1.0;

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
    pub began: f64,
    /// When the latest look came, and when the thread went back to its loop.
    pub missed: f64,
    pub left: f64,
}

impl Run {
    /// One that nothing continues.
    pub const OVER: Self = Self::new(Look::Yield, f64::NEG_INFINITY);

    const fn new(look: Look, now: f64) -> Self {
        Self { first: look, latest: [look; 2], count: 1, began: now, missed: now, left: now }
    }

    /// The run that a look begins. A pause soon after a wait's opening does not hide that there was one.
    pub fn next(&self, look: Look, now: f64) -> Self {
        let is_clock = matches!((self.first, look), (Look::Clock(_), Look::Clock(_)));
        let was_opening = is_clock && (1..LEAST_LOOKS).contains(&self.count);
        Self { first: if was_opening { self.first } else { look }, ..Self::new(look, now) }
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
        let is_tight = now - self.left
            <= match look {
                Look::OwnYield if self.left - self.missed < TIGHT_QUERIES => TIGHT_YIELDS,
                Look::Query | Look::OwnYield => TIGHT_QUERIES,
                Look::Clock(_) | Look::Yield => TIGHT,
            };
        let is_alike = look.is_own() || self.count < LEAST_LOOKS || self.latest.contains(&look);
        let outlasts = !look.is_own()
            && self.is_wait()
            && (is_only_wait || !self.latest.contains(&self.first));
        (look.is_own() == self.is_own() && is_alike && (is_tight || outlasts)).then(|| {
            (self.latest, self.missed, self.left) = ([look, self.latest[0]], now, now);
            self.count = self.count.saturating_add(1);
            is_tight
        })
    }

    pub fn is_wait(&self) -> bool {
        self.count >= LEAST_LOOKS && (!self.is_own() || self.missed - self.began >= LEAST_QUERYING)
    }

    pub fn is_own(&self) -> bool {
        self.first.is_own()
    }

    /// Such a loop may go on to wait for the next thing without a pause.
    pub fn is_only_own_yields(&self) -> bool {
        self.latest == [Look::OwnYield; 2]
    }

    /// That is how the driver waits for room in a queue.
    pub fn is_yields(&self) -> bool {
        self.latest == [Look::Yield; 2]
    }
}
