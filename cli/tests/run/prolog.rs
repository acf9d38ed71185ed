//! What an operator counts on who starts every job under gpunap.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::report::of_processes;
use crate::status::{serve, status};
use crate::{Folder, succeeds};

/// The options with which `setpriv` changes the user.
pub const NOBODY: &str = "--reuid=65534 --regid=65534 --clear-groups";

/// The command under test, as another user.
pub fn as_nobody(folder: &Folder) -> Command {
    fs::set_permissions(folder.path(""), Permissions::from_mode(0o755)).unwrap();
    succeeds(folder.plain("cp").args([&crate::command(), "gpunap-copy"]));
    let mut command = folder.plain("setpriv");
    command.args(NOBODY.split(' ')).arg("./gpunap-copy");
    command
}

fn starts_with_one_line(command: &mut Command, cause: &str) {
    let (out, err) = succeeds(command.args(["-c", "sh -c 'echo one'; sh -c 'echo two'"]));
    assert!(out == "one\ntwo\n" && err.lines().count() == 1, "{command:?}: {err}");
    assert!(err.starts_with("gpunap: ") && err.contains(cause) && !err.contains('\x1b'), "{err}");
}

#[test]
fn a_job_starts_with_one_line_whatever_is_wrong_on_gpunaps_side() {
    let folder = Folder::new();
    for (name, value, cause) in [
        ("GPUNAP_MODE", "nop\n\x1b[2J", "GPUNAP_MODE"),
        ("GPUNAP_OFF", "maybe", "GPUNAP_OFF"),
        ("GPUNAP_TARGET_LATENCY", "20", "GPUNAP_TARGET_LATENCY"),
        ("GPUNAP_MAX_LATENCY", "1us", "at least 10µs"),
        ("GPUNAP_TARGET_PERCENTILE", "99", "target_latency"),
    ] {
        for mut command in folder.both_ways("sh") {
            starts_with_one_line(command.env(name, value), cause);
        }
    }
    for name in ["GPUNAP_REPORT_JSON", "GPUNAP_RECORD"] {
        starts_with_one_line(folder.gpunap("run sh").env(name, "no\n\x1b/file"), "cannot");
    }
    succeeds(folder.plain("mkfifo").arg("unread"));
    starts_with_one_line(folder.gpunap("run sh").env("GPUNAP_RECORD", "unread"), "cannot record");
    starts_with_one_line(&mut folder.gpunap("run --record unread sh"), "cannot record");
    starts_with_one_line(&mut folder.gpunap("run --report-json unread sh"), "cannot write");
    let nowhere = ["XDG_CACHE_HOME", "HOME", "TMPDIR"].map(|name| (name, "/proc/none"));
    starts_with_one_line(folder.gpunap("run --report sh").envs(nowhere), "no folder");
}

