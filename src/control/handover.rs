//! Whether to leave the rest of a wait to the driver.
//!
//! On a straight piece of the curve, polling has a cost in closed form. With a gap `g` between polls, it is the CPU of
//! `length / g` wake-ups for the work that still runs, and the price of `g / 2` for the work that ends. Against that
//! stands what blocking costs the work that ends there. The time to hand over is where polling is furthest ahead.

use super::blocks::Blocks;
use super::curve::Piece;
use super::load::NAP;
use super::schedule::{Schedule, Terms};
use super::sleeps::row_of;

/// The curve is followed until no more than this share of the work still runs. The rest is reviewed if it comes to that.
const NEGLIGIBLE: f64 = 0.02;

/// Polling counts as this much dearer, since the curve is drawn from few waits and so is surer than it should be.
const MARGIN: f64 = 1.3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// Sleep until the driver says that the work is done.
    HandOver,
    /// Poll, and review the matter again at this time.
    PollUntil(f64),
    /// The same, with an alarm set.
    AlarmAndPollUntil(f64),
}

/// Decides how to go on after a miss.
pub(crate) fn review(schedule: Schedule<'_>, miss: f64, may_set_alarm: bool) -> Verdict {
    let Schedule { curve, sleeps, blocks, terms, .. } = schedule;
    // The driver wakes a thread too unevenly for a percentile, and polling at the target's pace is as cheap.
    if terms.has_percentile() && !sleeps.is_coarse() {
        return Verdict::PollUntil(f64::INFINITY);
    }
    let (gain, until) = furthest_ahead(schedule, miss);
    let end = curve.when_ended(miss, 0.5);
    let is_limited = end > schedule.levels.poll_by(miss, 0.0).min(miss + terms.longest(miss));
    // An alarm wakes the driver's thread even if it is not needed, which only a block can put a price on.
    if may_set_alarm && is_limited && blocks.is_known(end, sleeps.total) {
        let terms = &Terms { has_alarm: true, ..*terms };
        let guarded = furthest_ahead(Schedule { terms, ..schedule }, miss);
        if guarded.0 - Blocks::cpu(blocks.usual(end, sleeps.total)) > gain {
            return Verdict::AlarmAndPollUntil(guarded.1);
        }
    }
    if gain > 0.0 { Verdict::PollUntil(until) } else { Verdict::HandOver }
}

/// The most that polling can gain over blocking at once, and until when it takes.
fn furthest_ahead(schedule: Schedule<'_>, miss: f64) -> (f64, f64) {
    let Schedule { curve, levels, sleeps, blocks, terms, .. } = schedule;
    let (nap, is_coarse) = (sleeps.cost(NAP, true), sleeps.is_coarse());
    let (mut gain, mut best, mut cold, mut block) = (0.0, (0.0, miss), 1.0, (usize::MAX, 0.0));
    curve.follow(miss, |Piece { from, length, ended, ending }| {
        let (to, running) = (from + length, 1.0 - ended - ending / 2.0);
        let best_gap =
            |cpu: f64| (2.0 * cpu * running * length / (terms.poll_price * ending)).sqrt();
        let late = |gap: f64| {
            (terms.poll_price * gap / 2.0).min(terms.price * terms.slack.idle_time(gap) / 2.0)
        };
        let with_gap = |cpu: f64, gap: f64| running * cpu + ending * late(gap);
        let (gap, mut cost) = (best_gap(nap.cpu), running * length);
        if !is_coarse {
            cost = cost.min(with_gap(nap.cpu * length / gap.min(NAP), gap.min(NAP)));
        }
        if length > NAP + sleeps.tick && (gap > NAP || is_coarse) {
            let polls = if terms.has_alarm { 0.0 } else { levels.polls_between(from, to) };
            // A piece that is most of the wait so far takes a sleep of its own. Others may share one.
            let apart = if polls > 0.0 || length > from { length / (1.0 + polls) } else { to };
            let gap = best_gap(sleeps.cost(gap.min(apart), false).cpu).min(apart);
            let gap = gap.min(terms.longest(from)).max(sleeps.tick);
            let (distance, least) = (length.max(gap), nap.cpu * length / gap);
            let [idle, loaded] =
                schedule.costs_of_sleeping(distance, gap, cold * distance / length);
            let alone = idle.min(loaded) * length / distance;
            let shared = alone.min(least + (alone - least) / (1 + terms.company) as f64);
            let sleeping = with_gap(shared + sleeps.tick / 2.0, gap);
            if sleeping < cost && gap <= terms.longest(from) {
                (cost, cold) = (sleeping, 0.0);
            }
        }
        let middle = from + length / 2.0;
        if ending > 0.0 && block.0 != row_of(middle) {
            // The device's timer stops short of the next launch, which a block leaves cold.
            let launch = sleeps.cost(middle, false).cold_launch(false);
            let late = blocks.usual(middle, sleeps.total) + launch;
            block = (
                row_of(middle),
                Blocks::cpu(late) + launch + terms.price * terms.slack.idle_time(late),
            );
        }
        gain += ending * block.1 - MARGIN * cost;
        if gain > best.0 {
            best = (gain, to);
        }
        (1.0 - ended - ending <= NEGLIGIBLE).then_some(best)
    })
}
