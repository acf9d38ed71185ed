//! `gpunap set` and `gpunap compare --pid`.

use std::process::Command;

use serde_json::Value;

use crate::jobs::Script;
use crate::prolog::{NOBODY, as_nobody};
use crate::status::status;
use crate::{Folder, succeeds};

/// A shell with a worker, which waits ten times for each line that it is given, or for ever.
fn start(folder: &Folder, options: &str, then: &str) -> Script {
    let shell = folder.gpunap(&format!("run {options} sh"));
    let mut job = Script::start(folder, shell, &format!(r#""$0" {then}; :"#));
    job.line();
    job
}

impl Script {
    /// Whether it sleeps in any of its next waits.
    fn naps(&mut self, folder: &Folder) -> bool {
        let (pid, count) = (self.0.id(), |pid| status(folder, pid)["calls"][0]["taken"].as_u64());
        let before = count(pid).unwrap();
        self.go_on();
        self.line();
        count(pid).unwrap() > before
    }

    fn gpunap(&self, folder: &Folder, words: &str) -> Command {
        folder.gpunap(&words.replace("PID", &self.0.id().to_string()))
    }
}

fn refuses(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && error.contains(cause), "{command:?}: {error}");
}

#[test]
fn set_changes_the_mode_of_a_jobs_workers_either_way() {
    let folder = Folder::new();
    for options in ["--mode spin", "--mode spin --report-json r.json"] {
        let mut job = start(&folder, options, "serves");
        assert!(!job.naps(&folder));
        for mode in ["nap", "spin"] {
            succeeds(&mut job.gpunap(&folder, &format!("set PID --mode {mode}")));
            assert_eq!(status(&folder, job.0.id())["mode"], mode);
            assert_eq!(job.naps(&folder), mode == "nap");
        }
        let said = succeeds(&mut job.gpunap(&folder, "set PID --target-latency 2ms")).0;
        assert!(said.ends_with("(sh) is in the mode spin, with a target of 2ms.\n"), "{said}");
        let said = succeeds(&mut job.gpunap(&folder, "set PID --target-latency default")).0;
        assert!(said.ends_with("spin.\n"), "{said}");
    }
}

#[test]
fn what_cannot_be_set_or_compared_is_refused_with_its_cause() {
    let folder = Folder::new();
    let (job, blocks) = (start(&folder, "", "serves"), start(&folder, "--mode block", "serves"));
    for (job, words, cause) in [
        (&job, "set PID", "--mode"),
        (&job, "set PID --mode block", "yet to start"),
        (&job, "set PID --target-latency 1h", "from 1µs to 10s"),
        (&job, "compare --pid PID true", "cannot be used with"),
        (&job, "compare --pid PID --target-latency 1ms", "cannot be used with"),
        (&job, "compare --seconds 5 true", "cannot be used with"),
        (&job, "compare --pid PID --seconds nan", "1 to 3600"),
        (&job, "compare --pid PID --seconds 1", "launched too little"),
        (&blocks, "set PID --mode nap", "mode block"),
        (&blocks, "compare --pid PID", "mode block"),
    ] {
        refuses(&mut job.gpunap(&folder, words), cause);
    }
}

#[test]
fn another_user_may_not_change_a_job() {
    let folder = Folder::new();
    if folder.can("setpriv", &format!("{NOBODY} true")) {
        let job = start(&folder, "", "serves");
        let words = ["set", &job.0.id().to_string(), "--mode", "spin"];
        refuses(as_nobody(&folder).args(words), "another user's");
        assert_eq!(status(&folder, job.0.id())["mode"], "nap");
    }
}

#[test]
fn compare_measures_both_modes_of_a_running_job() {
    let folder = Folder::new();
    let job = start(&folder, "", "loops");
    let out = succeeds(&mut job.gpunap(&folder, "compare --pid PID --seconds 8 --json")).0;
    let (json, report): (Value, _) =
        (serde_json::from_str(&out).unwrap(), status(&folder, job.0.id()));
    assert!(json["rows"][0]["mode"] == "spin" && json["rows"][1]["mode"] == "nap", "{json}");
    assert!(
        json["speed_ratio"].as_f64() > Some(0.0) && json["speed_ratio_error"].is_f64(),
        "{json}"
    );
    assert!(json["cpu_ratio"].as_f64().unwrap() < 1.0, "{json}");
    assert!(report["mode"] == "nap" && report["calls"][0]["spun"].as_u64() > Some(0), "{report}");
}

#[test]
fn a_job_gets_its_own_mode_back_when_compare_is_killed() {
    let folder = Folder::new();
    let mut job = start(&folder, "", "serves");
    let mut compare = job.gpunap(&folder, "compare --pid PID --seconds 3600").spawn().unwrap();
    while job.naps(&folder) {
        assert_eq!(compare.try_wait().unwrap(), None);
    }
    compare.kill().and_then(|()| compare.wait()).unwrap();
    // Each try takes 100 ms or more of the job's time, and a turn is leased for less than three.
    assert!((0..4).any(|_| job.naps(&folder)));
}
