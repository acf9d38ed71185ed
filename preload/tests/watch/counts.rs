//! What a thread counts for the report and for a comparison.

use gpunap_protocol::{Mode, Settings};
use gpunap_report::{Kind, Way};
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

use crate::STREAM;
use crate::calls::Call;
use crate::program::Program;

#[test]
fn a_long_call_without_a_look_has_blocked_or_is_not_covered() {
    for (cpu, sleeps, way) in [
        (20.0, 1, Way::OwnBlock),
        (1e3, 1, Way::OwnBlock),
        (1e3, 0, Way::NotCovered),
        (5e3, 1, Way::NotCovered),
    ] {
        let mut program = Program::default();
        program.call(Call::wait(Kind::Stream), |program| {
            program.pass(5e3);
            program.job.cpu.set(cpu);
            program.job.sleeps.set(sleeps);
        });
        assert_eq!(program.counted(), [(Kind::Stream, way)]);
    }
}

#[test]
fn idle_time_counts_neither_as_use_of_the_gpu_nor_as_work() {
    let mut program = Program::default();
    program.job.is_on_trial = true;
    for _ in 0..100 {
        program.pass(20e3);
        program.job.cpu.update(|cpu| cpu + 200.0);
        program.step(1, 1e3, STREAM);
    }
    let used = program.job.used.get();
    let trial = &program.job.ledger.trial;
    trial.ask(None);
    trial.launched(1, false);
    let mark = trial.mark().unwrap();
    assert!((0.1..0.103).contains(&used), "{used}");
    assert!(
        mark.launches == 100 && (119..123).contains(&(mark.working_nanos / 1_000_000)),
        "{mark:?}"
    );
}

#[test]
fn a_launch_that_nobody_waits_for_does_not_turn_idle_time_into_use() {
    for launches in [1, 10, 300] {
        let mut program = Program::default();
        for _ in 0..100 {
            program.step(1, 1e3, STREAM);
            (0..launches).for_each(|_| program.call(Call::launch(2, [1; 3]), |_| ()));
            program.pass(50e3);
        }
        assert!((0.1..0.103).contains(&program.job.used.get()), "{:?}", program.job.used);
    }
}

#[test]
fn a_thread_uses_the_gpu_while_it_runs_between_launches_even_if_it_never_waits() {
    let mut program = Program::default();
    for _ in 0..100 * 256 {
        program.call(Call::launch(1, [1; 3]), |program| program.pass(10.0));
        program.job.cpu.update(|cpu| cpu + 10.0);
    }
    assert!((0.255..0.257).contains(&program.job.used.get()), "{:?}", program.job.used);
}

#[test]
fn the_time_for_which_a_job_was_stopped_is_neither_added_nor_saved() {
    for (kind, length) in [(STREAM, 5e3), (None, 5e3), (STREAM, 3e6)] {
        let mut program = Program::default();
        for round in 0..20 {
            program.stop = if round == 10 { 2e6 } else { 0.0 };
            program.step(1, if round == 10 { length } else { 5e3 }, kind);
        }
        assert_eq!(program.counted().len(), 20);
        let cost: gpunap_report::Cost = program.job.waits.borrow().iter().map(|it| it.cost).sum();
        let running = 1e-6 * (program.now() - 2e6);
        assert!(
            cost.added < 0.01 && (0.8 * running..running).contains(&cost.saved),
            "{cost:?} {running}"
        );
    }
}

#[test]
fn the_lateness_that_is_counted_for_each_wait_is_about_the_true_one() {
    let (rng, mut program) = (&mut Rng::seed_from_u64(3), Program::default());
    let mut truth =
        Vec::from_iter((0..2000).map(|_| program.step(1, rng.random_range(1e3..9e3), STREAM)));
    let mut counted = Vec::from_iter(program.job.waits.borrow().iter().flat_map(|it| it.lateness));
    [&mut truth, &mut counted].into_iter().for_each(|all| all.sort_by(f64::total_cmp));
    for percent in [50, 99] {
        let [truth, counted] = [&truth, &counted].map(|all| all[all.len() * percent / 100]);
        assert!((0.5..1.5).contains(&(1e6 * counted / truth)), "{percent}: {counted} {truth}");
    }
}

#[test]
fn a_block_that_is_hardly_longer_than_its_waking_is_counted_as_a_loss() {
    // The length and the CPU of programs' blocks on two H200 hosts, and what each was measured to save.
    let (synchronize, copy) = (Call::wait(Kind::Stream), Call::copy(Some(4)));
    for (call, length, cpu, saved) in [
        (synchronize, 372.0, 21.0, 167e-6),
        (copy, 88.0, 25.0, -134e-6),
        (synchronize, 1652.0, 28.8, 1336e-6),
        (copy, 79.0, 26.4, -132e-6),
        (copy, 1117.0, 58.5, 574e-6),
    ] {
        let mut program = Program::new(Settings { mode: Mode::Block, ..Settings::default() });
        program.call(call, |program| {
            program.pass(length);
            program.job.cpu.set(cpu);
        });
        let cost = program.job.waits.borrow()[0].cost;
        assert!((cost.saved / saved - 1.0).abs() < 0.15, "{cost:?}");
    }
}

#[test]
fn a_comparison_is_told_how_far_each_launch_is_from_a_wait() {
    let mut program = Program::default();
    program.job.is_on_trial = true;
    for _ in 0..10 {
        program.call(Call::launch(1, [1; 3]), |program| program.pass(4.0));
        program.step(2, 1e3, STREAM);
    }
    let launches = program.job.ledger.trial.take_launches();
    assert_eq!(launches.iter().map(|it| it.depth).sum::<u32>(), 10);
}

#[test]
fn a_wait_that_blocks_by_itself_counts_as_work_once() {
    let mut program = Program::default();
    program.job.is_on_trial = true;
    for _ in 0..101 {
        program.call(Call::wait(Kind::Stream), |program| {
            program.pass(2e3);
            program.job.cpu.update(|cpu| cpu + 200.0);
        });
    }
    let trial = &program.job.ledger.trial;
    trial.ask(None);
    trial.launched(1, false);
    assert_eq!(trial.mark().unwrap().working_nanos / 1_000_000, 201);
}

#[test]
fn a_copy_that_blocks_behind_another_threads_saves_only_the_time_after_that() {
    for (call, saved) in [(Call::copy(Some(4)), 2e-3), (Call::wait(Kind::Stream), 16e-3)] {
        let mut program = Program::new(Settings { mode: Mode::Block, ..Settings::default() });
        program.job.copy_ended.set(14e3);
        program.call(call, |program| program.pass(16e3));
        assert!((program.job.waits.borrow()[0].cost.saved - saved).abs() < 1e-9);
    }
}
