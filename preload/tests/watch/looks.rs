//! Telling waits from the driver's other reads of the clock, and from each other.

use gpunap_report::{Kind, Way};

use crate::calls::Call;
use crate::program::Program;
use crate::watch::Look;

#[test]
fn reads_of_the_clock_that_are_not_a_tight_run_are_no_wait() {
    let mut program = Program::default();
    for read in 0..1000 {
        program.pass(if read % 3 == 0 { 10.0 } else { 0.5 });
        program.look(Look::Clock(8));
    }
    assert_eq!((program.asleep, program.counted()), (0.0, vec![]));
}

#[test]
fn waits_without_a_hook_are_told_apart_by_their_openings_and_not_by_pauses() {
    let mut program = Program::default();
    for _ in 0..3 {
        program.look(Look::Clock(16));
        for _ in 0..4 {
            program.pass(500.0);
            program.spin(Look::Clock(8), program.now() + 1e3);
        }
    }
    assert_eq!(program.counted(), [(Kind::Other, Way::Polled); 3]);
}

#[test]
fn a_copy_that_holds_several_waits_counts_once_and_not_for_its_work_between() {
    let mut program = Program::default();
    program.call(Call::copy(Some(1 << 30)), |program| {
        for _ in 0..3 {
            program.wait_until(program.now() + 1e3);
            program.pass(5e3);
        }
    });
    assert_eq!(program.counted(), [(Kind::Copy, Way::Polled)]);
    assert!((3e-3..4e-3).contains(&program.job.waits.borrow()[0].cost.waited));
}

#[test]
fn a_wait_that_follows_a_full_queue_at_once_is_slept_in() {
    let mut program = Program::default();
    program.call(Call::copy(Some(1 << 30)), |program| {
        program.spin(Look::Yield, 10.0);
        program.wait_until(10e3);
    });
    assert!(program.asleep > 9e3, "{}", program.asleep);
}

#[test]
fn the_last_looks_of_one_wait_are_not_taken_for_the_opening_of_the_next() {
    for (stray_looks, pause) in [(1, 0.0), (1, 10.0), (2, 0.0), (3, 10.0)] {
        let mut program = Program::default();
        program.spin(Look::Clock(8), stray_looks.into());
        program.pass(100.0);
        program.look(Look::Clock(16));
        program.pass(pause);
        while program.now() < 20e3 {
            program.spin(Look::Clock(8), program.now() + 20.0);
            program.pass(5.0);
        }
        assert_eq!(program.counted(), [(Kind::Other, Way::Polled)], "{stray_looks} {pause}");
    }
}
