//! The state of a simulation, and what each action does to it. Times are microseconds.

use std::task::Waker;

use gpunap::{Canceller, Error};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::alarms::Alarms;
use crate::costs::{Block, Cold, Sleep};
use crate::crowd::Crowd;
use crate::host::Host;
use crate::load::Load;
use crate::queue::{Fate, Queue};

/// What recording two timed events costs the host, and what they add to the work.
const TIMER_CPU: f64 = 2.2;
const TIMER_DELAY: f64 = 1.5;

/// The device's own time for the end is this much earlier than a query first sees it.
const TIMER_LAG: f64 = 5.0;

/// What gpunap's own code takes extra on a cold core, as a share of the driver's cold calls. It was fitted to
/// timelines from an H100's host.
const COLD_PLANNING: f64 = 0.5;

/// On an H100's host, a sleep that woke twice as late as usual was followed by calls that were about
/// twice as slow. Past this factor the lateness has other causes.
const MAX_SLUGGISHNESS: f64 = 2.5;

/// The least that a query takes, whatever the host says, so that a spin always advances.
const MIN_QUERY: f64 = 0.05;

/// A shorter tick is none, as it is in a `Duration`.
const NANOSECOND: f64 = 1e-3;

/// What recording a plain event costs the host.
const RECORD_CPU: f64 = 0.2;

/// What an alarm takes against a block, by the length of the wait: in lateness, in the CPU of the driver's
/// threads, and in that of setting it. On two H100 hosts it was 1.10 to 1.35 times as late, for 1.2 to 1.35
/// times the CPU.
const ALARM_LATENESS: f64 = 1.2;
const ALARM_DRIVER_CPU: f64 = 0.75;
const ALARM_CPU: f64 = 1.0;

/// The first so many launches of a queue, or else all.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub queue: usize,
    pub launches: Option<u64>,
}

pub(crate) struct World {
    pub host: Host,
    pub now: f64,
    pub thread_cpu: f64,
    pub driver_cpu: f64,
    /// How often a neighbour has taken the core from the running thread.
    pub preemptions: u64,
    /// The longest sleep or block since the last launch.
    pub longest_sleep: f64,
    pub queues: Vec<Queue>,
    pub cancels: Vec<(f64, Canceller)>,
    pub seed: u64,
    rng: Xoshiro256PlusPlus,
    crowd: Crowd,
    alarms: Alarms<Target>,
    /// How long the hypervisor polls now. Like KVM's, it doubles after each short sleep that it
    /// missed, and halves after each long one.
    poll_window: f64,
    load: Load,
    /// The time off the host's core since the last launch or warm-up, in which its caches cool.
    cooling: f64,
    /// When the last launch was.
    launched: f64,
    /// What the next launch and the next query take extra.
    cold_launch: f64,
    cold_query: f64,
    /// What gpunap's own code will take after its next miss, if a launch or a sleep came last.
    planning: f64,
    deciding: f64,
    /// What the next wait's planning takes extra.
    cold_planning: f64,
    /// The end of the work that the last query missed, if that was the last thing to happen.
    spinning_for: Option<f64>,
}

impl World {
    pub fn new(host: Host, seed: u64) -> Self {
        Self {
            poll_window: host.poll_window,
            host,
            now: 0.0,
            thread_cpu: 0.0,
            driver_cpu: 0.0,
            preemptions: 0,
            longest_sleep: 0.0,
            queues: Vec::new(),
            cancels: Vec::new(),
            seed,
            rng: Xoshiro256PlusPlus::seed_from_u64(seed),
            crowd: Crowd::new(seed),
            alarms: Alarms::default(),
            load: Load::default(),
            cooling: 0.0,
            launched: 0.0,
            cold_launch: 0.0,
            cold_query: 0.0,
            planning: 0.0,
            deciding: 0.0,
            cold_planning: 0.0,
            spinning_for: None,
        }
    }

