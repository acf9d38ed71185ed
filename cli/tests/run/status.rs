//! `gpunap status`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::report::{counts, of_processes};
use crate::{Folder, succeeds};

/// Starts a job with so many servers, and gives their ids once each has made its waits.
pub fn serve(command: &mut Command, servers: usize) -> (Child, Vec<String>) {
    let mut job =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(job.stdout.take().unwrap()).lines();
    (job, lines.take(servers).map(Result::unwrap).collect())
}

pub fn status(folder: &Folder, pid: impl std::fmt::Display) -> Value {
    serde_json::from_str(&succeeds(&mut folder.gpunap(&format!("status --json {pid}"))).0).unwrap()
}

#[test]
fn a_running_job_is_found_by_any_of_its_processes_however_it_was_started() {
    let folder = Folder::new();
    let program = folder.build("jobs", "-DVERSION=13000");
    let mut preloaded = folder.plain("sh");
    preloaded.env("LD_PRELOAD", folder.library());
    for mut command in [folder.gpunap("run sh"), folder.gpunap("run --report sh"), preloaded] {
        let (mut job, servers) = serve(
            command.args(["-c", r#"exec 3<&0; "$0" serves <&3 & "$0" serves; wait"#, &program]),
            2,
        );
        for pid in servers.iter().chain([&job.id().to_string()]) {
            let report = status(&folder, pid);
            assert_eq!(
                (&report["pid"], of_processes(&report, "waits")),
                (&json!(job.id()), json!([10, 10]))
            );
            assert!(
                report["cpu_saved_s"].as_f64() > Some(0.0) && report["wall_s"].as_f64() > Some(0.0)
            );
        }
        let all = succeeds(&mut folder.gpunap("status")).0;
        let ours = all.split(&format!("Job {}, so far: ", job.id())).nth(1).unwrap();
        assert_eq!(counts(ours)[..2], ["stream 20", "total 20"], "{all}");
        assert!(job.wait().unwrap().success());
    }
}

#[test]
fn only_its_user_may_read_a_ledger_and_a_kill_leaves_nothing_behind() {
    let folder = Folder::new();
    let program = folder.build("jobs", "-DVERSION=13000");
    let (mut job, _) = serve(folder.gpunap("run").args([&program, "serves"]), 1);
    let pid = job.id().to_string();
    let permissions = || {
        let segments = fs::read_to_string("/proc/sysvipc/shm").unwrap();
        let rows = segments.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        Vec::from_iter(rows.filter(|row| row[4] == pid).map(|row| row[2].to_owned()))
    };
    // The first digit says that it goes with its last user.
    assert_eq!(permissions(), ["1600"]);
    job.kill().and_then(|()| job.wait()).unwrap();
    let output = folder.gpunap("status").arg(&pid).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stderr),
        format!("error: there is no process {pid}\n")
    );
    // Another test's `status` may be looking at it just now.
    while !permissions().is_empty() {
        std::thread::yield_now();
    }
}

#[test]
fn a_process_outside_gpunap_is_a_plain_error() {
    let folder = Folder::new();
    let (mut other, pids) = serve(folder.plain("sh").args(["-c", "echo $$; exec cat"]), 1);
    let output = folder.gpunap("status").arg(&pids[0]).output().unwrap();
    assert!(
        output.status.code() == Some(1)
            && output.stderr.ends_with(b"is not running under gpunap\n")
    );
    other.wait().unwrap();
}

/// The value of a job's metric, from output that `promtool` accepts if it is installed, as in CI.
fn metric(folder: &Folder, pid: u32, name: &str) -> f64 {
    let text = succeeds(&mut folder.gpunap("status --prometheus")).0;
    fs::write(folder.path("metrics"), &text).unwrap();
    if folder.can("promtool", "--version") {
        let metrics = fs::File::open(folder.path("metrics")).unwrap();
        succeeds(folder.plain("promtool").args(["check", "metrics"]).stdin(metrics));
    }
    let start = format!("gpunap_{name}{{pid=\"{pid}\",");
    let lines = Vec::from_iter(text.lines().filter(|line| line.starts_with(&start)));
    assert!(lines.len() == 1 && lines[0].contains(r#",command="sh a\"b\\c�d"} "#), "{text}");
    lines[0].rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn counters_do_not_fall_when_a_worker_exits_and_their_labels_are_escaped() {
    let folder = Folder::new();
    let (program, script) = (folder.build("jobs", "-DVERSION=13000"), "a\"b\\c\nd");
    fs::write(folder.path(script), r#""$1" serves; echo gone; read _ <&2; true"#).unwrap();
    for mut command in folder.both_ways("sh") {
        let (end, keeps_it) = std::io::pipe().unwrap();
        command.args([script, &program]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(end);
        let mut job = command.spawn().unwrap();
        let mut lines = BufReader::new(job.stdout.take().unwrap()).lines();
        let [before, after] = [(); 2].map(|()| {
            lines.next().unwrap().unwrap();
            let names = ["waits_total", "cpu_saved_seconds_total", "gpu_seconds_total"];
            let values = names.map(|name| metric(&folder, job.id(), name));
            job.stdin.take();
            values
        });
        assert!(before[0] == 10.0 && before[1] > 0.0 && after == before, "{before:?} {after:?}");
        drop(keeps_it);
        assert!(job.wait().unwrap().success());
    }
}

#[test]
fn root_sees_and_switches_a_job_in_a_container() {
    let (folder, namespaces) = (Folder::new(), "--ipc --pid --net --fork --mount-proc");
    if !folder.can("unshare", &format!("{namespaces} true")) {
        return;
    }
    let mut command = folder.plain("unshare");
    command.args(namespaces.split(' ')).args([&crate::command(), "run"]);
    let program = folder.build("jobs", "-DVERSION=13000");
    let (mut job, pids) = serve(command.args([&program, "serves"]), 1);
    succeeds(&mut folder.gpunap(&format!("set {} --mode spin", job.id())));
    let report = status(&folder, job.id());
    assert!(pids == ["1"] && report["waits"] == 10 && report["mode"] == "spin", "{report}");
    let all = succeeds(&mut folder.gpunap("status --prometheus")).0;
    assert!(all.contains(&format!("gpunap_waits_total{{pid=\"{}\",", report["pid"])), "{all}");
    assert!(job.wait().unwrap().success());
}
