//! The mode and the target, and changing them while the program runs.

use std::time::Duration;

use gpunap_protocol::{Mode, Settings};
use gpunap_report::{Kind, Way};
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

use crate::calls::Call;
use crate::program::Program;
use crate::watch::Look;
use crate::{STREAM, mean};

#[test]
fn other_modes_and_a_pause_never_sleep_and_still_count() {
    for (mode, is_paused) in [(Mode::Spin, false), (Mode::Block, false), (Mode::Nap, true)] {
        let mut program = Program::new(Settings { mode, ..Settings::default() });
        program.thread.is_paused = is_paused;
        program.step(1, 5e3, STREAM);
        assert_eq!((program.asleep, program.counted()), (0.0, vec![(Kind::Stream, Way::Mode)]));
    }
}

#[test]
fn a_wait_in_progress_follows_a_change_of_mode_either_way() {
    let mut program = Program::new(Settings { mode: Mode::Spin, ..Settings::default() });
    program.call(Call::wait(Kind::Stream), |program| {
        program.wait_until(100e3);
        for mode in [Mode::Nap, Mode::Spin, Mode::Nap] {
            let (from, before) = (program.now(), program.asleep);
            program.job.ledger.switches.set_mode(mode);
            program.spin(Look::Clock(8), from + 100e3);
            let asleep = program.asleep - before;
            assert!(if mode == Mode::Nap { asleep > 90e3 } else { asleep == 0.0 }, "{asleep}");
        }
    });
    assert_eq!(program.counted(), [(Kind::Stream, Way::Polled)]);
}

#[test]
fn a_target_can_be_set_and_taken_back_while_the_program_runs() {
    let (rng, mut program) = (&mut Rng::seed_from_u64(3), Program::default());
    let [own, set, back] = [None, Some(Duration::from_micros(300)), None].map(|target| {
        program.job.ledger.switches.set_target(target);
        mean((0..1000).map(|_| program.step(1, rng.random_range(1e3..9e3), STREAM)))
    });
    assert!(own.max(back) < 60.0 && (120.0..300.0).contains(&set), "{own} {set} {back}");
}
