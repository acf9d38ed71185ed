//! Switching a job between spin and nap, and what each turn measured. Times are seconds.

use gpunap_report::{Launches, Mark, Mode};

/// The two sides of a round.
pub const MODES: [Mode; 2] = [Mode::Spin, Mode::Nap];

/// The first part of the time goes to learning the job's rhythm: this share, or this long if that is less.
const SURVEY: (f64, f64) = (0.15, 3.0);

/// A kernel that is launched in each of this many parts of the survey comes often enough for short turns.
const SLICES: usize = 10;

/// The shorter the turns, the less a drift in the job's speed shows as noise. Much shorter ones would mostly measure
/// the change from one mode to the other.
const TURN: f64 = 0.08;

/// A job whose threads wait for a core or a quota for this share of the time is short of CPU.
const SHORT_OF_CPU: f64 = 0.2;

/// In such a job a mode acts for longer, through the quota's period and through what workers have prefetched. So
/// a change of mode is given the first of these times to take hold, and a turn lasts the second.
const LONG_TURN: (f64, f64) = (0.25, 0.5);

/// How often to look for a mark.
const POLL: f64 = 1e-3;

/// The job, and the clock.
pub trait Subject {
    fn now(&self) -> f64;
    /// Keeps the job in a mode for so long. Returns whether it has been in the comparison ever since the last call.
    fn hold(&mut self, mode: Mode, time: f64) -> bool;
    /// See [`gpunap_report::Trial`].
    fn take_launches(&self) -> Vec<Launches>;
    fn ask(&self, kernel: Option<usize>);
    fn mark(&self) -> Option<Mark>;
    /// Its CPU time so far, and the time that its threads have been kept from running.
    fn cpu(&mut self) -> f64;
    fn held_back(&self) -> f64;
    /// For how long each of its processes has used the GPU. The list only grows.
    fn gpu_times(&self) -> Vec<f64>;
    fn is_over(&self) -> bool;
}

/// What the job did between two marks.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub time: f64,
    pub launches: f64,
    pub working: f64,
    pub cpu: f64,
}

#[derive(Default)]
pub struct Turns {
    /// Spin's turn and nap's, in each round.
    pub rounds: Vec<[Turn; 2]>,
    pub is_short_of_cpu: bool,
    /// If any kernel came often enough to mark a step.
    pub launches_a_step: Option<f64>,
    /// The number of processes that used the GPU in the survey, and again after it.
    pub workers: usize,
}

/// A mark, and the time and the job's CPU when it was seen.
#[derive(Clone, Copy)]
struct Reading(Mark, f64, f64);

impl Reading {
    fn since(self, Self(before, then, cpu_then): Self) -> Option<Turn> {
        let Self(mark, now, cpu) = self;
        let time = mark.nanos.checked_sub(before.nanos)? as f64 / 1e9;
        Some(Turn {
            time,
            launches: mark.launches.checked_sub(before.launches).filter(|&it| it > 0)? as f64,
            working: mark.working_nanos.checked_sub(before.working_nanos)? as f64 / 1e9,
            cpu: time * (cpu - cpu_then) / (now - then),
        })
    }
}

struct Play<'a, S> {
    job: &'a mut S,
    kernel: Option<usize>,
    /// A kernel that does not come for this long is given up, for any launch.
    patience: f64,
    end: f64,
    /// Where the last turn ended, if nothing has been missed since.
    last: Option<Reading>,
}

impl<S: Subject> Play<'_, S> {
    /// Holds a mode for a time, and then until a mark. Gives what lay between that and the last.
    fn turn(&mut self, mode: Mode, time: f64) -> Option<Turn> {
        let before = self.last.take();
        let mut is_whole = self.job.hold(mode, time.min(self.end - self.job.now()).max(0.0));
        (!self.job.is_over()).then(|| self.job.ask(self.kernel))?;
        let asked = self.job.now();
        while self.last.is_none() && self.job.now() < self.end && !self.job.is_over() {
            is_whole &= self.job.hold(mode, POLL);
            self.last = self.job.mark().map(|mark| Reading(mark, self.job.now(), self.job.cpu()));
            if self.job.now() - asked > self.patience && self.kernel.take().is_some() {
                self.job.ask(None);
            }
        }
        self.last?.since(before?).filter(|_| is_whole)
    }
}

