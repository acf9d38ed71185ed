//! The rule: in the modes `nap` and `spin`, the driver sees exactly the program's calls, in its order.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use crate::{Folder, succeeds};

/// The calls that the driver saw from each thread of a command, which must succeed. A program's own loop of queries
/// takes as many as it prints last, and they are left out.
fn calls(folder: &Folder, command: &mut Command) -> Vec<Vec<String>> {
    let path = folder.path("calls");
    fs::write(&path, "").unwrap();
    let (out, err) = succeeds(command.env("STANDIN_LOG", &path));
    assert_eq!(err, "", "{command:?}");
    let log = fs::read_to_string(path).unwrap();
    let (queries, others): (Vec<_>, _) = log.lines().partition(|it| it.ends_with(" cuEventQuery"));
    let printed = out.split_whitespace().last().filter(|_| out.lines().count() == 1);
    assert_eq!(queries.len().to_string(), printed.unwrap_or("0"), "{command:?}");
    let mut threads = BTreeMap::<_, Vec<_>>::new();
    for (thread, function) in others.iter().filter_map(|line| line.split_once(' ')) {
        threads.entry(thread).or_default().push(function.to_owned());
    }
    let mut threads = Vec::from_iter(threads.into_values());
    threads.sort();
    threads
}

fn assert_as_plain(folder: &Folder, program: &str, case: &str) {
    let plain = calls(folder, folder.plain(program).arg(case));
    assert!(plain.iter().flatten().any(|function| function == "cuInit"));
    for words in ["run", "run --mode spin", "run --damp-polling --record trace.csv"] {
        let seen = calls(folder, folder.gpunap(words).args([program, case]));
        assert!(seen == plain, "{words} {program} {case}:\n{seen:?}\n{plain:?}");
    }
}

fn assert_each_case_as_plain(source: &str) {
    let folder = Folder::new();
    let program = folder.build(source, "-DVERSION=13000");
    folder.cases(&program).iter().for_each(|case| assert_as_plain(&folder, &program, case));
}

#[test]
fn it_holds_through_faults_captures_signals_and_forks() {
    assert_each_case_as_plain("cases");
}

#[test]
fn it_holds_where_another_thread_meets_a_wait() {
    assert_each_case_as_plain("ties");
}

#[test]
fn it_holds_wherever_the_driver_spins() {
    assert_each_case_as_plain("shapes");
}

#[test]
fn it_holds_however_the_program_reaches_the_driver() {
    let folder = Folder::new();
    for way in ["-DLINKED -lcuda", "-DDLSYM", "-DVERSION=11080", "-DVERSION=13000 -DPER_THREAD"] {
        assert_as_plain(&folder, &folder.build("waits", way), "");
    }
}

#[test]
fn it_holds_however_threads_and_processes_live() {
    let folder = Folder::new();
    let [lives, jobs] = ["lives", "jobs"].map(|source| folder.build(source, "-DVERSION=13000"));
    for case in ["small_stack", "hurried"] {
        assert_as_plain(&folder, &lives, case);
    }
    assert_as_plain(&folder, &jobs, "forks");
}

#[test]
fn the_mode_block_is_the_exception() {
    let folder = Folder::new();
    let program = folder.build("jobs", "-DVERSION=13000");
    let seen = calls(&folder, folder.gpunap("run --mode block").arg(program));
    assert!(seen[0].iter().any(|function| function == "cuDevicePrimaryCtxSetFlags_v2"));
}
