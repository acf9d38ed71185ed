//! The controller: what was seen goes in, and a decision comes out. It reads no clock.
//!
//! It minimises the *cost* of a wait: CPU time, plus latency at a *price*. All times are microseconds in `f64`. Within a
//! wait they count from its *origin*, the launch. A *miss* is a poll that finds the work running.
//!
//! - A key's [`forecast`] turns its recent waits into a [`curve`]: the chance that the work is still running at each
//!   moment. [`sizing`] scales them to the size of the work.
//! - [`sleeps`] is a table of what a sleep costs on this host, by its length and the thread's recent [`load`].
//!   [`blocks`] is the same for the driver's blocking wait. Each figure is an [`estimate`] that expires.
//! - The [`schedule`] chooses when to poll next, and how to pass the time until then.
//! - [`handover`] says when the driver would wait more cheaply.
//! - The [`account`] and the [`levels`] limit each sleep, whatever the forecast says.
//! - [`target`] is the feedback loop that moves the price.

mod account;
mod blocks;
mod curve;
mod estimate;
mod forecast;
mod handover;
mod levels;
mod load;
mod schedule;
mod sizing;
mod slack;
mod sleeps;
mod target;

pub(crate) use account::{Account, POLLED_INCOME, STAKE, WATCHED_INCOME};
pub(crate) use forecast::{Forecast, Span};
pub(crate) use handover::{Verdict, review};
pub(crate) use levels::Levels;
pub(crate) use load::{Load, NAP};
pub(crate) use schedule::{Look, Move, Schedule, Terms};
pub(crate) use slack::Slack;
pub(crate) use sleeps::{MAX_SLOWDOWN, Slept};
pub(crate) use target::{Price, Target};

/// What has been learned about the machine, and is shared by all keys.
pub(crate) struct Host {
    pub sleeps: sleeps::Sleeps,
    pub blocks: blocks::Blocks,
    pub load: Load,
}

impl Host {
    #[inline(never)]
    pub fn new(is_watched: bool) -> Box<Self> {
        let (blocks, load) = Default::default();
        Box::new(Self { sleeps: sleeps::Sleeps::new(is_watched), blocks, load })
    }
}

#[cfg(test)]
#[path = "../../tests/unit/control/mod.rs"]
mod tests;
