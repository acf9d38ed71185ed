//! What recording must not lose or damage.

use std::fs::{self, File};

use crate::{Folder, WAYS, succeeds};

pub const HEADER: &str = "key,duration_us,time_s,pid,tid,call,work_size";

#[test]
fn no_row_is_lost_to_a_fork_an_exit_a_kill_or_a_reused_descriptor() {
    let folder = Folder::new();
    let program = folder.build("lives", "-DVERSION=13000");
    for (case, rows, code) in
        [("abrupt", 3, None), ("hurried", 15_000, Some(0)), ("reuses_descriptors", 2, Some(0))]
    {
        for mut command in folder.both_ways(&program) {
            let status = command.arg(case).env("GPUNAP_RECORD", "trace.csv").status().unwrap();
            assert_eq!((status.code(), folder.take_rows()), (code, rows), "{case}");
        }
    }
}

#[test]
fn a_trace_on_standard_output_takes_its_place_among_the_rest() {
    let folder = Folder::new();
    let program = folder.build("lives", "-DVERSION=13000");
    let script = r#"echo before; "$0" run --record /dev/stdout "$1" small_stack; echo after"#;
    let mut command = folder.plain("sh");
    command.args(["-c", script, &crate::command(), &program]);
    let piped = succeeds(&mut command).0;
    succeeds(command.stdout(File::create(folder.path("out")).unwrap()));
    for out in [piped, fs::read_to_string(folder.path("out")).unwrap()] {
        let starts: Vec<_> = out.lines().filter_map(|line| line.split('-').next()).collect();
        assert_eq!(starts, ["before", HEADER, "stream", "after"]);
    }
}

#[test]
fn a_command_that_does_not_start_leaves_the_old_trace_and_makes_no_new_one() {
    let folder = Folder::new();
    fs::write(folder.path("old.csv"), "old").unwrap();
    for run in ["run", "run --report"] {
        for file in ["old.csv", "new.csv"] {
            let output = folder.gpunap(&format!("{run} --record {file} no-such-program")).output();
            assert_eq!(output.unwrap().status.code(), Some(127));
        }
        assert_eq!(fs::read_to_string(folder.path("old.csv")).unwrap(), "old");
        assert!(!folder.path("new.csv").exists());
    }
    succeeds(&mut folder.gpunap("run --report --record old.csv true"));
    assert_eq!(fs::read_to_string(folder.path("old.csv")).unwrap(), format!("{HEADER}\n"));
}

#[test]
fn a_row_says_when_where_and_for_how_much_work_its_wait_was() {
    let folder = Folder::new();
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let (program, before) = (folder.build("lives", "-DVERSION=13000"), now());
    let mut command = folder.gpunap("run --record trace.csv");
    let mut child = command.args([&program, "small_stack"]).spawn().unwrap();
    assert!(child.wait().unwrap().success());
    let (trace, pid) =
        (fs::read_to_string(folder.path("trace.csv")).unwrap(), child.id().to_string());
    let row = Vec::from_iter(trace.lines().nth(1).unwrap().split(','));
    assert!((before..now()).contains(&row[2].parse().unwrap()), "{trace}");
    assert_eq!([row[3], row[5], row[6]], [&pid, "stream", "1"]);
    assert!(row[4] != pid && row[4].parse::<u32>().is_ok(), "{trace}");
}

#[test]
fn a_trace_of_the_first_format_is_added_to_in_that_format() {
    let folder = Folder::new();
    fs::write(folder.path("old.csv"), "key,duration_us\nstream-00c0ffee,12.5\n").unwrap();
    let program = folder.build("waits", "-DVERSION=13000");
    succeeds(folder.gpunap("run").arg(program).env("GPUNAP_RECORD", "old.csv"));
    let trace = gpunap_trace::Workload::read(folder.path("old.csv")).unwrap();
    assert_eq!(trace.kernels().len(), 1 + 3 * WAYS);
}

#[test]
fn a_trace_can_be_added_to_after_its_disk_was_full_or_its_last_line_end_was_lost() {
    let folder = Folder::new();
    let program = folder.build("waits", "-DVERSION=13000");
    let rows = || gpunap_trace::Workload::read(folder.path("trace.csv")).unwrap().kernels().len();
    let limited = r#"ulimit -f 1; exec "$0" run --record trace.csv "$1""#;
    succeeds(&mut folder.gpunap("run true"));
    let said = succeeds(folder.plain("sh").args(["-c", limited, &crate::command(), &program])).1;
    let (text, before) = (fs::read_to_string(folder.path("trace.csv")).unwrap(), rows());
    assert!(said.contains("cannot record") && text.ends_with('\n'), "{said}{text}");
    fs::write(folder.path("trace.csv"), text.trim_end()).unwrap();
    succeeds(folder.gpunap("run").arg(program).env("GPUNAP_RECORD", "trace.csv"));
    assert_eq!(rows(), before + 3 * WAYS);
}
