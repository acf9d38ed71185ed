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

#[test]
fn a_library_that_binds_past_the_hooks_is_slept_in() {
    let folder = Folder::new();
    let host = folder.build("host", "-DDEEPBIND");
    for way in ["-DLINKED -lcuda", "-DVERSION=13000"] {
        let plug_in = folder.build("waits", &format!("{way} -shared -fPIC"));
        let (out, err) = succeeds(folder.gpunap("run --").args([&host, &plug_in]));
        assert_eq!((spun(&out), &*err), (vec![], ""), "{way}");
    }
}

#[test]
fn a_driver_that_shows_no_looks_is_left_to_spin_and_the_report_says_so() {
    let folder = Folder::new();
    let mut command = folder.gpunap("run --report --report-json r.json");
    command.arg(folder.build("waits", "-DVERSION=13000")).env("STANDIN_UNSEEN", "1");
    let (out, report) = succeeds(&mut command);
    let json = folder.json("r.json");
    assert!(spun(&out).len() == WAYS && json["cpu_saved_s"] == 0.0, "{out}{json}");
    assert!(report.contains("not covered") && json.to_string().contains("not_covered"), "{report}");
}

#[test]
fn each_case_holds_with_the_driver_in_use() {
    let folder = Folder::new();
    let program = folder.build("cases", "-DVERSION=13000");
    for case in folder.cases(&program) {
        let mut command = folder.gpunap("run --");
        command.env_remove("LD_LIBRARY_PATH").args([&program, &case]);
        assert_eq!(succeeds(gpunap_standin::use_driver(&mut command)).1, "");
    }
}
