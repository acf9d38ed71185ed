//! Wherever the driver would spin, it is put to sleep. Each shape is a function of `shapes.c`.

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
    let (out, report) = succeeds(
        folder.gpunap_on_own_core(&format!("run --report {words}")).args([&program, shape]),
    );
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

/// On a busy machine, the odd wait is over before its thread has had the core.
macro_rules! seldom_spins {
    ($($test:ident: $shape:literal under $modes:expr,)*) => {$(
        #[test]
        fn $test() {
            let plain = run("--mode spin", $shape).spun;
            for mode in $modes {
                let outcome = run(&format!("--mode {mode}"), $shape);
                assert!(2 * outcome.spun < plain, "{mode}: {} of {plain}\n{}", outcome.spun, outcome.report);
            }
        }
    )*};
}

const BOTH: [&str; 2] = ["nap", "block"];

seldom_spins! {
    a_context_wait_sleeps: "context_waits" under BOTH,
    an_event_wait_sleeps: "event_waits" under BOTH,
    a_free_sleeps: "frees" under BOTH,
    the_first_of_many_frees_sleeps: "many_frees" under BOTH,
    an_event_wait_during_a_capture_sleeps: "event_waits_during_a_capture" under BOTH,
    a_wait_after_an_abandoned_capture_sleeps: "abandoned_capture" under BOTH,
    an_upload_from_pageable_memory_sleeps: "pageable_uploads" under BOTH,
    a_long_copy_sleeps: "long_copies" under BOTH,
    copies_that_no_hook_knows_sleep: "peer_and_batch_copies" under BOTH,
    a_module_load_sleeps: "module_loads" under BOTH,
    threads_that_share_a_stream_sleep: "shared_stream" under BOTH,
    a_context_that_yields_sleeps_and_keeps_its_flag: "yielding_context" under ["nap"],
}

#[test]
fn a_long_wait_frees_the_core() {
    let folder = Folder::new();
    let program = folder.build("shapes", "-DVERSION=13000");
    succeeds(folder.gpunap("run --report-json r.json").args([&program, "one_long_wait"]));
    let json = folder.json("r.json");
    let [cpu, saved] = ["cpu_s", "cpu_saved_s"].map(|field| json[field].as_f64().unwrap());
    assert!(cpu < saved, "{json}");
}

#[test]
fn few_launches_spin_on_a_full_queue() {
    for shape in ["full_queue", "full_queue_beside_other_waits", "full_queue_on_one_of_two_gpus"] {
        let [plain, napping] = ["--mode spin", ""].map(|words| run(words, shape).spun);
        assert!(2 * napping < plain, "{shape}: {napping} of {plain}");
    }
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

/// Under emulation, even an empty turn of the loop takes as long as real work does.
#[cfg(target_arch = "x86_64")]
#[test]
fn a_loop_of_yields_is_reported_and_sleeps_on_request_unless_it_does_real_work() {
    let folder = Folder::new();
    let program = folder.build("yields", "");
    let sleeps = |words: &str, work: &str| {
        let (out, report) = succeeds(
            folder.gpunap_on_own_core(&format!("run --report {words}")).args([&*program, work]),
        );
        (out.trim() != "0", report.contains("Use --damp-polling"))
    };
    assert_eq!(sleeps("", "0"), (false, true));
    assert!(sleeps("--damp-polling", "0").0);
    assert_eq!(sleeps("--damp-polling", "5"), (false, false));
}
