//! The trace, and the variables.

use std::collections::HashSet;
use std::fs;

use crate::recording::HEADER;
use crate::report::counts;
use crate::{Folder, WAYS, spun, succeeds};

#[test]
fn a_trace_from_several_processes_is_whole_and_replays() {
    let folder = Folder::new();
    let program = folder.build("waits", "-DDLSYM");
    fs::write(folder.path("my waits.csv"), "old").unwrap();
    let script = r#"cd /; for n in 1 2 3 4; do "$0" & done; wait"#;
    succeeds(folder.gpunap("run --record").args(["my waits.csv", "sh", "-c", script, &program]));

    let trace = fs::read_to_string(folder.path("my waits.csv")).unwrap();
    let rows = trace.strip_prefix(HEADER).unwrap().lines().skip(1);
    let rows: Vec<_> = rows.map(|row| row.split_once(',').unwrap()).collect();
    assert_eq!(rows.len(), 4 * 3 * WAYS);
    // One kernel before each of the four kinds of wait.
    assert_eq!(rows.iter().map(|row| row.0).collect::<HashSet<_>>().len(), 4);
    let table = succeeds(folder.gpunap("bench --device sim").arg("my waits.csv")).0;
    assert!(table.contains("my waits"), "{table}");
}

#[test]
fn the_variables_work_without_the_command() {
    let folder = Folder::new();
    let library = succeeds(&mut folder.gpunap("library")).0;
    let mut command = folder.plain(&folder.build("waits", "-DVERSION=12040"));
    command.env("LD_PRELOAD", library.trim()).env("GPUNAP_TARGET_LATENCY", "0.05ms");
    command.env("GPUNAP_REPORT", "1").env("GPUNAP_RECORD", "trace.csv");
    for runs in 1..=2 {
        let (out, report) = succeeds(&mut command);
        assert!(spun(&out).is_empty() && counts(&report)[4] == "total 33", "{report}");
        let trace = fs::read_to_string(folder.path("trace.csv")).unwrap();
        assert_eq!(trace.lines().count(), 1 + runs * 3 * WAYS);
    }
    let complaint = succeeds(command.env("GPUNAP_REPORT", "maybe")).1;
    assert_eq!(complaint, "gpunap: GPUNAP_REPORT is \"maybe\": expected 1 or 0; switching off\n");
}
