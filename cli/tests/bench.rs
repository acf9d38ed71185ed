//! The command, as a user runs it.

use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

const TRACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../traces/three-phase.csv");

fn gpunap(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gpunap"));
    command.args(arguments.split(' '));
    command
}

fn succeeds(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn json(command: &mut Command) -> Value {
    serde_json::from_str(&succeeds(command.arg("--json"))).unwrap()
}

fn fails(command: &mut Command, message: &str) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(), "{stderr}");
    assert!(stderr.contains(message), "{stderr}");
}

fn column<'a>(report: &'a Value, field: &str) -> Vec<&'a Value> {
    report["rows"].as_array().unwrap().iter().map(|row| &row[field]).collect()
}

#[test]
fn without_a_gpu_it_says_so_and_prints_the_simulators_table() {
    let output = gpunap("bench").env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    let (table, note) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(note.starts_with("Using the simulator: ") && note.lines().count() == 1, "{note}");
    assert!(output.status.success() && table.starts_with("simulator: "));
    let answer = table.lines().nth(2).unwrap();
    assert!(answer.starts_with("In the simulator, not on this machine, gpunap is worth it for "));
    assert!(table.contains("nothing to gain for idle") && table.contains("worst"), "{table}");
    assert_eq!(strategies(&table), ["spin", "block", "gpunap"].repeat(7));
}

fn strategies(table: &str) -> Vec<&str> {
    let rows = table.lines().filter(|line| line.starts_with("steady-"));
    rows.filter_map(|row| row.split_whitespace().nth(1)).collect()
}

#[test]
fn the_peers_are_one_flag_away_and_always_in_the_json() {
    assert_eq!(strategies(&succeeds(&mut gpunap("bench --device sim --all"))).len(), 7 * 9);
    let report = json(&mut gpunap("bench --device sim"));
    assert_eq!(column(&report, "strategy").len(), 8 * 9);
    assert!(report["verdict"].as_str().unwrap().starts_with("In the simulator"));
    assert!(json(&mut gpunap("bench --device sim --strategy john"))["verdict"].is_null());
}

/// A profile of a thread that waits for this many microseconds, and then works for that many.
fn profile(folder: &tempfile::TempDir, name: &str, waits: u64, wait: u64, work: u64) -> PathBuf {
    let call = |step| {
        serde_json::json!({ "ph": "X", "cat": "cuda_runtime", "name": "cudaStreamSynchronize",
            "pid": 1, "tid": 1, "ts": step * (wait + work), "dur": wait })
    };
    let path = folder.path().join(format!("{name}.json"));
    std::fs::write(&path, (0..waits).map(call).collect::<Value>().to_string()).unwrap();
    path
}

#[test]
fn the_verdict_on_a_profile_follows_from_its_waits() {
    let folder = tempfile::tempdir().unwrap();
    for (waits, wait, work, advice, words) in [
        (500, 1_000, 1_000, "gpunap", "gpunap is worth it for job"),
        (500, 500_000, 1_000, "block", "plain blocking is enough for job"),
        (500, 1_000, 99_000, "small-share", "too small a share"),
        (500, 10, 10, "too-short", "too short"),
        (2, 1_000, 1_000, "too-few", "too few"),
        (1, 18_000_000, 1_000, "block", "plain blocking is enough for job"),
        (3, 100_000, 1_000, "block", "plain blocking is enough for job"),
        (102, 1_000, 1_000, "gpunap", "gpunap is worth it for job"),
    ] {
        let report =
            json(gpunap("bench --device sim").arg(profile(&folder, "job", waits, wait, work)));
        assert_eq!(report["advice"][0]["advice"], advice);
        assert!(report["verdict"].as_str().unwrap().contains(words), "{}", report["verdict"]);
        let share = (waits * wait) as f64 / (waits * (wait + work) - work) as f64;
        assert!((report["profiles"][0]["wait_share"].as_f64().unwrap() - share).abs() < 1e-9);
    }
}

