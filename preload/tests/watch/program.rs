//! A thread of a program, and a driver that spins as NVIDIA's does. Times are virtual microseconds.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use gpunap::internals::watcher;
use gpunap_protocol::{Mode, Settings};
use gpunap_report::{Kind, SharedLedger, Trial, Way};

use crate::calls::Call;
use crate::watch::{Job, Look, Pool, Seat, Thread, Waited};

const BETWEEN_LOOKS: f64 = 1.0;

pub struct Virtual {
    settings: Settings,
    pub ledger: SharedLedger,
    pub is_on_trial: bool,
    pool: &'static Pool,
    now: Cell<f64>,
    pub cpu: Cell<f64>,
    pub sleeps: Cell<u64>,
    pub waits_ended: Cell<u64>,
    pub copy_ended: Cell<f64>,
    pub used: Cell<f64>,
    pub borrowed: Cell<u32>,
    pub waits: RefCell<Vec<Waited>>,
}

impl Job for Virtual {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn mode(&self) -> Mode {
        self.ledger.switches.mode_for(self.settings.mode)
    }

    fn target(&self) -> Option<Duration> {
        self.ledger.switches.target()
    }

    fn trial(&self) -> Option<&Trial> {
        self.is_on_trial.then_some(&self.ledger.trial)
    }

    fn borrow(&self, usual: &mut usize) -> Option<Seat> {
        self.borrowed.update(|count| count + 1);
        self.pool.borrow(usual, || watcher(&self.settings.builder(), Duration::ZERO))
    }

    fn now(&self) -> f64 {
        self.now.get()
    }

    fn thread_cpu(&self) -> Option<f64> {
        Some(self.cpu.get())
    }

    fn thread_sleeps(&self) -> u64 {
        self.sleeps.get()
    }

    fn has_made_blocking(&self, _: Kind) -> bool {
        self.settings.mode == Mode::Block
    }

    fn end_copy(&self, now: f64) -> f64 {
        self.copy_ended.replace(now)
    }

    fn waits_ended(&self) -> u64 {
        self.waits_ended.get()
    }

    fn count_use(&self, seconds: f64) {
        self.used.update(|used| used + seconds);
    }

    fn count(&self, waited: Waited) {
        self.waits.borrow_mut().push(waited);
    }
}

pub struct Program {
    pub job: Virtual,
    pub thread: Thread,
    pub asleep: f64,
    pub longest_sleep: f64,
    /// The process is stopped for this long in its next sleep.
    pub stop: f64,
    /// How late a short sleep wakes, and its CPU.
    pub nap: (f64, f64),
}

impl Default for Program {
    fn default() -> Self {
        Self::new(Settings::default())
    }
}

impl Program {
    pub fn new(settings: Settings) -> Self {
        let (now, cpu, waits_ended, borrowed, waits) = Default::default();
        let job = Virtual {
            ledger: SharedLedger::create("", settings.mode).unwrap(),
            is_on_trial: false,
            copy_ended: Cell::default(),
            used: Cell::default(),
            sleeps: Cell::default(),
            settings,
            pool: Box::leak(Box::new(Pool::new())),
            now,
            cpu,
            waits_ended,
            borrowed,
            waits,
        };
        let (thread, nap) = (Thread::new(), (5.0, 6.0));
        Self { job, thread, asleep: 0.0, longest_sleep: 0.0, stop: 0.0, nap }
    }

    pub fn now(&self) -> f64 {
        self.job.now()
    }

    pub fn awake(&self) -> f64 {
        self.now() - self.asleep
    }

    pub fn pass(&mut self, time: f64) {
        self.job.now.update(|now| now + time);
    }

    /// Sleeps wake as late, and cost as much, as on a quiet virtual machine.
    pub fn look(&mut self, look: Look) {
        let from = self.now();
        let kind =
            if matches!(look, Look::Query | Look::OwnYield) { Kind::Query } else { Kind::Other };
        if let Some(sleep) = self.thread.look(&self.job, look, kind, from) {
            let length = sleep.until - from;
            let (late, cpu) = if length <= 200.0 { self.nap } else { (60.0, 24.0) };
            let stop = std::mem::take(&mut self.stop);
            self.pass(length + late + stop);
            self.asleep += length + late;
            self.longest_sleep = self.longest_sleep.max(length);
            self.thread.slept(
                &self.job,
                sleep,
                from,
                self.job.now(),
                sleep.wants_cpu_time.then_some(cpu),
            );
            self.thread.resumed(self.job.now());
        }
    }

    pub fn spin(&mut self, look: Look, until: f64) {
        while self.now() < until {
            self.pass(BETWEEN_LOOKS);
            self.look(look);
        }
    }

    pub fn wait_until(&mut self, end: f64) {
        self.look(Look::Clock(16));
        self.spin(Look::Clock(8), end);
    }

    pub fn call(&mut self, call: Call, body: impl FnOnce(&mut Self)) {
        assert!(self.thread.enter(&self.job, call));
        body(self);
        self.thread.leave(&self.job);
    }

    /// Launches a kernel, and waits in a call of this kind or in one that no hook knows. Gives the lateness.
    pub fn step(&mut self, kernel: usize, length: f64, kind: Option<Kind>) -> f64 {
        self.call(Call::launch(kernel, [1; 3]), |program| program.pass(4.0));
        let end = self.now() + length;
        match kind {
            Some(kind) => self.call(Call::wait(kind), |program| program.wait_until(end)),
            None => self.wait_until(end),
        }
        self.now() - end
    }

    pub fn counted(&mut self) -> Vec<(Kind, Way)> {
        self.thread.stop_looking(&self.job);
        self.job.waits.borrow().iter().map(|waited| (waited.kind, waited.way)).collect()
    }
}