/// The kernel that most likely comes once in a step: the rarest of those that are never absent for long or, if steps
/// are long, of those that came three times. This gives the number of steps with it.
///
/// Among equals it is the one soonest after a wait. That keeps the GPU's time, where a later one has the jitter of all
/// the code before it. The survey begins and ends within a step, so the counts of equals differ by one.
fn once_a_step(slices: &[Vec<Launches>]) -> Option<(usize, u64)> {
    let kernels = (0..slices.first()?.len()).filter_map(|kernel| {
        let each = || slices.iter().map(|slice| slice[kernel]);
        let sum = |figure: fn(Launches) -> u32| each().map(figure).map(u64::from).sum::<u64>();
        let (count, is_ever_absent) = (sum(|it| it.count), each().any(|it| it.count == 0));
        (count >= 3).then(|| ((is_ever_absent, count), sum(|it| it.depth) / count, kernel))
    });
    let ((is_ever_absent, steps), ..) = kernels.clone().min()?;
    let equals = kernels.filter(|it| it.0 <= (is_ever_absent, steps + 1));
    equals.min_by_key(|it| it.1).map(|(.., kernel)| (kernel, steps))
}

/// Plays rounds for so long. `nap_first` is tossed for each.
pub fn play(job: &mut impl Subject, seconds: f64, mut nap_first: impl FnMut() -> bool) -> Turns {
    let (end, survey) = (job.now() + seconds, SURVEY.1.min(SURVEY.0 * seconds));
    // The counts are another comparison's until a turn has been granted.
    job.hold(Mode::Spin, 0.0);
    if job.is_over() {
        return Turns::default();
    }
    job.take_launches();
    let (mut slices, at_first) = (Vec::new(), job.gpu_times());
    // Nap comes last, since a job that has only spun has yet to learn its kernels.
    let [held_back, _] = [Mode::Spin, Mode::Nap].map(|mode| {
        let before = job.held_back();
        for _ in 0..SLICES / 2 {
            job.hold(mode, survey / SLICES as f64);
            slices.push(job.take_launches());
        }
        (job.held_back() - before) / (survey / 2.0)
    });
    let (step, is_short_of_cpu) = (once_a_step(&slices), held_back > SHORT_OF_CPU);
    let launches = slices.iter().flatten().map(|it| f64::from(it.count)).sum::<f64>();
    let launches_a_step = step.map(|(_, steps)| launches / steps as f64);

    let (lead_in, length) = if is_short_of_cpu { LONG_TURN } else { (0.0, TURN) };
    let after_survey = job.gpu_times();
    let mut play = Play { job, kernel: step.map(|it| it.0), patience: survey, end, last: None };
    let (mut rounds, mut last_mode) = (Vec::new(), Mode::Nap);
    while play.job.now() < end && !play.job.is_over() {
        let mut turns = [None; 2];
        for side in if nap_first() { [1, 0] } else { [0, 1] } {
            let mode = MODES[side];
            // The step in which the mode changes belongs to neither.
            if std::mem::replace(&mut last_mode, mode) != mode || play.last.is_none() {
                play.turn(mode, lead_in);
            }
            turns[side] = play.turn(mode, length);
        }
        if let [Some(spin), Some(nap)] = turns {
            rounds.push([spin, nap]);
        }
    }
    let times = at_first.into_iter().zip(after_survey).zip(play.job.gpu_times());
    let workers = times.filter(|&((first, then), last)| first < then && then < last).count();
    Turns { rounds, is_short_of_cpu, launches_a_step, workers }
}
