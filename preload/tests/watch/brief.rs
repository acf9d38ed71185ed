//! Waits that are too brief for a sleep to pay.

use gpunap_report::Kind;

use crate::calls::{self, Call};
use crate::program::Program;
use crate::{STREAM, steady};

#[test]
fn brief_waits_never_reach_an_engine_yet_a_long_one_among_them_sleeps() {
    let mut program = Program::default();
    steady(&mut program, 25.0, STREAM);
    assert_eq!(program.job.borrowed.get(), 1);
    program.step(1, 10e3, STREAM);
    assert!(program.asleep > 9e3, "{}", program.asleep);
}

#[test]
fn a_wait_is_brief_for_longer_where_the_program_has_much_code_to_slow() {
    let [little, much] = [0.0, 500.0].map(|own_work| {
        let mut program = Program::default();
        for _ in 0..200 {
            program.step(1, 100.0, STREAM);
            program.pass(own_work);
        }
        program.job.borrowed.get()
    });
    assert!(little == 200 && much < 20, "{little} {much}");
}

/// Whether each request of a mostly idle server sleeps, after a start at which naps were costly.
fn after_a_crowded_start(length: f64, requests: usize) -> Vec<bool> {
    let mut program = Program { nap: (5.0, 60.0), ..Program::default() };
    (0..30).for_each(|_| _ = program.step(1, length, STREAM));
    program.nap = Program::default().nap;
    let mut request = || {
        let asleep = program.asleep;
        program.pass(20e3);
        program.step(1, length, STREAM);
        program.asleep > asleep
    };
    Vec::from_iter((0..requests).map(|_| request()))
}

#[test]
fn a_long_wait_is_never_brief_whatever_a_nap_costs() {
    assert_eq!(after_a_crowded_start(800.0, 300), [true; 300]);
}

#[test]
fn costly_naps_at_the_start_do_not_keep_shorter_waits_spinning() {
    let slept = after_a_crowded_start(300.0, 1000);
    // It has learned better after 0.15 s of waiting.
    assert!(slept[..10].contains(&false) && !slept[500..].contains(&false));
}

#[test]
fn a_wait_for_an_event_is_not_kept_brief_by_the_programs_code_in_either_api() {
    macro_rules! first_row {
        ($place:literal clWaitForEvents $arguments:tt => $call:expr; $($others:tt)*) => {
            $call
        };
    }
    for wait in [Call::wait(Kind::Event), calls::opencl::table!(first_row)] {
        let mut program = Program::default();
        for _ in 0..200 {
            program.call(Call::launch(1, [1; 3]), |program| program.pass(4.0));
            program.call(wait, |program| program.wait_until(program.now() + 100.0));
            program.pass(500.0);
        }
        assert_eq!(program.job.borrowed.get(), 200, "{:?}", wait.kind);
    }
}

#[test]
fn a_wait_for_an_event_leaves_the_threads_other_waits_brief() {
    let mut program = Program::default();
    for kind in [Some(Kind::Event), STREAM].repeat(200) {
        program.step(1, 100.0, kind);
        program.pass(500.0);
    }
    let borrowed = program.job.borrowed.get();
    assert!((200..220).contains(&borrowed), "{borrowed}");
}