/// The text for a recording with runs of waits: this many, of that many microseconds.
fn answer_for(runs: &[(usize, u64)]) -> String {
    let (mut text, mut time) = (String::from("key,duration_us,time_s,tid\n"), 0);
    for wait in runs.iter().flat_map(|&(count, wait)| [wait].repeat(count)) {
        text += &format!("k{wait},{wait},{:.6},1\n", time as f64 / 1e6);
        time += wait + 10;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    succeeds(gpunap("bench --device sim").arg(file.path()))
}

#[test]
fn waits_that_the_warm_up_uses_still_count_in_the_verdict() {
    for runs in [[(100, 2500), (10, 3)], [(3, 100_000), (20, 3)], [(100, 3), (3, 100_000)]] {
        let text = answer_for(&runs);
        assert!(text.contains("is worth it") || text.contains("blocking is enough"), "{text}");
    }
}

#[test]
fn a_profile_says_how_much_of_its_waiting_only_the_library_sleeps_in() {
    let text = answer_for(&[(1000, 30), (10, 1000)]);
    assert!(text.contains("Waits under 50 µs are 75% of the waiting"), "{text}");
    assert!(!answer_for(&[(10, 30), (10, 1000)]).contains("Waits under"));
}

/// The JSON for a file with this text.
fn json_for(text: &str) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    json(gpunap("bench --device sim --strategy block,gpunap").arg(file.path()))
}

#[test]
fn blocking_is_credited_with_nothing_where_it_spins() {
    for (calls, words, rows) in [
        (&["launch"][..], "saves 90% of the waits' CPU and adds no time", 0),
        (&["launch"], "where blocking saves under 0.01%", 0),
        (&["launch", "launch", "launch", "stream"], "where blocking saves 25%", 3),
        (&["opencl"], "where blocking saves under 0.01%", 3),
    ] {
        let row = |(second, call)| format!("1000000,{second},1,{call}\n");
        let waits = String::from_iter((0..40).zip(calls.iter().cycle()).map(row));
        let report = json_for(&format!("duration_us,time_s,tid,call\n{waits}"));
        assert!(report["verdict"].as_str().unwrap().contains(words), "{report}");
        assert_eq!(column(&report, "strategy").len(), rows);
        for report in [report, json_for(&format!("duration_us,a,b,call\n{waits}"))] {
            assert_eq!(report["advice"][0]["advice"], "gpunap");
            assert!(report["notes"][0]["note"].as_str().unwrap().contains("nothing in them"));
        }
    }
}

#[test]
fn a_last_row_that_was_left_out_is_told_in_the_text_and_the_json() {
    let note = "The file's last row is cut off, and was left out.";
    for text in ["duration_us,time_s,tid\n500,1,1\n500,2", "key,duration_us\na,500\nb"] {
        assert_eq!(json_for(text)["notes"][0]["note"], note);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        assert!(succeeds(gpunap("bench --device sim").arg(file.path())).contains(note));
    }
}

#[test]
fn each_file_gets_its_own_answer_and_a_profile_its_share() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        profile(&folder, "busy", 500, 1000, 1000),
        TRACE.into(),
        profile(&folder, "lazy", 500, 100, 9900),
    ];
    let text = succeeds(gpunap("bench --device sim").args(files));
    for words in [
        "is worth it for busy:",
        "is worth it for three-phase:",
        "not worth it for lazy:",
        "busy spent 50% of its run",
    ] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn a_threads_name_cannot_steer_the_terminal() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&trace, "duration_us,tid\n500,\u{1b}[2J\n500,7\n").unwrap();
    let text = succeeds(gpunap("bench --device sim").arg(trace.path()));
    assert!(text.contains("thread \u{fffd}[2J") && !text.contains('\u{1b}'), "{text}");
}

