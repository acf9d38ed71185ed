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
struct Cell {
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
    cells: Box<[[Cell; 2]; ROWS]>,
    /// The cost of all waits so far, by which estimates expire.
    pub total: f64,
    /// Whether the driver makes the polls. They are then too brief to time, and threads may outnumber the cores.
    pub is_watched: bool,
    /// The timer's tick, if the clock reports one. Otherwise it shows as sleeps that mostly wake far too late.
    pub reported_tick: f64,
    overdue: Estimate<16>,
    /// The share of the last few dozen sleeps that were held up.
    held_up: f64,
    /// The caller's own time on a warm core, and for how long that has been warm.
    warm_caller: Estimate,
    warm_for: f64,
}

impl Sleeps {
    fn cell(&self, length: f64, is_loaded: bool) -> &Cell {
        &self.cells[row_of(length)][usize::from(is_loaded)]
    }

    fn cell_mut(&mut self, length: f64, is_loaded: bool) -> &mut Cell {
        &mut self.cells[row_of(length)][usize::from(is_loaded)]
    }

    /// The cell of this sleep or, until that is known, of the longest below it that is.
    fn known(&self, length: f64, is_loaded: bool) -> Option<&Cell> {
        let cells = self.cells[..=row_of(length)].iter().map(|row| &row[usize::from(is_loaded)]);
        cells.into_iter().rfind(|cell| cell.late.current(self.total).is_some())
    }

    /// Zero if the timer is fine.
    pub fn tick(&self) -> f64 {
        let overdue = self.overdue.current(self.total).filter(|it| it.quantile(0.4) > 0.0);
        overdue.map_or(0.0, |it| 1.25 * it.quantile(1.0)).max(self.reported_tick)
    }

    /// Whether the timer is too coarse for naps.
    pub fn is_coarse(&self) -> bool {
        self.tick() > NAP
    }

    pub fn cost(&self, length: f64, is_loaded: bool) -> SleepCost {
        let own = |is_loaded| self.cell(length, is_loaded).late.current(self.total);
        let safe = safe_lateness(row_of(length));
        let (late, very_late) = own(is_loaded).or(own(false)).map_or((safe, 1.3 * safe), |it| {
            // Lateness far above the least is other threads' use of the core. Waking earlier would only take it from them.
            let most = if self.is_watched { 2.0 * it.quantile(0.0) } else { f64::INFINITY };
            let late = it.quantile(0.5).min(most);
            // No margin that is worth its CPU covers an outlier.
            (late, it.quantile(0.9).min(2.0 * (late + LEAST_CPU)))
        });
        let cpu = self.known(length, is_loaded).map_or(LEAST_CPU, |it| {
            // Some clocks cannot measure CPU, and some sandboxes count it in ticks of 10 ms.
            let measured = Some(it.cpu.quantile(0.5)).filter(|&cpu| cpu > 0.0);
            measured.unwrap_or(LEAST_CPU.max(late / 2.0)) + it.poll.quantile(0.5)
        });
        let tick = self.tick();
        SleepCost { late: late + tick / 2.0, very_late: very_late + tick, cpu }
    }

    /// The longest sleep that usually ends within `aim`, and nearly always within `limit`. It is from no row above
    /// that of `longest`.
    pub fn fit(&self, aim: f64, limit: f64, longest: f64, load: Load) -> Option<(f64, SleepCost)> {
        (0..=row_of(aim.min(longest))).rev().find_map(|row| {
            let most = EDGES[row].min(aim);
            let cost = self.cost(most, load.is_loaded(most));
            let length = (aim - cost.late).min(limit - cost.very_late).min(EDGES[row]);
            (length > row.checked_sub(1).map_or(1.0, |below| EDGES[below]))
                .then_some((length, cost))
        })
    }

    /// How much longer a poll takes after this sleep than after a nap: the measure of how cold the core is.
    pub fn coldness(&self, length: f64, is_loaded: bool) -> f64 {
        let poll =
            |length, is_loaded| self.known(length, is_loaded).map(|it| it.poll.quantile(0.5));
        let warm = poll(NAP, true).or(poll(NAP, false)).unwrap_or(0.0);
        match self.is_watched {
            true => self.cost(length, is_loaded).late / (2.0 * COLD_LAUNCH.0),
            false => (poll(length, is_loaded).unwrap_or(0.0) - warm).max(0.0),
        }
    }

