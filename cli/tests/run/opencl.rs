//! OpenCL, on a stand-in for a vendor's library.

use std::fs;

use serde_json::Value;

use crate::{Folder, succeeds};

const NVIDIA: &str = "./libnvidia-opencl.so.1";

/// The program, in a folder that has the stand-in under NVIDIA's name and under another.
fn set_up() -> (Folder, String) {
    let folder = Folder::new();
    let vendor = concat!(env!("CARGO_MANIFEST_DIR"), "/../standin/opencl/vendor.c");
    succeeds(folder.plain("cc").args([vendor, "-shared", "-fPIC", "-pthread", "-o", NVIDIA]));
    fs::copy(folder.path(NVIDIA), folder.path("libpocl.so")).unwrap();
    let program = folder.build("opencl", "-DVERSION=13000");
    (folder, program)
}

/// The calls that the library saw, and for each way whether it spun every time.
fn seen(output: &str) -> (&str, Vec<bool>) {
    let mut words = output.split_whitespace();
    (words.next().unwrap(), words.map(|spun| spun == "3").collect())
}

#[test]
fn its_waits_and_its_callbacks_thread_sleep_beside_cuda_too_and_the_driver_sees_the_same_calls() {
    let (folder, program) = set_up();
    let plain = succeeds(folder.plain(&program).arg(NVIDIA)).0;
    assert_eq!(seen(&plain), ("33", vec![true; 4]));
    for arguments in [&[NVIDIA][..], &[NVIDIA, "and CUDA"]] {
        let (out, err) = succeeds(folder.gpunap_on_own_core("run").arg(&program).args(arguments));
        assert_eq!((seen(&out), &*err), (("33", vec![false; 4]), ""));
    }
}

#[test]
fn its_waits_are_reported_and_recorded_with_their_sizes() {
    let (folder, program) = set_up();
    succeeds(folder.gpunap("run --report-json r.json --record t.csv").args([&program, NVIDIA]));
    let (json, trace) = (folder.json("r.json"), fs::read_to_string(folder.path("t.csv")).unwrap());
    assert!(
        json["calls"][0]["kind"] == "opencl" && json["cpu_saved_s"].as_f64() > Some(0.0),
        "{json}"
    );
    // The first wait also follows the launch that was refused.
    let ends = trace.lines().filter_map(|row| row.split_once(",opencl,"));
    let sizes = Vec::from_iter(ends.map(|(_, size)| size).take(9));
    assert_eq!((sizes[0], &sizes[1..]), ("314", &["313"; 8][..]), "{trace}");
    succeeds(&mut folder.gpunap("bench --device sim t.csv"));
}

#[test]
fn another_vendors_library_is_left_alone() {
    let (folder, program) = set_up();
    let (out, report) = succeeds(folder.gpunap("run --report").args([&program, "./libpocl.so"]));
    assert_eq!(seen(&out), ("33", vec![true; 4]));
    assert!(!report.contains("\nopencl"), "{report}");
}

#[test]
fn the_mode_block_is_said_not_to_apply_and_is_left_out_of_a_comparison() {
    let (folder, program) = set_up();
    let (out, report) =
        succeeds(folder.gpunap("run --report --mode block").args([&program, NVIDIA]));
    assert!(seen(&out).1 == [true; 4] && report.contains("does not apply to OpenCL"), "{report}");
    for (more, modes) in
        [(None, &["spin", "nap"][..]), (Some("and CUDA"), &["spin", "block", "nap"])]
    {
        let out =
            succeeds(folder.gpunap("compare --runs 1 --json").args([&program, NVIDIA]).args(more))
                .0;
        let json: Value = serde_json::from_str(&out).unwrap();
        assert_eq!(
            Vec::from_iter(json["rows"].as_array().unwrap().iter().map(|row| &row["mode"])),
            Vec::from_iter(modes.iter().copied())
        );
    }
}