    /// Uses this much CPU time.
    pub fn work(&mut self, time: f64) {
        self.thread_cpu += time.max(0.0);
        if !self.host.crowded {
            return self.advance(time);
        }
        let bursts = self.crowd.during_work(time);
        self.preemptions = self.preemptions.saturating_add(bursts.count);
        self.advance(time + bursts.time);
    }

    /// Stays on the CPU until this much wall time has passed.
    fn spin_for(&mut self, time: f64) {
        if !self.host.crowded {
            return self.work(time);
        }
        let bursts = self.crowd.within(time);
        self.preemptions = self.preemptions.saturating_add(bursts.count);
        self.thread_cpu += (time + bursts.overrun - bursts.time).max(0.0);
        self.advance(time + bursts.overrun);
    }

    /// Stays off the CPU for this long, and then until the core is free.
    fn wake_after(&mut self, time: f64) {
        let held_up = if self.host.crowded { self.crowd.within(time).overrun } else { 0.0 };
        self.advance(time + held_up);
    }

    fn advance(&mut self, time: f64) {
        self.now += time.max(0.0);
        self.spinning_for = None;
        let now = self.now;
        for (_, canceller) in self.cancels.extract_if(.., |cancel| cancel.0 <= now) {
            canceller.cancel();
        }
        self.alarms.ring_until(now);
    }

    fn until_cancel(&self) -> f64 {
        self.cancels.iter().map(|cancel| cancel.0 - self.now).fold(f64::INFINITY, f64::min)
    }

    pub fn sleep(&mut self, length: f64, canceller: Option<&Canceller>) {
        let length = if canceller.is_some() { length.min(self.until_cancel()) } else { length };
        let Host { timer_tick: tick, nap, .. } = self.host;
        let ticks = ((self.now + length) / tick).ceil();
        let length = if tick >= NANOSECOND { ticks * tick - self.now } else { length };
        let cost = if length <= self.poll_window {
            nap
        } else {
            let sleeps = self.host.sleeps(self.is_busy(length));
            let late = std::array::from_fn(|index| sleeps.at(length, |sleep| sleep.late[index]));
            Sleep { late, cpu: sleeps.at(length, |sleep| sleep.cpu) }
        };
        let late = cost.late_at(self.rng.random());
        while let Some(canceller) = canceller
            && (canceller.is_pending() || self.alarms.next() < self.now + length + late)
        {
            let rings = if canceller.is_pending() { self.now } else { self.alarms.next() };
            self.alarms.ring_until(rings);
            if canceller.is_pending() {
                self.wake_by_driver(rings - self.now);
                return self.wake_after((rings - self.now).max(MIN_QUERY));
            }
        }
        self.thread_cpu += cost.cpu;
        let sluggishness = (late / cost.late_at(0.5).max(MIN_QUERY)).min(MAX_SLUGGISHNESS);
        self.idle(length, if length <= self.poll_window { 0.0 } else { late }, sluggishness);
        self.deciding = self.host.deciding + COLD_PLANNING * self.cold_query;
        self.wake_after(length + late.max(MIN_QUERY));
    }

    fn is_busy(&self, absence: f64) -> bool {
        self.load.is_busy(self.now + self.poll_window, (absence - self.poll_window).max(0.0))
    }

    fn block_cost(&self, length: f64) -> Block {
        let blocks = self.host.blocks(self.is_busy(length));
        Block { late: blocks.at(length, |it| it.late), cpu: blocks.at(length, |it| it.cpu) }
    }

