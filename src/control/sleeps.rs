//! The table of what a sleep costs on this host, by its length and by whether the thread is loaded.
//!
//! A sleep that has no figures yet is taken to wake late, which keeps it safe, and to cost no more than a shorter one,
//! which gets it a trial.

use super::estimate::Estimate;
use super::load::{Load, NAP};

/// The longest time in each row of the table. They are about an octave apart.
const EDGES: [f64; 12] =
    [30.0, 80.0, NAP, 400.0, 800.0, 1.6e3, 3.2e3, 6.4e3, 15e3, 35e3, 80e3, f64::INFINITY];
pub(super) const ROWS: usize = EDGES.len();

/// No host takes much less than this to put a thread to sleep and wake it.
const LEAST_CPU: f64 = 5.0;

/// Code on a cold core is slow in proportion. A launch loses this many times what the first poll after the sleep did,
/// and a warm-up leaves this share of that. Quiet and noisy hosts gave 2.1 to 2.5, and 0.12 to 0.24.
const COLD_LAUNCH: (f64, f64) = (2.2, 0.2);

/// No caller is taken to lose more than this to a cold core. Python loops lost up to half as much.
pub(crate) const MAX_SLOWDOWN: f64 = 500.0;

/// The cold outlasts its sleep, so a caller counts as warm only after this long without one.
const SETTLING: f64 = 30e3;

/// The whole table is worked out again each time that waiting has cost this much, which is every few dozen waits.
const REFRESH: f64 = 2e3;

pub(super) fn row_of(length: f64) -> usize {
    EDGES.iter().take_while(|&&edge| edge < length).count()
}

/// A lateness that even a slow virtual machine seldom exceeds, for a sleep in this row.
fn safe_lateness(row: usize) -> f64 {
    (EDGES[row] / 20.0).clamp(LEAST_CPU, NAP)
}

/// What to expect of a sleep.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SleepCost {
    /// How late it usually wakes, and how late one time in ten.
    pub late: f64,
    pub very_late: f64,
    /// Its CPU, with that of the poll after it.
    pub cpu: f64,
    /// How much longer that poll takes than one after a nap: the measure of how cold the core is.
    pub coldness: f64,
    /// How much longer the caller's own code takes, and the time to allow for a warm-up.
    pub slowdown: f64,
    pub warm_up: f64,
}

impl SleepCost {
    /// How much longer the caller's next launch takes.
    pub fn cold_launch(&self, is_warmed: bool) -> f64 {
        self.coldness * COLD_LAUNCH.0 * if is_warmed { COLD_LAUNCH.1 } else { 1.0 }
    }
}

/// A sleep that was taken.
#[derive(Clone, Copy)]
pub(crate) struct Slept {
    pub length: f64,
    pub late: f64,
    pub cpu: Option<f64>,
    pub is_loaded: bool,
}

#[derive(Clone, Copy, Default)]
struct Measured {
    late: Estimate<16>,
    cpu: Estimate,
    /// The time of what comes after it: a poll, a warm-up, and the caller's own code up to its next mark or wait.
    poll: Estimate,
    warm_up: Estimate,
    caller: Estimate,
    count: u8,
}

#[derive(Default)]
pub(crate) struct Sleeps {
    costs: [[SleepCost; ROWS]; 2],
    /// For an idle core and a loaded one. They are too large to be built on a small stack.
    measured: [Vec<Measured>; 2],
    /// The cost of all waits so far, by which estimates expire.
    pub total: f64,
    refresh_at: f64,
    /// Whether the driver makes the polls. They are then too brief to time, and threads may outnumber the cores.
    pub is_watched: bool,
    /// The timer's tick, or zero if it is fine. Unless the clock reports one, it shows as sleeps that wake far too late.
    pub tick: f64,
    reported_tick: f64,
    overdue: Estimate<16>,
    /// The share of the last few dozen sleeps that were held up.
    held_up: f64,
    /// The caller's own time on a warm core, and for how long that has been warm.
    warm_caller: Estimate,
    warm_for: f64,
}

