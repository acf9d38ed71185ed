//! What a thread does about its waits, in virtual time. The library exports no Rust, so its safe part is compiled in.

#![cfg(target_os = "linux")]

#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../../src/calls/mod.rs"]
mod calls;
mod program;
#[allow(dead_code)]
#[path = "../../src/watch/mod.rs"]
mod watch;

mod brief;
mod counts;
mod looks;
mod loops;
mod sleeps;
mod switches;

use gpunap_report::Kind;

use program::Program;

const STREAM: Option<Kind> = Some(Kind::Stream);

fn mean(times: impl Iterator<Item = f64>) -> f64 {
    let (count, sum) = times.fold((0.0, 0.0), |(count, sum), time| (count + 1.0, sum + time));
    sum / count
}

/// The mean lateness of 200 steps, after 50 to learn from, and the share of their time that was slept.
fn steady(program: &mut Program, length: f64, call: Option<Kind>) -> (f64, f64) {
    (0..50).for_each(|_| _ = program.step(1, length, call));
    let asleep = program.asleep;
    let late = mean((0..200).map(|_| program.step(1, length, call)));
    (late, (program.asleep - asleep) / (200.0 * length))
}
