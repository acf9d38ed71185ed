//! The controller: what was seen goes in, and a decision comes out. It reads no clock.
//!
//! It minimises the *cost* of a wait: CPU time, plus latency at a *price*. All times are
//! microseconds in `f64`. Within a wait they count from its *origin*, the launch.
//!
//! - A key's [`forecast`] turns its recent waits into a [`curve`]: the chance that the work is still
//!   running at each moment. [`sizing`] scales them to the size of the work.
//! - [`sleeps`] and [`blocks`] know how late this host wakes from each, and what that costs. A sleep
//!   longer than a *nap* also leaves the [`core`] *cold*, and [`turnaround`] measures what that does
//!   to the caller.
//! - The [`schedule`] chooses the next *look* at the work, and how to pass the time until then.
//! - [`handover`] plays the schedule forward, to see whether the driver would wait more cheaply.
//! - The [`account`] and the [`levels`] limit each sleep, whatever the forecast says.
//! - [`price`] is the feedback loop that holds a latency target.

mod account;
mod bands;
mod blocks;
mod core;
mod curve;
mod forecast;
mod handover;
mod host;
mod levels;
mod price;
mod recent;
mod schedule;
mod sizing;
mod slack;
mod sleeps;
mod tick;
mod turnaround;

pub(crate) use self::core::Core;
pub(crate) use account::{Account, POLLED_INCOME, STAKE, WATCHED_INCOME};
pub(crate) use bands::{NAP, TIMED_SLEEP};
pub(crate) use forecast::{Forecast, Sighting};
pub(crate) use handover::{LastReview, Verdict, review};
pub(crate) use host::Host;
pub(crate) use levels::Levels;
pub(crate) use price::Price;
pub(crate) use schedule::{BACKSTOP, Look, Move, Schedule, Terms};
pub(crate) use slack::Slack;
pub(crate) use sleeps::{HELD_UP, Slept};
pub(crate) use turnaround::{MAX_SLOWDOWN, Turnaround};