    /// How much longer the caller's next launch takes after it.
    pub fn cold_launch(&self, length: f64, is_loaded: bool, is_warmed: bool) -> f64 {
        self.coldness(length, is_loaded)
            * COLD_LAUNCH.0
            * if is_warmed { COLD_LAUNCH.1 } else { 1.0 }
    }

    /// How much longer the caller's own code takes after it, and whether its time on a warm core is known. Comparing
    /// with the slowest warm times keeps a caller whose work varies from looking slowed.
    pub fn slowdown(&self, length: f64, is_loaded: bool) -> (f64, bool) {
        // A trial costs the caller dearly, so a neighbouring length's will do.
        let caller = |length| self.cell(length, is_loaded).caller.current(self.total);
        let cold = [length, 2.0 * length, length / 2.0]
            .into_iter()
            .find_map(caller)
            .map(|it| it.quantile(0.5));
        let warm = self.warm_caller.current(self.total).map(|it| it.quantile(0.85));
        ((cold.unwrap_or(0.0) - warm.unwrap_or(0.0)).clamp(0.0, MAX_SLOWDOWN), warm.is_some())
    }

    /// The time to allow for a warm-up after it.
    pub fn warm_up_time(&self, length: f64, is_loaded: bool) -> f64 {
        let guess = || 2.0 * LEAST_CPU + 1.5 * self.cold_launch(length, is_loaded, false);
        self.cell(length, is_loaded)
            .warm_up
            .current(self.total)
            .map_or_else(guess, |it| it.quantile(0.8))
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
        let (total, cell) = (self.total, self.cell_mut(length, is_loaded));
        cell.count = (cell.count + 1) % 7;
        cell.count == 0 || cell.cpu.current(total).is_none()
    }

    /// Learns from a sleep, and from the time of the poll after it if that missed.
    pub fn slept(&mut self, Slept { length, late, cpu, is_loaded }: Slept, poll: Option<f64>) {
        let (total, usual, was_fine) =
            (self.total, self.cost(length, is_loaded), self.tick() == 0.0);
        // A signal or an alarm may have cut it short. The margin is for rounding to nanoseconds.
        if late < -0.01 {
            return;
        }
        self.held_up += (f64::from(self.is_held_up(late - usual.very_late)) - self.held_up) / 32.0;
        let allowed = NAP + if was_fine { 3.0 * safe_lateness(row_of(length)) } else { 0.0 };
        let is_overdue = !self.is_watched && late > allowed;
        // No timer is so coarse. A sleep that wakes later than that shows only that the process was stopped.
        let overdue = if is_overdue && late < SETTLING { late } else { 0.0 };
        let latest = self.overdue.quantile(1.0).max(overdue);
        if overdue > 0.0 || (late <= NAP && (latest > 0.0 || self.overdue.current(total).is_none()))
        {
            self.overdue.add(overdue, total, latest.max(NAP) / 3.0);
        }
        if was_fine && !is_overdue {
            let (cell, trial) = (self.cell_mut(length, is_loaded), usual.cpu + usual.late);
            cell.late.add(late.max(0.0), total, trial);
            cpu.inspect(|&cpu| cell.cpu.add(cpu, total, trial));
            poll.inspect(|&poll| cell.poll.add(poll, total, trial));
        }
    }

    pub fn warmed(&mut self, load: Load, took: f64) {
        let (total, Some((length, is_loaded))) = (self.total, load.cooled_by) else { return };
        self.cell_mut(length, is_loaded).warm_up.add(took, total, took);
    }

    /// Learns from the time that the caller took after a wait of this length.
    pub fn caller_took(&mut self, time: f64, run_time: f64, load: Load) {
        let total = self.total;
        if let Some((length, is_loaded)) = load.cooled_by {
            self.cell_mut(length, is_loaded).caller.add(time, total, MAX_SLOWDOWN);
        } else if self.warm_for >= SETTLING {
            self.warm_caller.add(time, total, (SETTLING / 3.0 + run_time) * LEAST_CPU / NAP);
        }
        self.warm_for = if load.cooled_by.is_some() { 0.0 } else { self.warm_for + run_time };
    }
}