    /// What leaving the CPU does to the host. The hypervisor counts a slow wake-up as idle too.
    fn idle(&mut self, length: f64, waking: f64, sluggishness: f64) {
        let table = self.host.cold(self.is_busy(length));
        if length > self.poll_window {
            // The hypervisor keeps the core for as long as it polls.
            self.load = self.load.after(self.now + self.poll_window, length - self.poll_window);
        }
        if length + waking > self.host.poll_window {
            let cold = |time: f64, figure: fn(&Cold) -> f64| table.at(time, figure);
            let launch = |time: f64| cold(time, |cold| cold.launch);
            let cooled = (launch(self.cooling + length) - launch(self.cooling)).max(0.0);
            self.cold_launch += sluggishness * cooled;
            self.cold_query = self.cold_query.max(sluggishness * cold(length, |cold| cold.query));
            let both = cold(length, |cold| cold.launch + cold.query);
            self.cold_planning = self.cold_planning.max(COLD_PLANNING * both);
            self.cooling += length;
            self.poll_window /= 2.0;
        } else if length > self.poll_window {
            self.poll_window = (2.0 * self.poll_window).max(10.0).min(self.host.poll_window);
        }
        self.longest_sleep = self.longest_sleep.max(length);
    }

    /// Skips the polls of a spin that would miss, all but the last.
    pub fn spin(&mut self, remaining: f64) {
        let query = self.host.query_busy.max(MIN_QUERY);
        let to_end = self.spinning_for.map_or(0.0, |end| end - self.now - query);
        self.spin_for(to_end.min(remaining).min(self.until_cancel()).max(MIN_QUERY));
    }

    pub fn launch(&mut self, queue: usize, run_time: f64) {
        let cold = std::mem::take(&mut self.cold_launch);
        let stale = self.stale(self.now - self.launched);
        self.work(self.host.launch + stale + cold);
        let cold_planning = std::mem::take(&mut self.cold_planning);
        self.planning = self.host.planning + cold_planning + COLD_PLANNING * stale;
        (self.deciding, self.launched) = (0.0, self.now);
        (self.longest_sleep, self.cooling) = (0.0, 0.0);
        let run_time = run_time + self.host.device_overhead * self.rng.random_range(0.85..1.15);
        self.queues[queue].launch(run_time);
        if !self.host.batches_launches {
            self.queues[queue].submit(self.now);
        }
    }

    /// What this time since the last launch adds to the next.
    fn stale(&self, time: f64) -> f64 {
        self.host.stale.at(time, |&extra| extra)
    }

    pub fn record(&mut self, queue: usize) -> Target {
        self.work(RECORD_CPU);
        Target { queue, launches: Some(self.queues[queue].launches) }
    }

    /// Makes the kernel launched last end in a fault.
    pub fn fault(&mut self, queue: usize) {
        self.queues[queue].fault();
    }

    pub fn set_hung(&mut self, queue: usize, hung: bool) {
        self.queues[queue].set_hung(hung, self.now);
        for (target, waker) in self.alarms.take_held() {
            self.set_alarm(target, waker);
        }
    }

    /// Submits batched work, and returns when the target next has something to report.
    fn submit(&mut self, target: Target) -> f64 {
        self.queues[target.queue].submit(self.now);
        self.queues[target.queue].outcome(target.launches).0
    }

    fn result(&self, target: Target) -> Result<(), Error> {
        match self.queues[target.queue].outcome(target.launches).1 {
            Fate::Done => Ok(()),
            Fate::Faulted => Err(Error::cuda(700, "CUDA_ERROR_ILLEGAL_ADDRESS")),
            Fate::Hung => {
                let seed = self.seed;
                Err(Error::Poll(
                    format!("simulated work has hung for an hour (seed {seed})").into(),
                ))
            }
        }
    }

    pub fn query(&mut self, target: Target) -> Result<bool, Error> {
        let end = self.submit(target);
        let cold = std::mem::take(&mut self.cold_query);
        if self.now < end {
            self.work(self.host.query_busy.max(MIN_QUERY) + cold);
            self.spinning_for = Some(end);
            return Ok(false);
        }
        self.work(self.host.query_done + cold);
        self.result(target).map(|()| true)
    }

