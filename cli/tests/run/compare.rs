//! `gpunap compare`.

use std::fs;

use serde_json::Value;

use crate::{Folder, succeeds};

#[test]
fn the_modes_take_turns_and_each_gets_a_row() {
    let folder = Folder::new();
    let mut command = folder.gpunap("compare --runs 2 --warmup 1 --json -- sh -c");
    command.args([
        r#"echo noise; echo "$GPUNAP_MODE$GPUNAP_OFF" >>modes; "$0""#,
        &folder.build("jobs", "-DVERSION=13000"),
    ]);
    let (out, err) = succeeds(command.env("GPUNAP_MODE", "block").env("GPUNAP_OFF", "1"));
    assert_eq!(
        fs::read_to_string(folder.path("modes")).unwrap(),
        "spin\nspin\nblock\nnap\nblock\nnap\nspin\n"
    );
    let json: Value = serde_json::from_str(&out).unwrap();
    let rows = json["rows"].as_array().unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["mode"])), ["spin", "block", "nap"]);
    for row in rows {
        assert!(row["wall_s"].as_f64() >= Some(0.1) && row["cpu_s"].as_f64() > Some(0.0), "{row}");
        assert!(
            row["wall_spread_s"].is_f64() && row["cpu_runs_s"].as_array().unwrap().len() == 2,
            "{row}"
        );
    }
    assert!(json["recommended_mode"].is_string() && err.is_empty(), "{json}{err}");
}

#[test]
fn a_command_without_cuda_gets_no_recommendation() {
    let out = succeeds(&mut Folder::new().gpunap("compare --runs 1 true")).0;
    let starts = Vec::from_iter(out.lines().filter_map(|line| line.split(' ').next()));
    assert_eq!(starts, ["mode", "spin", "block", "nap", "", "The"]);
    assert!(out.contains("no CUDA wait"), "{out}");
}

#[test]
fn a_failing_command_stops_it_with_its_status_and_output() {
    let folder = Folder::new();
    for (end, code) in [("exit 7", 7), ("kill $$", 143)] {
        let script =
            format!(r#"echo "$GPUNAP_MODE"; echo bad >&2; [ "$GPUNAP_MODE" = spin ] || {end}"#);
        let output = folder.gpunap("compare sh -c").arg(script).output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(code), &b"block\n"[..]));
        assert!(output.stderr.starts_with(b"bad\nerror: the command failed in the mode block"));
    }
    assert_eq!(folder.gpunap("compare no-such-program").output().unwrap().status.code(), Some(127));
}
