//! What a thread does about its waits, in virtual time. The library exports no Rust, so its safe part is compiled in.

#![cfg(target_os = "linux")]

#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../../src/calls/mod.rs"]
mod calls;
mod program;
#[allow(dead_code)]
#[path = "../../src/watch/mod.rs"]
mod watch;

use std::time::Duration;

use gpunap_protocol::{Mode, Settings};
use gpunap_report::{Kind, Way};
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

use calls::Call;
use program::Program;
use watch::{Look, Thread};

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

#[test]
fn steady_work_is_slept_through_and_met_on_time_with_or_without_a_hook() {
    for (length, call) in [(500.0, STREAM), (3e3, STREAM), (3e3, None)] {
        let (late, asleep) = steady(&mut Program::default(), length, call);
        assert!(late < 5.0 && asleep > 0.9, "{length} {call:?}: {late} {asleep}");
    }
}

#[test]
fn no_run_loses_more_than_the_promise() {
    for seed in 0..12 {
        let (rng, mut program) = (&mut Rng::seed_from_u64(seed), Program::default());
        let call = if seed % 3 == 0 { None } else { STREAM };
        let between =
            |rng: &mut Rng, least: f64, most: f64| least * (most / least).powf(rng.random());
        let mut allowed = 5e3;
        // Each round wins a kernel's trust, and ends with a drop.
        for round in 0..25 {
            let (level, jitter) = (between(rng, 100.0, 100e3), rng.random::<f64>().powi(4));
            for left in (0..rng.random_range(2..30)).rev() {
                let usual = level * (1.0 - jitter * rng.random::<f64>());
                let length = if left == 0 { between(rng, 1.0, level) } else { usual };
                allowed += 20.0 + 0.005 * length - program.step(round / 2, length, call);
                assert!(allowed > 0.0, "seed {seed}, round {round}");
            }
        }
    }
}

#[test]
fn a_target_trades_lateness_for_sleep() {
    let [tight, loose] = [3, 200].map(|micros| {
        let target_latency = Some(Duration::from_micros(micros));
        let mut program = Program::new(Settings { target_latency, ..Settings::default() });
        let rng = &mut Rng::seed_from_u64(1);
        let late =
            Vec::from_iter((0..1500).map(|_| program.step(1, rng.random_range(1e3..3e3), STREAM)));
        (mean(late[500..].iter().copied()), program.awake())
    });
    assert!(tight.0 < 5.0 && loose.0 < 200.0 && loose.1 < tight.1 / 2.0, "{tight:?} {loose:?}");
}

#[test]
fn a_first_wait_spins_only_where_the_host_wakes_too_late_for_its_target() {
    let tight = Settings {
        target_latency: Some(Duration::from_micros(50)),
        target_percentile: Some(99.0),
        ..Settings::default()
    };
    for (settings, late, spins) in
        [(Settings::default(), 40.0, false), (tight.clone(), 5.0, false), (tight, 40.0, true)]
    {
        let mut program = Program { nap: (late, late), ..Program::new(settings) };
        program.step(1, 50e3, STREAM);
        assert_eq!(program.asleep < 1e3, spins, "{late} {}", program.asleep);
        let (late, asleep) = steady(&mut program, 50e3, STREAM);
        assert!(late < 50.0 && asleep > 0.9, "{late} {asleep}");
    }
}

#[test]
fn where_other_threads_hold_up_every_nap_a_wait_takes_long_sleeps() {
    for length in [10e3, 50e3] {
        for call in [STREAM, None] {
            let mut program = Program { nap: (4e3, 20.0), ..Program::default() };
            for round in 0..50 {
                let awake = program.awake();
                program.step(1, length, call);
                let awake = program.awake() - awake;
                assert!(awake < length / 2.0, "{length} {call:?}, round {round}: {awake}");
            }
        }
    }
}

#[test]
fn no_sleep_is_longer_than_the_setting() {
    let max_latency = Some(Duration::from_micros(300));
    let mut program = Program::new(Settings { max_latency, ..Settings::default() });
    steady(&mut program, 50e3, STREAM);
    assert!((100.0..=300.0).contains(&program.longest_sleep), "{}", program.longest_sleep);
}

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

#[test]
fn costly_naps_at_the_start_do_not_keep_a_thread_that_seldom_waits_spinning() {
    let mut program = Program { nap: (5.0, 60.0), ..Program::default() };
    (0..30).for_each(|_| _ = program.step(1, 800.0, STREAM));
    program.nap = Program::default().nap;
    let mut request = || {
        let asleep = program.asleep;
        program.pass(20e3);
        program.step(1, 800.0, STREAM);
        program.asleep > asleep
    };
    let slept = Vec::from_iter((0..300).map(|_| request()));
    // It has learned better after a tenth of a second of waiting.
    assert!(slept[..10].contains(&false) && !slept[125..].contains(&false), "{slept:?}");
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
fn other_modes_and_a_pause_never_sleep_and_still_count() {
    for (mode, is_paused) in [(Mode::Spin, false), (Mode::Block, false), (Mode::Nap, true)] {
        let mut program = Program::new(Settings { mode, ..Settings::default() });
        program.thread.is_paused = is_paused;
        program.step(1, 5e3, STREAM);
        assert_eq!((program.asleep, program.counted()), (0.0, vec![(Kind::Stream, Way::Mode)]));
    }
}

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
fn a_new_thread_starts_with_what_others_have_learned() {
    let mut program = Program::default();
    let late = Vec::from_iter((0..100).map(|_| {
        program.thread = Thread::new();
        program.step(1, 2e3, STREAM)
    }));
    assert!(mean(late[50..].iter().copied()) < 5.0, "{late:?}");
}

#[test]
fn a_full_queue_is_slept_on_and_never_runs_dry() {
    for (entries, length) in [(1021, 100.0), (68, 30.0)] {
        let (mut program, launches) = (Program::default(), 20_000);
        for launch in 0..launches {
            let room_at = f64::from(launch + 1 - entries) * length;
            program.call(Call::launch(1, [1; 3]), |program| program.spin(Look::Yield, room_at));
            program.pass(3.0);
            assert!(program.now() < f64::from(launch + 1) * length, "{entries}: {launch}");
        }
        let in_launches = 3.0 * f64::from(launches);
        assert!(program.awake() - in_launches < 0.05 * program.now(), "{}", program.awake());
    }
}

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
fn a_target_can_be_set_and_taken_back_while_the_program_runs() {
    let (rng, mut program) = (&mut Rng::seed_from_u64(3), Program::default());
    let [own, set, back] = [None, Some(Duration::from_micros(300)), None].map(|target| {
        program.job.ledger.switches.set_target(target);
        mean((0..1000).map(|_| program.step(1, rng.random_range(1e3..9e3), STREAM)))
    });
    assert!(own.max(back) < 60.0 && (120.0..300.0).contains(&set), "{own} {set} {back}");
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

#[test]
fn a_copy_that_blocks_behind_another_threads_saves_only_the_time_after_that() {
    for (call, saved) in [(Call::copy(Some(4)), 2e-3), (Call::wait(Kind::Stream), 16e-3)] {
        let mut program = Program::new(Settings { mode: Mode::Block, ..Settings::default() });
        program.job.copy_ended.set(14e3);
        program.call(call, |program| program.pass(16e3));
        assert!((program.job.waits.borrow()[0].cost.saved - saved).abs() < 1e-9);
    }
}