    /// A query by gpunap, whose first miss after a launch is followed by its planning, and whose hit after that by
    /// its return.
    pub fn poll(&mut self, target: Target) -> Result<bool, Error> {
        let done = self.query(target)?;
        if self.planning > 0.0 && !done {
            let planning = std::mem::take(&mut self.planning);
            self.work(planning);
        } else if self.planning == 0.0 && done {
            self.work(self.host.returning);
        }
        Ok(done)
    }

    /// gpunap's reading of the clock. After a sleep, it times the poll that missed and then decides again.
    pub fn read_clock(&mut self) -> f64 {
        let now = self.now;
        if self.spinning_for.is_some() && self.deciding > 0.0 {
            let deciding = std::mem::take(&mut self.deciding);
            self.work(deciding);
        }
        now
    }

    pub fn synchronize(&mut self, target: Target) -> Result<(), Error> {
        let end = self.submit(target);
        let cold = std::mem::take(&mut self.cold_query);
        self.spin_for((end - self.now).max(cold));
        // Rounding may have left the sum a hair short.
        self.now = self.now.max(end);
        self.query(target).map(drop)
    }

    pub fn block(&mut self, target: Target) -> Result<(), Error> {
        let length = self.submit(target) - self.now;
        if length <= 0.0 {
            return self.query(target).map(drop);
        }
        let cost = self.block_cost(length);
        self.wake_by_driver(length);
        let late = cost.late - self.cold_launch;
        self.driver_cpu += cost.cpu / 2.0;
        let late = late.max(0.0) * self.rng.random_range(0.75..1.25);
        self.wake_after(length + late + self.host.query_done);
        self.result(target)
    }

    /// The thread's own part of a block. The table holds whole iterations, and the launch accounts for its
    /// share.
    fn wake_by_driver(&mut self, length: f64) {
        if length > 0.0 {
            let half = self.block_cost(length).cpu / 2.0;
            self.idle(length, 0.0, 1.0);
            self.cold_query = 0.0;
            let launch = self.host.launch + self.stale(length) + self.cold_launch;
            self.thread_cpu += (half - launch).max(0.0);
        }
    }

    pub fn set_alarm(&mut self, target: Target, waker: Waker) {
        self.work(ALARM_CPU);
        let target = Target {
            launches: target.launches.or(Some(self.queues[target.queue].launches)),
            ..target
        };
        let end = self.submit(target);
        if matches!(self.queues[target.queue].outcome(target.launches).1, Fate::Hung) {
            return self.alarms.hold(target, waker);
        }
        let length = (end - self.now).max(0.0);
        let (block, cold) = (self.block_cost(length), self.host.cold(self.is_busy(length)));
        let late = ALARM_LATENESS * block.late - cold.at(length, |cold| cold.launch);
        self.driver_cpu += ALARM_DRIVER_CPU * block.cpu - ALARM_CPU;
        self.alarms
            .set(self.now + length + late.max(0.0) * self.rng.random_range(0.75..1.25), waker);
    }

    pub fn sleep_on_alarm(&mut self, target: Target) -> Result<(), Error> {
        if !self.query(target)? {
            self.set_alarm(target, Waker::noop().clone());
            let length = self.alarms.next() - self.now;
            self.wake_by_driver(length);
            self.wake_after(length);
            self.query(target)?;
        }
        Ok(())
    }

    pub fn warm_up(&mut self) {
        let cold = self.cold_launch + std::mem::take(&mut self.cold_query);
        self.work(self.host.query_done + self.host.launch + cold);
        self.cold_launch *= self.host.cold_after_warm_up;
        self.cooling = 0.0;
    }

    pub fn start_timer(&mut self, target: Target) {
        self.work(TIMER_CPU);
        self.queues[target.queue].timer_from = self.now;
        self.queues[target.queue].delay(TIMER_DELAY);
    }

    pub fn read_timer(&self, target: Target) -> Option<f64> {
        let queue = &self.queues[target.queue];
        Some(queue.outcome(target.launches).0 - queue.timer_from - TIMER_LAG)
            .filter(|&time| time > 0.0)
    }
}