#[test]
fn the_json_has_a_row_for_spin_and_each_strategy_asked_for() {
    let report = json(gpunap("bench --device sim --strategy gpunap,block,gpunap@1ms").arg(TRACE));
    assert_eq!(column(&report, "strategy"), ["spin", "gpunap", "block", "gpunap@1000us"]);
    assert_eq!(column(&report, "workload"), ["three-phase"; 4]);
    assert_eq!(column(&report, "iterations"), [4192 - 100; 4]);
    assert_eq!(column(&report, "latency_us")[0], 0.0);
    for field in ["latency_p99_us", "latency_max_us", "cpu_us", "cpu_percent"] {
        assert!(column(&report, field).iter().all(|value| value.as_f64().unwrap() > 0.0));
    }
    for row in report["rows"].as_array().unwrap() {
        let [p99, max] = ["latency_p99_us", "latency_max_us"].map(|it| row[it].as_f64().unwrap());
        // The percentile is read from a histogram, and may be a little high.
        assert!(max > 0.99 * p99 - 0.1, "{row}");
    }
}

#[test]
fn the_seed_host_and_target_each_change_the_result_and_nothing_else_does() {
    let rows = |flag: &str| {
        json(&mut gpunap(&format!("bench --device sim --shapes --strategy gpunap {flag}")))["rows"]
            .clone()
    };
    let base = rows("--seed=1");
    assert_eq!(base, rows("--seconds=0.01"));
    for flag in ["--seed=2", "--host=tick-15.6ms", "--host=crowded", "--target-latency=200us"] {
        assert_ne!(base, rows(flag), "{flag}");
    }
}

#[test]
fn a_traces_name_stays_text_in_the_json_and_the_plot() {
    let folder = tempfile::tempdir().unwrap();
    let (name, plot) = ("a&b's #1 é", folder.path().join("plot.svg"));
    let trace = folder.path().join(format!("{name}.CSV"));
    std::fs::write(&trace, "duration_us\n500\n").unwrap();
    let report = json(gpunap("bench --device sim --plot").arg(&plot).arg(trace));
    assert_eq!(column(&report, "workload"), [name; 9 + 4]);

    let svg = std::fs::read_to_string(plot).unwrap();
    let svg = roxmltree::Document::parse(&svg).unwrap();
    let texts: Vec<&str> =
        svg.descendants().filter_map(|node| node.text()).map(str::trim).collect();
    assert!(texts.contains(&name) && texts.contains(&"silentarmy"));
}

#[test]
fn depth_and_streams_change_the_strategies_and_spin_stays_the_zero() {
    let rate =
        |report: &Value, row: usize| column(report, "kernels_per_second")[row].as_f64().unwrap();
    let deep = json(gpunap("bench --device sim --depth 3").arg(TRACE));
    assert_eq!(column(&deep, "strategy"), ["spin", "spin-deep", "block", "poll100", "gpunap"]);
    assert_eq!(column(&deep, "depth"), [1, 3, 3, 3, 3]);
    assert!(rate(&deep, 4) > rate(&deep, 0));

    let short = gpunap("bench --device sim --depth 4 --strategy gpunap").output().unwrap();
    let notes = String::from_utf8_lossy(&short.stderr);
    assert!(notes.contains("steady-50ms had too few") && !notes.contains("steady-1ms"), "{notes}");

    let wide = json(&mut gpunap("bench --device sim --streams 2 --seconds 0.5"));
    assert_eq!(column(&wide, "strategy"), ["spin", "block", "poll100", "gpunap-threads", "gpunap"]);
    assert!([0, 4].iter().all(|&row| (1080.0..1100.0).contains(&rate(&wide, row))), "{wide}");
}

