//! Whether to leave the rest of a wait to the driver.
//!
//! The schedule is played forward along the curve, and at each poll the expected cost so far is added
//! to that of blocking from there on. The cheapest of those points is when to hand over. If the limits on
//! a sleep got in its way, it is played again with an alarm set, which lifts them.

use super::bands::{BANDS, EDGES, NAP, band_of};
use super::blocks::block_cpu;
use super::core::Core;
use super::schedule::{Move, OWN_COLD, Schedule, Terms};

/// Polling is played forward until no more than this share of the work is still running. What it would
/// do after that hardly matters yet, and is looked at if the wait gets there.
const NEGLIGIBLE: f64 = 0.02;

/// A bound on the work of one review. Cutting it short errs towards blocking.
const MAX_STEPS: usize = 100;

/// A review can take as much CPU as several wake-ups, so a verdict serves up to this many similar waits.
const MAX_REUSE: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// Sleep until the driver says that the work is done.
    HandOver,
    /// Poll, and review the matter again at this time.
    PollUntil(f64),
    /// The same, with an alarm set.
    AlarmAndPollUntil(f64),
}

/// The expected cost of blocking from any moment on. A block is priced by the whole length of the wait,
/// since the core is no warmer for having slept the first part on a timer.
struct Blocking {
    /// For each band: the cost of a block that ends in it, the chance of running past it, and the
    /// expected cost of all that do.
    bands: [(f64, f64, f64); BANDS],
}

impl Blocking {
    fn new(Schedule { curve, host, terms, .. }: Schedule<'_>, start: f64) -> Self {
        let mut bands = [(0.0, 0.0, 0.0); BANDS];
        let (mut above, mut running_above, mut cost_above) = (0.0, 0.0, 0.0);
        for (band, &edge) in EDGES.iter().enumerate().rev() {
            let late = host.blocks.usual(band);
            // The device's timer stops short of the next launch, which a block leaves cold.
            let cold = host.cold_launch(edge.min(EDGES[BANDS - 2]), Core::default(), false);
            let cost = block_cpu(late + cold)
                + OWN_COLD * cold
                + terms.price * terms.slack.idle_time(late + cold);
            let running = if edge.is_finite() { curve.gap(start, edge).running } else { 0.0 };
            cost_above += above * (running - running_above);
            bands[band] = (cost, running, cost_above);
            (above, running_above) = (cost, running);
        }
        Self { bands }
    }

    fn from(&self, time: f64, running: f64) -> f64 {
        let (cost, running_above, cost_above) = self.bands[band_of(time)];
        cost * (running - running_above) + cost_above
    }
}

/// The outcome of playing a schedule forward.
struct Play {
    cost: f64,
    /// How long to poll for, if at all.
    until: Option<f64>,
    was_limited: bool,
}

fn play(schedule: Schedule<'_>, blocking: &Blocking, start: f64, mut core: Core) -> Play {
    let price = schedule.terms.poll_price();
    let mut best = Play { cost: blocking.from(start, 1.0), until: None, was_limited: false };
    let (mut now, mut running, mut spent) = (start, 1.0, 0.0);
    let least_cpu = schedule.host.sleeps.cost(NAP, core).cpu;
    // Here every sleep is as late as usual. A tick falls anywhere, and the rest of it is spun or lost.
    let mut tick = schedule.host.sleeps.tick.length() / 4.0;
    for step in 0..MAX_STEPS {
        let look = schedule.look(now, core);
        best.was_limited |= look.is_limited();
        let (next, gap, cost) = match schedule.approach(&look, now, core) {
            Move::Sleep { length, cost, count } => {
                // A run of naps is taken at once, all but the last, unless the core may yet come to rest.
                let may_rest = core.is_drowsy() && step < MAX_STEPS / 4;
                let count = if may_rest { 1.0 } else { (count - 1.0).max(1.0) };
                let next = now + count * (length + cost.late);
                let gap = schedule.curve.gap(now, next);
                let goes_cold = length > NAP && !core.is_cold();
                let cold = if goes_cold { schedule.cost_of_cold(length, core) } else { 0.0 };
                core.slept(length, cost.late, count);
                let alone = count * cost.cpu + cold;
                let shared = alone
                    .min(least_cpu + (alone - least_cpu) / (1 + schedule.terms.company) as f64);
                (next, gap, shared + std::mem::take(&mut tick) + price * gap.overdue / count)
            }
            Move::Spin { until } => {
                let gap = schedule.curve.gap(now, until);
                (until, gap, until - now - gap.overdue)
            }
            Move::WarmUp => {
                core.is_warmed = true;
                continue;
            }
        };
        (spent, running) = (spent + running * cost, running * gap.running);
        let total = spent + blocking.from(next, running);
        if total < best.cost {
            // Real wake-ups scatter, so the next review is due from halfway through the last step.
            (best.cost, best.until) = (total, Some((now + next) / 2.0));
        }
        if spent >= best.cost || running <= NEGLIGIBLE {
            break;
        }
        now = next;
    }
    best
}

/// Decides how to go on after a miss.
pub(crate) fn review(schedule: Schedule<'_>, miss: f64) -> Verdict {
    let Schedule { curve, host, terms, .. } = schedule;
    let blocking = Blocking::new(schedule, miss);
    // The naps that first make the core busy serve many waits.
    let core = if terms.keeps_busy { host.core.kept_busy() } else { host.core };
    let plain = play(schedule, &blocking, miss, core);
    let end = curve.when_ended(miss, 0.5);
    // An alarm wakes the driver's thread even if it is not needed, which only a block can put a price on.
    if plain.was_limited && terms.may_set_alarm && host.blocks.is_known(end) {
        let terms = &Terms { has_alarm: true, ..*terms };
        let guarded = play(Schedule { terms, ..schedule }, &blocking, miss, core);
        let alarm = block_cpu(host.blocks.usual(band_of(end)));
        if let Some(until) = guarded.until.filter(|_| guarded.cost + alarm < plain.cost) {
            return Verdict::AlarmAndPollUntil(until);
        }
    }
    plain.until.map_or(Verdict::HandOver, Verdict::PollUntil)
}

/// The verdict at the start of one of a key's waits.
#[derive(Clone, Copy)]
pub(crate) struct LastReview {
    pub verdict: Verdict,
    waits: usize,
    revision: u32,
    /// The predicted time left, the credit and the slack.
    facts: [f32; 3],
}

impl LastReview {
    /// The `last` review if little has changed since, and otherwise a new one. `waits` counts the key's.
    pub fn renewed(last: Option<Self>, schedule: Schedule<'_>, miss: f64, waits: usize) -> Self {
        let (left, revision) =
            (schedule.curve.when_ended(miss, 0.5) - miss, schedule.host.revision());
        let facts =
            [left, schedule.terms.credit, schedule.terms.slack.short()].map(|fact| fact as f32);
        let is_similar = |(old, new): (&f32, f32)| (old - new).abs() <= 0.25 * old;
        last.filter(|last| {
            waits.wrapping_sub(last.waits) <= (last.waits / 4).min(MAX_REUSE)
                && last.revision == revision
                && last.facts.iter().zip(facts).all(is_similar)
        })
        .unwrap_or_else(|| Self {
            verdict: review(schedule, miss),
            waits,
            revision,
            facts,
        })
    }
}
