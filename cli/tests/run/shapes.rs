//! Wherever the driver would spin it does not, and no wait hangs. Each shape is a function of `shapes.c`.

use crate::{Folder, succeeds};

struct Outcome {
    spun: u64,
    queries: u64,
    report: String,
}

/// Runs a shape after these words of `gpunap run`'s.
fn run(words: &str, shape: &str) -> Outcome {
    let folder = Folder::new();
    let program = folder.build("shapes", "-DVERSION=13000");
    let (out, report) =
        succeeds(folder.gpunap(&format!("run --report {words}")).args([&program, shape]));
    let (spun, queries) = out.trim().split_once(' ').unwrap();
    Outcome { spun: spun.parse().unwrap(), queries: queries.parse().unwrap(), report }
}

impl Outcome {
    /// A cell of the report's total.
    fn total(&self, column: usize) -> &str {
        self.report.lines().last().unwrap().split_whitespace().nth(column).unwrap()
    }
}

const TAKEN: usize = 2;
const SAVED: usize = 5;
const BLOCKED: usize = 6;

macro_rules! never_spin {
    ($($test:ident: $shape:literal,)*) => {$(
        #[test]
        fn $test() {
            assert!(run("--mode spin", $shape).spun > 0);
            for words in ["", "--mode block", "env STANDIN_OLD=1"] {
                let outcome = run(words, $shape);
                assert_eq!(outcome.spun, 0, "{words}\n{}", outcome.report);
            }
        }
    )*};
}

never_spin! {
    a_context_wait_does_not_spin: "context_waits",
    an_event_wait_does_not_spin: "event_waits",
    a_free_does_not_spin: "frees",
    the_first_of_many_frees_does_not_spin: "many_frees",
    an_event_wait_during_a_capture_does_not_spin: "event_waits_during_a_capture",
    an_upload_from_pageable_memory_does_not_spin: "pageable_uploads",
    a_long_copy_does_not_spin: "long_copies",
    peer_and_batch_copies_do_not_spin: "peer_and_batch_copies",
    a_stream_with_later_gated_work_on_the_legacy_one_neither_spins_nor_hangs: "gated_legacy_work",
    the_program_sees_only_its_own_flags: "own_flags",
}

/// A wait that finds the stream idle goes on to the real call, and another thread's launch may land just then.
#[test]
fn threads_that_share_a_stream_seldom_spin() {
    let plain = run("--mode spin", "shared_stream").spun;
    for words in ["", "--mode block", "env STANDIN_OLD=1"] {
        let outcome = run(words, "shared_stream");
        assert!(6 * outcome.spun < plain, "{words}: {} of {plain}", outcome.spun);
    }
}

#[test]
fn no_kind_of_wait_hangs_on_work_that_another_thread_adds_during_it() {
    assert!(run("", "later_gated_work").total(TAKEN).parse::<u64>().unwrap() > 40);
}

#[test]
fn after_an_abandoned_capture_the_engine_waits_again() {
    let outcome = run("", "abandoned_capture");
    assert_eq!((outcome.spun, outcome.total(BLOCKED)), (0, "0"));
}

#[test]
fn more_waiting_streams_than_queues_are_polled_and_the_report_names_the_remedy() {
    let names_it = |words| {
        let outcome = run(&format!("--report-json /dev/stderr {words}"), "twelve_streams");
        assert_eq!(outcome.spun, 0);
        outcome.report.contains("Set CUDA_DEVICE_MAX_CONNECTIONS=32.")
    };
    assert_eq!(["", "env CUDA_DEVICE_MAX_CONNECTIONS=32"].map(names_it), [true, false]);
}

#[test]
fn few_launches_spin_on_a_full_queue() {
    for shape in ["full_queue", "full_queue_beside_other_waits", "full_queue_on_one_of_two_gpus"] {
        let [plain, paced] = ["--mode spin", ""].map(|words| run(words, shape).spun);
        assert!(10 * paced < plain, "{shape}: {paced} of {plain}");
    }
}

#[test]
fn launches_go_through_while_the_queue_waits_for_their_thread() {
    assert!(run("", "nearly_full_queue_behind_a_gate").report.contains("\nlaunch"));
}

#[test]
fn a_programs_own_polling_is_damped_only_on_request() {
    assert!(!run("", "own_polling").report.contains("\nquery"));
    let damped = run("env GPUNAP_DAMP_POLLING=1", "own_polling");
    assert!(damped.report.contains("\nquery") && damped.queries < 5000, "{}", damped.queries);
    assert!(run("--damp-polling", "own_polling").report.contains("\nquery"));
}

#[test]
fn waits_that_block_already_or_are_only_measured_count_as_no_saving() {
    for (words, shape) in [
        ("", "blocking_already"),
        ("--mode block", "blocking_already"),
        ("env GPUNAP_MODE=Spin", "steps"),
    ] {
        let outcome = run(words, shape);
        assert_eq!([TAKEN, SAVED].map(|column| outcome.total(column)), ["0", "0s"], "{shape}");
    }
}