impl Sleeps {
    pub fn new(is_watched: bool) -> Self {
        let measured = [(); 2].map(|()| vec![Measured::default(); ROWS]);
        let mut sleeps = Self { is_watched, measured, ..Self::default() };
        sleeps.refresh();
        sleeps
    }

    pub fn cost(&self, length: f64, is_loaded: bool) -> SleepCost {
        self.costs[usize::from(is_loaded)][row_of(length)]
    }

    fn measured(&mut self, length: f64, is_loaded: bool) -> &mut Measured {
        &mut self.measured[usize::from(is_loaded)][row_of(length)]
    }

    /// Whether the timer is too coarse for naps.
    pub fn is_coarse(&self) -> bool {
        self.tick > NAP
    }

    pub fn report_tick(&mut self, tick: f64) {
        if std::mem::replace(&mut self.reported_tick, tick) != tick {
            self.refresh();
        }
    }

    /// Adds to the cost of all waits.
    pub fn pay(&mut self, cost: f64) {
        self.total += cost;
        if self.total >= self.refresh_at {
            self.refresh();
        }
    }

    fn refresh(&mut self) {
        let overdue = self.overdue.current(self.total).filter(|it| it.quantile(0.4) > 0.0);
        self.tick = overdue.map_or(0.0, |it| 1.25 * it.quantile(1.0)).max(self.reported_tick);
        (0..2).for_each(|class| (0..ROWS).for_each(|row| self.work_out(class, row)));
        self.refresh_at = self.total + REFRESH;
    }

    fn work_out(&mut self, class: usize, row: usize) {
        let (total, rows, safe) = (self.total, &self.measured[class], safe_lateness(row));
        let (own, poll) = (rows[row].late.current(total), rows[row].poll.quantile(0.5));
        let (late, very_late) = own.or_else(|| self.measured[0][row].late.current(total)).map_or(
            (safe, 1.3 * safe),
            |it| {
                // Lateness far above the least is other threads' use of the core. Waking earlier would only take it from them.
                let late = it.quantile(0.5).min(if self.is_watched {
                    2.0 * it.quantile(0.0)
                } else {
                    f64::INFINITY
                });
                // No margin that is worth its CPU covers an outlier.
                (late, it.quantile(0.9).min(2.0 * (late + LEAST_CPU)))
            },
        );
        let shorter = row.checked_sub(1).map(|below| self.costs[class][below]);
        let mut cost = shorter.unwrap_or(SleepCost { cpu: LEAST_CPU, ..SleepCost::default() });
        (cost.late, cost.very_late) = (late + self.tick / 2.0, very_late + self.tick);
        if own.is_some() {
            // Some clocks cannot measure CPU, and some sandboxes count it in ticks of 10 ms.
            let cpu = rows[row].cpu.quantile(0.5);
            cost.cpu = poll + if cpu > 0.0 { cpu } else { LEAST_CPU.max(late / 2.0) };
        }
        if EDGES[row] > NAP {
            if self.is_watched {
                cost.coldness = late / (2.0 * COLD_LAUNCH.0);
            } else if own.is_some() {
                let naps = self.measured.iter().flat_map(|rows| &rows[..=row_of(NAP)]);
                let warm = naps.rev().find_map(|it| it.poll.current(total));
                cost.coldness = (poll - warm.map_or(0.0, |it| it.quantile(0.5))).max(0.0);
            }
            // A trial costs the caller dearly, so a neighbouring length's will do. Comparing with its slowest warm times
            // keeps a caller whose work varies from looking slowed.
            let caller = [row, row + 1, row - 1]
                .into_iter()
                .find_map(|row| rows.get(row)?.caller.current(total));
            let warm = self.warm_caller.current(total).map_or(0.0, |it| it.quantile(0.85));
            cost.slowdown =
                caller.map_or(0.0, |it| (it.quantile(0.5) - warm).clamp(0.0, MAX_SLOWDOWN));
            let guess = 2.0 * LEAST_CPU + 1.5 * cost.cold_launch(false);
            cost.warm_up = rows[row].warm_up.current(total).map_or(guess, |it| it.quantile(0.8));
        }
        self.costs[class][row] = cost;
    }

