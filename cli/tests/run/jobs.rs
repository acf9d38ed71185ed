//! Which processes are one job, and what its mode is.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::json;

use crate::prolog::NOBODY;
use crate::report::of_processes;
use crate::status::{serve, status};
use crate::{Folder, succeeds};

/// A script that has the program `jobs` as `$0`, and its input as descriptor 3 too. It ends with that input.
pub struct Script(pub Child, Option<ChildStdin>, Lines<BufReader<ChildStdout>>);

impl Script {
    pub fn start(folder: &Folder, mut shell: Command, script: &str) -> Self {
        shell.args([
            "-c",
            &format!("exec 3<&0; {script}"),
            &folder.build("jobs", "-DVERSION=13000"),
        ]);
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, output) = (child.stdin.take(), child.stdout.take().unwrap());
        Self(child, input, BufReader::new(output).lines())
    }

    pub fn line(&mut self) -> String {
        self.2.next().unwrap().unwrap()
    }

    pub fn go_on(&mut self) {
        self.1.as_ref().unwrap().write_all(b"\n").unwrap();
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        self.1.take();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_job_stays_one_when_its_first_process_calls_exec_beside_a_helper() {
    let folder = Folder::new();
    for shell in folder.both_ways("sh") {
        let script = r#"(read _ <&3; :) & exec sh -c 'kill $1; while grep -qs SYSV /proc/$1/maps; do :; done
            "$0"; "$0" serves; :' "$0" $!"#;
        let mut job = Script::start(&folder, shell, script);
        let report = status(&folder, job.line());
        assert!(report["pid"] == job.0.id() && report["waits"] == 20, "{report}");
    }
}

#[test]
fn an_orphan_stays_in_its_job_and_follows_what_was_set() {
    let folder = Folder::new();
    // The second begins its work after the first process has gone.
    let script = r#"sh -c 'echo $$; read _ <&3; "$0"; "$0" serves <&3; :' "$0" & read _"#;
    let mut job = Script::start(&folder, folder.gpunap("run sh"), script);
    let orphan = job.line();
    succeeds(folder.plain("kill").arg(job.0.id().to_string()));
    job.0.wait().unwrap();
    succeeds(&mut folder.gpunap(&format!("set {orphan} --mode spin")));
    job.go_on();
    let report = status(&folder, job.line());
    assert_eq!(of_processes(&report, "waits"), json!([10, 10]));
    assert!(report["mode"] == "spin" && report["calls"][0]["taken"] == 0, "{report}");
}

#[test]
fn a_job_that_begins_for_want_of_rows_keeps_what_was_set() {
    let folder = Folder::new();
    let mut job =
        Script::start(&folder, folder.gpunap("run sh"), r#"echo; read _; "$0" serves; :"#);
    job.line();
    succeeds(&mut folder.gpunap(&format!("set {} --mode spin", job.0.id())));
    let maps = fs::read_to_string(format!("/proc/{}/maps", job.0.id())).unwrap();
    let id = maps.lines().find(|line| line.contains("SYSV")).unwrap().split_whitespace().nth(4);
    let ledger = gpunap_report::SharedLedger::visit(id.unwrap().parse().unwrap()).unwrap();
    while ledger.has_room() {
        ledger.open(Default::default());
    }
    job.go_on();
    let worker = job.line();
    let report = status(&folder, &worker);
    assert_eq!(report["pid"].to_string(), worker);
    assert_eq!(report["calls"][0]["taken"], 0);
}

#[test]
fn a_jobs_mode_is_that_of_its_living_processes_that_use_the_gpu() {
    let folder = Folder::new();
    for [first, gone, living] in
        [["nap", "nap", "block"], ["block", "block", "spin"], ["spin", "block", "nap"]]
    {
        let script = format!(
            r#"GPUNAP_MODE={living} "$0" serves <&3 | (read _; GPUNAP_MODE={gone} "$0"; echo; cat)"#
        );
        let mut job =
            Script::start(&folder, folder.gpunap(&format!("run --mode {first} sh")), &script);
        job.line();
        assert_eq!(status(&folder, job.0.id())["mode"], living);
        let set = folder.gpunap(&format!("set {} --mode nap", job.0.id())).output().unwrap();
        assert_eq!(set.status.success(), living != "block");
    }
}

#[test]
fn set_names_a_process_that_stays_in_the_mode_block() {
    let folder = Folder::new();
    let script = r#"GPUNAP_MODE=block "$0" serves <&3 | (read pid; "$0" serves <&3 | (read _; echo $pid; cat))"#;
    let mut job = Script::start(&folder, folder.gpunap("run sh"), script);
    let blocks = job.line();
    let said = succeeds(&mut folder.gpunap(&format!("set {} --mode spin", job.0.id()))).0;
    assert!(
        said.contains(&format!("spin.\nIts process {blocks} (")) && said.lines().count() == 2,
        "{said}"
    );
}

#[test]
fn a_command_that_looks_at_a_job_is_no_part_of_it() {
    let folder = Folder::new();
    let mut job = Script::start(&folder, folder.gpunap("run sh"), r#"exec "$0" serves"#);
    let pid = job.line();
    let mut compare =
        folder.gpunap(&format!("compare --pid {pid} --seconds 3600")).spawn().unwrap();
    while status(&folder, &pid)["calls"][0]["spun"] == 0 {
        assert_eq!(compare.try_wait().unwrap(), None);
        job.go_on();
        job.line();
    }
    let output = folder.gpunap(&format!("status {}", compare.id())).output().unwrap();
    compare.kill().and_then(|()| compare.wait()).unwrap();
    assert!(output.stderr.ends_with(b"is not running under gpunap\n"), "{output:?}");
}

#[test]
fn a_job_whose_first_thread_has_exited_is_still_found() {
    let folder = Folder::new();
    let program = folder.build("jobs", "-DVERSION=13000");
    let (mut job, pids) = serve(folder.gpunap("run").args([&program, "hands-over"]), 1);
    assert_eq!(status(&folder, &pids[0])["waits"], 10);
    assert!(job.wait().unwrap().success());
}

#[test]
fn a_process_of_roots_does_not_join_a_job_that_another_user_can_switch() {
    let folder = Folder::new();
    let nobody = format!("{NOBODY} --inh-caps +setuid --ambient-caps +setuid");
    if !folder.can("setpriv", &format!("{nobody} setpriv --reuid=0 true")) {
        return;
    }
    fs::set_permissions(folder.path(""), Permissions::from_mode(0o755)).unwrap();
    let mut shell = folder.plain("setpriv");
    shell.args(nobody.split(' ')).args(["env", &format!("LD_PRELOAD={}", folder.library()), "sh"]);
    let mut job = Script::start(&folder, shell, r#"setpriv --reuid=0 "$0" serves; :"#);
    let pid = job.line();
    assert_eq!(status(&folder, &pid)["pid"].to_string(), pid);
}