#[test]
fn a_job_starts_where_there_is_no_room_for_its_report() {
    let folder = Folder::new();
    let run = format!(r#"exec {} run --report sh "$@""#, crate::command());
    folder.library();
    let few_files = format!("ulimit -n 5; {run}");
    starts_with_one_line(folder.plain("sh").args(["-c", &few_files, "sh"]), "cannot stay");
    let no_memory = "echo 0 >/proc/sys/kernel/shmmni";
    fs::write(folder.path("limit"), no_memory).unwrap();
    if folder.can("unshare", "--ipc sh limit") {
        let words = ["--ipc", "sh", "-c", &format!("{no_memory}; {run}"), "sh"];
        starts_with_one_line(folder.plain("unshare").args(words), "no shared memory");
    }
}

#[test]
fn no_output_holds_a_programs_arguments() {
    let folder = Folder::new();
    let program = folder.build("jobs", "-DVERSION=13000");
    fs::write(folder.path("job.sh"), r#""$1" returns "$2"; "$1" serves "$2""#).unwrap();
    for options in ["", "--report-json r.json"] {
        let mut command = folder.gpunap(&format!("run {options} sh -e ./job.sh"));
        let (mut job, _) = serve(command.args([&program, "--api-key=hunter2"]), 1);
        let shown = ["", "--json", "--prometheus"]
            .map(|form| succeeds(&mut folder.gpunap(&format!("status {form} {}", job.id()))).0);
        assert!(
            shown.iter().all(|it| it.contains("sh job.sh") && !it.contains("hunter2")),
            "{shown:?}"
        );
        job.wait().unwrap();
    }
    let name = program.rsplit('/').next();
    assert_eq!(of_processes(&folder.json("r.json"), "command"), json!([name, name]));
}

#[test]
fn a_report_is_named_by_the_programs_id_and_says_where_it_is_from() {
    let folder = Folder::new();
    let mut command = folder.gpunap("run --mode block --report-json r-%p.json sh -c");
    let pid = succeeds(command.arg("echo $$")).0;
    let json = folder.json(&format!("r-{}.json", pid.trim()));
    assert!(json["version"] == env!("CARGO_PKG_VERSION") && json["mode"] == "block", "{json}");
    assert_eq!(json["host"], succeeds(folder.plain("uname").arg("-n")).0.trim());
    let started = humantime::parse_rfc3339(json["started"].as_str().unwrap()).unwrap();
    assert!(started.elapsed().unwrap().as_secs() < 3600, "{json}");
}

#[test]
fn a_run_inside_a_run_is_counted_or_named() {
    let folder = Folder::new();
    let program = folder.build("jobs", "-DVERSION=13000");
    for (inner, waits, named) in [("run", 10, 0), ("run --report-json inner.json", 0, 1)] {
        let mut outer = folder
            .gpunap(&format!("run --report --report-json r.json {} {inner}", crate::command()));
        let (text, json) = (succeeds(outer.arg(&program)).1, folder.json("r.json"));
        assert!(
            json["waits"] == waits && json["not_counted"].as_array().unwrap().len() == named,
            "{json}"
        );
        assert!(
            text.matches("Not counted: ").count() == named && !text.contains("saw no"),
            "{text}"
        );
    }
    assert_eq!(folder.json("inner.json")["waits"], 10);
}

#[test]
fn a_child_that_changes_its_user_is_named_and_has_a_status_of_its_own() {
    let folder = Folder::new();
    if !folder.can("setpriv", &format!("{NOBODY} true")) {
        return;
    }
    fs::set_permissions(folder.path(""), Permissions::from_mode(0o755)).unwrap();
    succeeds(folder.plain("cp").arg(format!("{}/libcuda.so.1", gpunap_standin::FOLDER)).arg("."));
    let mut command = folder.gpunap(&format!("run --report-json r.json setpriv {NOBODY}"));
    command.args([&folder.build("jobs", "-DVERSION=13000"), "serves"]);
    succeeds(folder.plain("sh").args(["-c", r#"umask 077; "$0" library"#, &crate::command()]));
    let (mut job, pids) = serve(command.env("LD_LIBRARY_PATH", folder.path("")), 1);
    assert_eq!(status(&folder, &pids[0])["waits"], 10);
    job.wait().unwrap();
    let named = folder.json("r.json")["not_counted"].to_string();
    assert!(
        named.contains(&format!("process {} ", pids[0])) && named.contains("another user"),
        "{named}"
    );
}

#[test]
fn an_upgrade_as_the_manual_gives_it_leaves_a_running_job_alone() {
    let folder = Folder::new();
    let manual = include_str!("../../../docs/cluster.md");
    let upgrade = manual.lines().find(|line| line.contains("$(gpunap library)")).unwrap();
    let upgrade =
        upgrade.replace("/opt/gpunap", ".").replace("$(gpunap", &format!("$({}", crate::command()));
    let install = || succeeds(folder.plain("sh").args(["-c", &upgrade]));
    install();
    let mut command = folder.plain(&folder.build("jobs", "-DVERSION=13000"));
    let (mut job, _) = serve(command.arg("serves").env("LD_PRELOAD", "./libgpunap_preload.so"), 1);
    install();
    assert_eq!(status(&folder, job.id())["waits"], 10);
    assert!(job.wait().unwrap().success());
}

#[test]
fn an_error_prints_no_control_character_from_a_name() {
    let folder = Folder::new();
    for words in ["run", "bench", "status", "run --mode", "compare", ""] {
        let error = folder
            .gpunap(words)
            .arg("a\x1b[2J\x07")
            .env("CLICOLOR_FORCE", "1")
            .output()
            .unwrap()
            .stderr;
        let error = String::from_utf8(error).unwrap();
        assert!(error.contains("a\u{fffd}[2J\u{fffd}"), "{words}: {error}");
    }
}

#[test]
fn a_program_that_uses_no_gpu_keeps_its_variables_in_place_and_maps_one_page_at_most() {
    let folder = Folder::new();
    let program = folder.build("untouched", "");
    for mut command in folder.both_ways("sh") {
        // Looking for this job's ledger fails, which sets `errno`.
        command.env("GPUNAP_LEDGER", "1:1");
        let pages = succeeds(command.args(["-c", r#""$0"; exec "$0""#, &program])).0;
        assert_eq!(pages, "1\n1\n");
    }
}

#[test]
fn a_title_that_a_program_gives_itself_is_not_shown() {
    let folder = Folder::new();
    let program = folder.build("jobs", "-DVERSION=13000");
    for title in ["worker:hunter2", "python /hunter2"] {
        let (mut job, _) = serve(folder.gpunap("run").args([&program, "serves", title]), 1);
        let report = status(&folder, job.id());
        assert_eq!(report["processes"][0]["command"], report["command"]);
        assert!(!report.to_string().contains("hunter2"), "{report}");
        job.wait().unwrap();
    }
}

#[test]
fn a_standard_stream_that_is_closed_stays_so_and_its_number_is_not_written_to() {
    let folder = Folder::new();
    let program = folder.build("jobs", "-DVERSION=13000");
    let script = r#"exec 2>&-; "$0" run sh -c '! test -e /proc/$$/fd/2' &&
        GPUNAP_REPORT=1 LD_PRELOAD="$1" "$2" writes"#;
    succeeds(folder.plain("sh").args([
        "-c",
        script,
        &crate::command(),
        &folder.library(),
        &program,
    ]));
    assert_eq!(fs::read_to_string(folder.path("data")).unwrap(), "data");
}
