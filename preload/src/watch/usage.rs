//! The time in which a thread uses the GPU, and that in which it is not idle.

use std::mem::replace;

use gpunap_report::{Cost, Trial};

use super::cost::SECONDS;

/// A thread that takes longer than this from a launch to its wait may have been idle. Asking takes a system call.
const LONGEST_UNCHECKED: f64 = 1e3;

pub struct Usage {
    /// The time, and the thread's CPU time, up to which its use of the GPU has been counted.
    used_until: f64,
    cpu_used: f64,
    /// In a comparison, the CPU time up to which the thread's work has been counted.
    cpu_counted: Option<f64>,
}

impl Usage {
    pub const NONE: Self = Self { used_until: 0.0, cpu_used: 0.0, cpu_counted: None };

    /// The seconds of a wait, and those for which the thread ran between its first launch and that. So a launch that
    /// nobody waits for does not turn the idle time after it into use.
    pub fn used(
        &mut self,
        launched: Option<f64>,
        wait: Cost,
        ended: f64,
        cpu: impl FnOnce() -> Option<f64>,
    ) -> f64 {
        let from = launched.unwrap_or(ended).max(replace(&mut self.used_until, ended));
        let mut ran = (ended - from - wait.waited / SECONDS).max(0.0);
        self.cpu_used += wait.cpu / SECONDS;
        match (ran > LONGEST_UNCHECKED).then(cpu).flatten() {
            Some(cpu) => ran = ran.min(cpu - replace(&mut self.cpu_used, cpu)).max(0.0),
            None => self.cpu_used += ran,
        }
        wait.waited + ran * SECONDS
    }

    /// In a comparison, a thread's work is its time in waits and its CPU time outside them. This counts the latter.
    #[inline]
    pub fn ran(&mut self, trial: Option<&Trial>, cpu: impl FnOnce() -> Option<f64>) {
        let before = self.cpu_counted.take();
        let Some((trial, cpu)) = trial.and_then(|it| Some((it, cpu()?))) else { return };
        trial.worked((cpu - before.unwrap_or(cpu)) * SECONDS);
        self.cpu_counted = Some(cpu);
    }

    /// This counts the former, and passes over the CPU time of the wait.
    #[inline]
    pub fn waited(&mut self, trial: Option<&Trial>, time: f64, cpu: impl FnOnce() -> Option<f64>) {
        self.cpu_counted = trial.and_then(|trial| {
            trial.worked(time * SECONDS);
            cpu()
        });
    }
}