/// The benchmark in the simulator with this many megabytes of address space, after some words of the shell.
#[cfg(target_os = "linux")]
fn capped(megabytes: u32, before: &str) -> Command {
    let script = format!(r#"ulimit -v {megabytes}000 && {before} "$0" bench --device=sim "$@""#);
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_gpunap")]);
    command
}

#[cfg(target_os = "linux")]
#[test]
fn a_trace_with_a_million_keys_runs_in_200_mb() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let rows: String = (0..1_000_000).map(|key| format!("kernel {key},500\n")).collect();
    std::fs::write(&trace, format!("key,duration_us\n{rows}")).unwrap();
    let mut limited = capped(200, "");
    limited.arg("--strategy=cudaminer,john,reactor,silentarmy");
    assert_eq!(column(&json(limited.arg(trace.path())), "iterations"), [1_000_000 - 100; 5]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_trace_takes_32_bytes_a_row_however_long_its_text_and_is_refused_without_them() {
    let piped = |megabytes, rows: u32, key: usize| {
        let key = "k".repeat(key);
        let before = format!("(echo key,duration_us; yes {key},500 | head -n {rows}) |");
        let mut command = capped(megabytes, &before);
        command.args(["--strategy=spin", "/dev/stdin"]);
        command
    };
    for (rows, key) in [(2_200_000, 1), (15_000, 10_000)] {
        assert_eq!(column(&json(&mut piped(120, rows, key)), "iterations"), [rows - 100]);
    }
    fails(&mut piped(60, 2_200_000, 1), "not enough memory for its 2200000 rows");
}

#[cfg(target_os = "linux")]
#[test]
fn more_streams_than_the_memory_has_threads_for_are_a_plain_error() {
    // Each thread's stack is larger than the cap, so that none starts.
    let mut command = capped(1000, "RUST_MIN_STACK=2000000000");
    fails(command.arg("--streams=1000"), "cannot start a thread for each stream");
}

#[test]
fn bad_input_is_a_plain_error() {
    fails(&mut gpunap("bench --strategy fast"), "the strategies are spin, block");
    fails(&mut gpunap("bench --target-latency 20"), "unit needed");
    fails(&mut gpunap("bench --target-latency 0us"), "target_latency is 0ns");
    fails(&mut gpunap("bench --seconds -1"), "from 0.001 to 3600");
    fails(&mut gpunap("bench --host moon"), "desktop");
    fails(&mut gpunap("bench --host tick-1000000000000s"), "at most 16ms");
    fails(&mut gpunap("bench --host desktop --device cuda"), "for the simulator");
    fails(&mut gpunap("bench --depth 0"), "1..=256");
    fails(&mut gpunap("bench --depth 2 --streams 2"), "cannot both");
    fails(&mut gpunap("bench --depth 2 --strategy john"), "john has no form");
    fails(&mut gpunap("bench absent.csv"), "absent.csv");
    fails(gpunap("bench --device cuda").env("CUDA_VISIBLE_DEVICES", ""), "NVIDIA driver");
}

#[cfg(not(target_os = "linux"))]
#[test]
fn the_commands_for_other_programs_say_that_they_need_linux() {
    for arguments in ["run --report -- a.exe -h", "run", "compare a.exe", "status 12", "library"] {
        let name = arguments.split(' ').next().unwrap();
        fails(&mut gpunap(arguments), &format!("`gpunap {name}` needs Linux"));
    }
}

#[cfg(any(target_os = "linux", windows))]
#[test]
fn with_a_driver_it_runs_every_strategy_on_cuda_unless_that_sees_no_gpu() {
    use gpunap_standin::use_driver;
    let report = json(use_driver(gpunap("bench --seconds 0.02").arg(TRACE)));
    assert!(report["device"].as_str().unwrap().starts_with("cuda: "));
    assert!(report["verdict"].as_str().unwrap().starts_with("On this machine, "));
    let iterations = column(&report, "iterations");
    assert!(
        iterations.len() == 9
            && iterations.iter().all(|count| (1..30).contains(&count.as_u64().unwrap()))
    );
    for flag in ["--depth=2", "--streams=3"] {
        let report = json(use_driver(gpunap("bench --seconds 0.05").args([flag, TRACE])));
        assert!(
            column(&report, "kernels_per_second").iter().all(|rate| rate.as_f64().unwrap() > 0.0)
        );
    }
    fails(use_driver(&mut gpunap("calibrate")).env("CUDA_VISIBLE_DEVICES", ""), "sees no GPU");
}