    /// The longest sleep that usually ends within `aim`, and nearly always within `limit`. It is from no row above
    /// that of `longest`.
    pub fn fit(&self, aim: f64, limit: f64, longest: f64, load: Load) -> Option<(f64, SleepCost)> {
        (0..=row_of(aim.min(longest))).rev().find_map(|row| {
            let cost = self.costs[usize::from(load.is_loaded(EDGES[row].min(aim)))][row];
            let length = (aim - cost.late).min(limit - cost.very_late).min(EDGES[row]);
            (length > row.checked_sub(1).map_or(1.0, |below| EDGES[below]))
                .then_some((length, cost))
        })
    }

    /// Whether a slowdown is one, and not the caller's whole time.
    pub fn knows_warm_caller(&self) -> bool {
        self.warm_caller.current(self.total).is_some()
    }

    /// The chance that another thread wants the core. A host's own delays hold up the odd sleep, but seldom two.
    pub fn crowding(&self) -> f64 {
        self.held_up * self.held_up
    }

    /// Whether a sleep that ended this much later than nine in ten do found another thread on its core.
    pub fn is_held_up(&self, beyond_very_late: f64) -> bool {
        self.is_watched && beyond_very_late > 2.0 * LEAST_CPU
    }

    /// Counts a sleep, and returns whether to measure its CPU. That takes two system calls, so it is seldom done.
    pub fn wants_cpu_time(&mut self, length: f64, is_loaded: bool) -> bool {
        let (total, it) = (self.total, self.measured(length, is_loaded));
        it.count = (it.count + 1) % 7;
        it.count == 0 || it.cpu.current(total).is_none()
    }

    /// Learns from a sleep, and from the time of the poll after it if that missed.
    pub fn slept(&mut self, Slept { length, late, cpu, is_loaded }: Slept, poll: Option<f64>) {
        let (total, usual, row) = (self.total, self.cost(length, is_loaded), row_of(length));
        // A signal or an alarm may have cut it short. The margin is for rounding to nanoseconds.
        if late < -0.01 {
            return;
        }
        self.held_up += (f64::from(self.is_held_up(late - usual.very_late)) - self.held_up) / 32.0;
        let allowed = NAP + if self.tick == 0.0 { 3.0 * safe_lateness(row) } else { 0.0 };
        let is_overdue = !self.is_watched && late > allowed;
        // No timer is so coarse. A sleep that wakes later than that shows only that the process was stopped.
        let overdue = if is_overdue && late < SETTLING { late } else { 0.0 };
        let latest = self.overdue.quantile(1.0).max(overdue);
        if overdue > 0.0 || (late <= NAP && (latest > 0.0 || self.overdue.current(total).is_none()))
        {
            self.overdue.add(overdue, total, latest.max(NAP) / 3.0);
        }
        let mut is_news = overdue > 0.0;
        if self.tick == 0.0 && !is_overdue {
            let (it, trial) = (self.measured(length, is_loaded), usual.cpu + usual.late);
            is_news = it.late.add(late.max(0.0), total, trial);
            cpu.inspect(|&cpu| _ = it.cpu.add(cpu, total, trial));
            poll.inspect(|&poll| _ = it.poll.add(poll, total, trial));
        }
        if is_news { self.refresh() } else { self.work_out(is_loaded.into(), row) }
    }

    pub fn warmed(&mut self, load: Load, took: f64) {
        let (total, Some((length, is_loaded))) = (self.total, load.cooled_by) else { return };
        self.measured(length, is_loaded).warm_up.add(took, total, took);
    }

    /// Learns from the time that the caller took after a wait of this length.
    pub fn caller_took(&mut self, time: f64, run_time: f64, load: Load) {
        let (total, trial) = (self.total, (SETTLING / 3.0 + run_time) * LEAST_CPU / NAP);
        let is_news = match load.cooled_by {
            Some((length, is_loaded)) => {
                self.measured(length, is_loaded).caller.add(time, total, MAX_SLOWDOWN)
            }
            None => self.warm_for >= SETTLING && self.warm_caller.add(time, total, trial),
        };
        self.warm_for = if load.cooled_by.is_some() { 0.0 } else { self.warm_for + run_time };
        if is_news {
            self.refresh();
        }
    }
}
