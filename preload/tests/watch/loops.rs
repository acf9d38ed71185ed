//! Loops of queries and yields, the program's and the driver's.

use gpunap_protocol::Settings;
use gpunap_report::{Kind, Way};

use crate::mean;
use crate::program::Program;
use crate::watch::Look;

#[test]
fn a_loop_of_queries_sleeps_only_on_request_and_for_under_a_millisecond() {
    for damp_polling in [false, true] {
        let mut program = Program::new(Settings { damp_polling, ..Settings::default() });
        program.spin(Look::Query, 2e6);
        let way = if damp_polling { Way::Polled } else { Way::OwnLoop };
        assert_eq!(program.counted(), [(Kind::Query, way)]);
        assert!(program.longest_sleep < 1e3);
    }
}

fn damped() -> Program {
    Program::new(Settings { damp_polling: true, ..Settings::default() })
}

#[test]
fn a_loop_of_yields_that_never_pauses_learns_from_other_threads_waits() {
    let mut program = damped();
    let late = Vec::from_iter((1..=200).map(|token| {
        program.spin(Look::OwnYield, f64::from(token) * 5e3);
        program.job.waits_ended.update(|count| count + 1);
        program.now() - f64::from(token) * 5e3
    }));
    assert!(mean(late[100..].iter().copied()) < 100.0 && program.longest_sleep < 1e3, "{late:.0?}");
    assert!(program.awake() < 0.1 * program.now(), "{}", program.awake());
}

#[test]
fn a_loop_that_works_between_its_yields_is_left_alone() {
    let mut program = damped();
    for _ in 0..10_000 {
        program.pass(2.0);
        program.look(Look::OwnYield);
    }
    assert_eq!((program.asleep, program.counted()), (0.0, vec![]));
}

#[test]
fn a_loop_that_goes_from_idling_to_working_sleeps_no_more() {
    let mut program = damped();
    program.spin(Look::OwnYield, 20e3);
    let asleep = program.asleep;
    for _ in 0..1000 {
        program.pass(3.0);
        program.look(Look::OwnYield);
    }
    assert!(asleep > 15e3 && program.asleep == asleep, "{asleep} {}", program.asleep);
}

#[test]
fn an_undamped_loop_of_yields_is_counted_as_it_goes_and_takes_no_engine() {
    let mut program = Program::default();
    program.spin(Look::OwnYield, 350e3);
    assert_eq!((program.job.waits.borrow().len(), program.job.borrowed.get()), (3, 0));
    assert_eq!(program.counted(), [(Kind::Query, Way::OwnLoop); 4]);
}

/// Turns of a loop of the driver's that yields. A number is a read of the clock into that variable, and 0 the yield.
const TURNS: [&[usize]; 5] =
    [&[0], &[8, 0], &[16, 8, 0], &[24, 16, 8, 8, 8, 8, 8, 0], &[0, 0, 0, 0, 8, 16, 24]];

/// The look after a sleep comes late, from a cold core.
fn go_round(program: &mut Program, turn: &[usize], until: f64) {
    let mut asleep = program.asleep;
    while program.now() < until {
        for &place in turn {
            let has_slept = std::mem::replace(&mut asleep, program.asleep) < program.asleep;
            program.pass(if has_slept { 8.0 } else { 0.3 });
            program.look(if place == 0 { Look::Yield } else { Look::Clock(place) });
        }
    }
}

#[test]
fn a_drivers_thread_that_yields_for_ever_sleeps_whatever_it_reads_and_is_never_late_by_much() {
    for turn in TURNS {
        let mut program = Program::default();
        go_round(&mut program, turn, 2e6);
        let (awake, longest) = (program.awake() / program.now(), program.longest_sleep);
        assert!(awake < 0.05 && longest < 1e3, "{turn:?}: {awake} {longest}");
        assert!((15..100).contains(&program.job.waits.borrow().len()), "{turn:?}");
    }
}
