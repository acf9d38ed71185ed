//! What it does to a program's CUDA calls.

use crate::{Folder, WAYS, spun, succeeds};

#[test]
fn every_wait_is_taken_however_the_program_reaches_the_driver() {
    let folder = Folder::new();
    let host = folder.build("host", "");
    for way in
        ["-DLINKED -lcuda", "-DDLSYM", "-DVERSION=11080", "-DVERSION=12040", "-DVERSION=13000"]
    {
        let program = folder.build("waits", way);
        let plug_in = folder.build("waits", &format!("{way} -DPER_THREAD -shared -fPIC"));
        for command in [vec![&program], vec![&host, &plug_in]] {
            let (out, err) = succeeds(folder.gpunap("run --").args(&command));
            assert_eq!((spun(&out), &*err), (vec![], ""), "{command:?}");
        }
    }
}

#[test]
fn the_off_switch_leaves_every_wait_to_the_driver() {
    let folder = Folder::new();
    let program = folder.build("waits", "-DVERSION=13000");
    for command in ["run -- env GPUNAP_OFF=1", "run -- env GPUNAP_MAX_LATENCY=soon"] {
        assert_eq!(spun(&succeeds(folder.gpunap(command).arg(&program)).0).len(), WAYS);
    }
    let (out, err) =
        succeeds(folder.gpunap("run --report").arg(&program).env("GPUNAP_OFF", "true"));
    assert_eq!((spun(&out).len(), &*err), (WAYS, ""));
}

#[test]
fn another_library_that_wraps_the_driver_is_still_called() {
    let folder = Folder::new();
    let wrapper = folder.build("wrapper", "-DWRAPS_DRIVER -shared -fPIC");
    let program = folder.build("waits", "-DLINKED -lcuda");
    let ours = succeeds(&mut folder.gpunap("library")).0;
    for list in [[&wrapper, ours.trim()], [ours.trim(), &wrapper]] {
        let (out, err) = succeeds(folder.plain(&program).env("LD_PRELOAD", list.join(":")));
        assert_eq!((spun(&out), &*err), (vec![], "+++"));
    }
}

/// Each is a function of `cases.c`.
macro_rules! cases {
    ($($test:ident: $case:literal,)*) => {$(
        #[test]
        fn $test() {
            let folder = Folder::new();
            let program = folder.build("cases", "-DVERSION=13000");
            let mut command = folder.gpunap("run --");
            command.env_remove("LD_LIBRARY_PATH").args([&program, $case]);
            assert_eq!(succeeds(gpunap_standin::use_driver(&mut command)).1, "");
        }
    )*};
}

cases! {
    a_call_that_would_not_block_still_does_not: "copies_that_do_not_block",
    a_stream_is_not_tied_to_later_work_on_the_legacy_stream: "later_legacy_work",
    a_fault_is_reported_by_the_programs_own_call: "fault",
    a_capture_goes_as_it_would_have: "capture",
    a_capture_that_begins_during_a_wait_survives_it: "capture_begun_during_a_wait",
    the_thread_is_left_as_it_was: "thread_state",
    an_unknown_version_of_a_function_is_left_alone: "unknown_version",
    threads_each_see_their_own_work_done: "threads",
    a_stream_or_event_that_another_thread_keeps_busy_does_not_hang: "fed_by_another_thread",
    a_program_can_exit_while_a_thread_waits: "exit_while_waiting",
    a_program_can_fork: "forks",
}
