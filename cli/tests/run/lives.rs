//! Signals, cancelled threads and small stacks.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use crate::{Folder, succeeds};

#[test]
fn a_signal_arrives_once_whether_it_is_sent_to_the_group_or_to_gpunap() {
    let folder = Folder::new();
    let program = folder.build("signals", "");
    for run in ["run", "run --report"] {
        let mut command = folder.gpunap(run);
        command.arg(&program).process_group(0).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let mut counts = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let (id, mut seen) = (child.id(), Vec::from_iter(counts.next()));
        for group in ["-", "", "-", "-", ""] {
            let script = format!("kill -40 {group}{id}; kill -41 {id}");
            succeeds(folder.plain("sh").args(["-c", &script]));
            seen.extend(counts.next());
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(seen, ["0", "1", "2", "3", "4", "5"], "{run}");
    }
}

#[test]
fn a_thread_is_cancelled_only_once_it_is_back_in_the_program() {
    let folder = Folder::new();
    for mut command in folder.both_ways(&folder.build("lives", "-DVERSION=13000")) {
        command.arg("cancelled").env("GPUNAP_REPORT", "1");
        succeeds(command.env("GPUNAP_RECORD", "trace.csv"));
        assert_eq!(folder.take_rows(), 1);
    }
}

#[test]
fn a_thread_can_be_cancelled_within_the_drivers_own_wait() {
    let folder = Folder::new();
    let mut command = folder.gpunap("run --report --record trace.csv");
    command.env("LD_PRELOAD", folder.build("cancelling", "-shared -fPIC"));
    succeeds(command.args([&folder.build("lives", "-DLINKED -lcuda"), "cancelled_in_driver"]));
}

#[test]
fn a_thread_with_a_small_stack_can_load_the_library_and_wait() {
    let folder = Folder::new();
    let program = folder.build("lives", "-DVERSION=13000");
    for mut command in folder.both_ways(&program) {
        succeeds(command.arg("small_stack").env("GPUNAP_RECORD", "trace.csv"));
        assert_eq!(folder.take_rows(), 1);
    }
    let mut command = folder.plain(&program);
    succeeds(command.args(["small_stack", &folder.library()]).env("GPUNAP_REPORT", "1"));
}

#[test]
fn a_yield_is_safe_in_an_allocator_in_the_clock_and_under_asynchronous_cancellation() {
    let folder = Folder::new();
    let program = folder.build("yielders", "-rdynamic");
    let library = folder.build("yielders", "-DLIBRARY -shared -fPIC");
    let copies = Vec::from_iter((0..20).map(|index| format!("{library}{index}")));
    copies.iter().for_each(|copy| _ = std::fs::copy(&library, copy).unwrap());
    for run in ["run", "run --report", "run --damp-polling"] {
        for (place, preload) in
            [("allocator", ""), ("allocator", &library), ("clock", ""), ("cancelled", "")]
        {
            let mut command = folder.gpunap(run);
            succeeds(command.args([&program, place]).args(&copies).env("LD_PRELOAD", preload));
        }
    }
}
