//! The report, as text and as JSON.

use std::fs;

use serde_json::Value;

use crate::{Folder, succeeds};

/// Each row of the table of calls: its name and number of waits.
pub fn counts(report: &str) -> Vec<String> {
    let row = |line: &str| line.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
    report.lines().skip_while(|line| !line.starts_with("call ")).skip(1).map(row).collect()
}

/// One field of each process.
pub fn of_processes(report: &Value, field: &str) -> Value {
    report["processes"].as_array().unwrap().iter().map(|process| process[field].clone()).collect()
}

impl Folder {
    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }
}

#[test]
fn one_report_counts_the_waits_of_all_processes_even_after_a_kill() {
    let folder = Folder::new();
    let program = folder.build("waits", "-DDLSYM");
    let script = r#""$0" & "$0"; wait; kill -9 $$"#;
    let output = folder.gpunap("run --report sh -c").args([script, &program]).output().unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    assert_eq!(
        counts(&report),
        ["stream 12", "event 6", "context 6", "copy 42", "total 66"],
        "{report}"
    );
    for (line, start) in
        report.lines().skip(1).zip(["wall time", "CPU  ", "CPU saved", "time added"])
    {
        assert!(line.trim_start().starts_with(start), "{report}");
    }
    assert_eq!(report.matches("gpunap: ").count(), 1, "{report}");
}

#[test]
fn a_report_says_so_if_there_was_no_wait() {
    let folder = Folder::new();
    let report = succeeds(&mut folder.gpunap("run --report --report-json r.json true")).1;
    assert!(report.starts_with("gpunap: saw no CUDA wait") && report.lines().count() == 1);
    let json = folder.json("r.json");
    assert!(json["processes"] == serde_json::json!([]) && json["cpu_saved_s"] == 0.0, "{json}");
}

#[test]
fn the_figures_fit_together_however_the_job_ends() {
    let folder = Folder::new();
    let program = folder.build("jobs", "-DVERSION=13000");
    for (then, code) in [("returns", Some(0)), ("leaves", Some(3)), ("dies", None)] {
        let mut command = folder.gpunap("run --");
        let output =
            command.args([&program, then]).env("GPUNAP_REPORT_JSON", "r.json").output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (code, &b""[..]));
        let json = folder.json("r.json");
        let [wall, cpu, saved, added, bound] =
            ["wall_s", "cpu_s", "cpu_saved_s", "added_latency_s", "added_latency_bound_s"]
                .map(|field| json[field].as_f64().unwrap());
        assert!(saved > 0.0 && cpu > 0.0 && saved + added < wall && added <= bound, "{json}");
        let uses =
            json["cpu_uses"].as_array().unwrap().iter().map(|it| it["cpu_s"].as_f64().unwrap());
        assert!((uses.sum::<f64>() - cpu).abs() < 1e-6, "{json}");
        assert_eq!(of_processes(&json, "waits"), serde_json::json!([10]));
        assert_eq!(json["processes"][0]["command"], program.rsplit('/').next().unwrap());
    }
}

#[test]
fn only_processes_that_used_cuda_are_listed_each_with_its_rank() {
    let folder = Folder::new();
    let script =
        r#"cd /; RANK=3 SLURM_PROCID=0 "$0"; /bin/true; OMPI_COMM_WORLD_RANK=0 "$0"; "$0" forks"#;
    let mut command = folder.gpunap("run --report-json r.json sh -c");
    succeeds(command.args([script, &folder.build("jobs", "-DVERSION=13000")]));
    let json = folder.json("r.json");
    assert_eq!(of_processes(&json, "rank"), serde_json::json!([3, 0, null, null]));
    assert_eq!(of_processes(&json, "waits"), serde_json::json!([10, 10, 3, 10]));
    assert_ne!(json["processes"][2]["pid"], json["processes"][3]["pid"]);
}

#[test]
fn without_the_command_each_process_that_used_cuda_reports_and_no_helper_does() {
    let folder = Folder::new();
    let mut command = folder.plain("sh");
    command.args(["-c", r#"/bin/true; "$0" forks; cat /dev/null; echo $$; exec "$0""#]);
    command.arg(folder.build("jobs", "-DVERSION=13000")).env("LD_PRELOAD", folder.library());
    let (pid, reports) =
        succeeds(command.env("GPUNAP_REPORT", "1").env("GPUNAP_REPORT_JSON", "r-%p.json"));
    let totals =
        reports.lines().filter_map(|line| line.strip_prefix("total")?.split_whitespace().next());
    assert_eq!(
        (Vec::from_iter(totals), reports.matches("gpunap: ").count()),
        (vec!["13", "10"], 2)
    );
    assert_eq!(folder.json(&format!("r-{}.json", pid.trim()))["waits"], 10);
}

#[test]
fn what_still_spins_is_named_with_its_cause() {
    let folder = Folder::new();
    let program = folder.build("shapes", "-DVERSION=13000");
    for (words, shape, cause, function) in [
        ("", "own_polling", "own_polling", "cuEventQuery"),
        ("--mode spin --damp-polling", "own_polling", "own_polling", "cuEventQuery"),
        ("--mode block", "full_queue", "mode", "cuLaunchKernel"),
        ("--mode spin", "frees", "mode", "cuMemFree"),
    ] {
        let mut command = folder.gpunap_on_own_core(&format!("run --report-json r.json {words}"));
        succeeds(command.args([&program, shape]));
        let json = folder.json("r.json");
        let part =
            json["cpu_uses"].as_array().unwrap().iter().find(|it| it["cause"] == cause).unwrap();
        assert!(
            part["spinning"] == true && part["remedy"].as_str().unwrap().contains("--"),
            "{json}"
        );
        assert!(part["description"].as_str().unwrap().contains(function), "{json}");
    }
}

#[test]
fn a_report_on_standard_output_follows_the_programs_own() {
    let folder = Folder::new();
    let mut command = folder.gpunap("run --report-json /dev/stdout echo first");
    succeeds(command.stdout(fs::File::create(folder.path("out")).unwrap()));
    assert!(fs::read_to_string(folder.path("out")).unwrap().starts_with("first\n{"));
}

#[test]
fn a_path_that_cannot_be_written_is_told_of_and_the_job_runs() {
    let folder = Folder::new();
    for path in ["no/folder.json", "."] {
        let output = folder.gpunap(&format!("run --report-json {path} echo ran")).output().unwrap();
        assert!(output.status.success() && output.stdout == b"ran\n");
        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write the report to"));
    }
}

#[test]
fn cpu_from_before_an_exec_is_not_counted_again() {
    let folder = Folder::new();
    let mut command = folder.gpunap("run --report-json r.json sh -c");
    let script = r#"i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; exec "$0""#;
    succeeds(command.args([script, &folder.build("jobs", "-DVERSION=13000")]));
    let json = folder.json("r.json");
    let [job, process] = [&json, &json["processes"][0]].map(|it| it["cpu_s"].as_f64().unwrap());
    assert!(process < 0.9 * job, "{json}");
}
