//! Exports of the PyTorch profiler.

use serde_json::{Value, json};

use crate::{calls, fails, gzip, names, read, rows, times};

/// A call whose correlation number is its start.
pub fn call(name: &str, tid: u64, ts: u64, dur: u64) -> Value {
    let cat = if name.starts_with("cuda") { "cuda_runtime" } else { "cuda_driver" };
    json!({ "ph": "X", "cat": cat, "name": name, "pid": 9, "tid": tid, "ts": ts, "dur": dur,
        "args": { "correlation": ts } })
}

fn activity(cat: &str, name: &str, of: u64, ts: u64, dur: u64, size: u64) -> Value {
    json!({ "ph": "X", "cat": cat, "name": name, "pid": 0, "tid": 7, "ts": ts, "dur": dur,
        "args": { "correlation": of, "grid": [size, 2, 1], "bytes": size } })
}

fn launch(kernel: &str, ts: u64, dur: u64, size: u64) -> [Value; 2] {
    [call("cudaLaunchKernel", 1, ts, 5), activity("kernel", kernel, ts, ts + 10, dur, size)]
}

pub fn export(events: impl IntoIterator<Item = Value>) -> String {
    json!({ "schemaVersion": 1, "traceEvents": Value::from_iter(events), "traceName": "x" })
        .to_string()
}

fn steps() -> Vec<Value> {
    let steps = [("a", 100), ("b", 100), ("a", 101), ("a", 900)].into_iter().zip(1..);
    let step = |((kernel, size), step): ((&str, u64), u64)| {
        let sync = call("cudaStreamSynchronize", 1, 1000 * step + 20, 100 * step);
        launch(kernel, 1000 * step, 90, size).into_iter().chain([sync])
    };
    let whole = json!({ "ph": "X", "cat": "cpu_op", "name": "cudaFree", "ts": 0, "dur": 10_000 });
    steps.flat_map(step).chain([whole]).collect()
}

#[test]
fn a_wait_has_the_key_and_size_of_what_was_launched_before_it() {
    let profile = read(export(steps())).unwrap();
    assert_eq!(names(&profile), ["run"]);
    assert_eq!(
        rows(&profile.workloads[0]),
        [(0, 100, Some(200)), (1, 200, Some(200)), (0, 300, Some(202)), (0, 400, Some(1800))]
    );
    assert_eq!(profile.run.unwrap().wait_share(), 0.1);
}

#[test]
fn every_form_of_an_export_reads_the_same() {
    let clean = export(steps());
    let odd = [json!(null), json!({ "ph": "M", "name": 5, "ts": "", "args": [{ "grid": "x" }] })];
    let forms = [
        export(steps().into_iter().rev()).into_bytes(),
        export(steps().into_iter().chain(odd)).into_bytes(),
        format!("\u{feff}\n{:#}", Value::from(steps())).into_bytes(),
        clean.replace("cuda_runtime", "Runtime").replace("\"kernel", "\"Kernel").into_bytes(),
        clean
            .replace("\"tid\":1", "\"tid\":\"1\"")
            .replacen("\"pid\":9", "\"pid\":\"9\"", 3)
            .into_bytes(),
        gzip(&clean),
    ];
    for form in forms {
        assert_eq!(read(&form), read(&clean), "{}", String::from_utf8_lossy(&form));
    }
}

#[test]
fn a_drivers_call_counts_unless_it_is_within_the_runtimes() {
    let events = [
        call("cudaStreamSynchronize", 1, 100, 50),
        call("cuStreamSynchronize", 1, 100, 49),
        call("cudaDeviceSynchronize", 1, 200, 60),
        call("cuCtxSynchronize", 1, 202, 55),
        call("cuEventSynchronize", 1, 260, 70),
    ];
    assert_eq!(times(&read(export(events)).unwrap()), [50, 60, 70]);
}

#[test]
fn a_copy_is_a_wait_only_if_it_held_its_thread() {
    let copies = [
        ("cudaMemcpyAsync", "DtoH (Device -> Pageable)", 30, 20),
        ("cudaMemcpyAsync", "DtoH (Device -> Pinned)", 8, 500),
        ("cudaMemcpyAsync", "HtoD (Pinned -> Device)", 90, 500),
        ("cudaMemcpyAsync", "HtoD (Pageable -> Device)", 9, 2),
        ("cudaMemcpyAsync", "HtoD (Pageable -> Device)", 400, 450),
        ("cudaMemcpy", "DtoD (Device -> Device)", 70, 20),
        ("cudaMemcpy", "DtoH (Device -> Pinned)", 600, 500),
    ];
    let events = copies.into_iter().zip(1..).flat_map(|((name, way, dur, on_gpu), step)| {
        let ts = 1000 * step;
        [
            call(name, 1, ts, dur),
            activity("gpu_memcpy", &format!("Memcpy {way}"), ts, ts + 2, on_gpu, 65536),
        ]
    });
    let waits = rows(&read(export(events)).unwrap().workloads[0]);
    assert_eq!(waits, [(0, 30, Some(16)), (1, 400, Some(64)), (2, 600, Some(32))]);
}

#[test]
fn a_free_waits_only_while_the_gpu_is_busy() {
    let frees =
        [(10, 900), (1100, 700), (3000, 6_000_000)].map(|it| call("cudaFree", 1, it.0, it.1));
    let profile = read(export(frees.into_iter().chain(launch("a", 1000, 590, 1)))).unwrap();
    assert_eq!(times(&profile), [500]);
}

#[test]
fn a_slow_launch_is_a_wait_only_on_a_full_queue() {
    let mut events: Vec<Value> =
        (1..=1000).flat_map(|at| launch("a", 1000 * at, 5_000_000, 1)).collect();
    events.extend([
        call("cudaLaunchKernel", 1, 2100, 700),
        call("cudaLaunchKernel", 1, 2_000_000, 800),
    ]);
    let profile = read(export(events)).unwrap();
    assert_eq!((calls(&profile), profile.workloads), (vec![("launch", 1, 800)], vec![]));
}

#[test]
fn a_copy_that_only_queues_its_work_waits_for_a_full_queue_as_a_launch_does() {
    for (way, bytes, launches, kind) in [
        ("DtoD (Device -> Device)", 1 << 20, 600, "launch"),
        ("HtoD (Pinned -> Device)", 1 << 20, 600, "launch"),
        ("HtoD (Pageable -> Device)", 60_000, 68, "launch"),
        ("HtoD (Pageable -> Device)", 60_000, 10, "copy"),
        ("HtoD (Pageable -> Device)", 1 << 20, 600, "copy"),
    ] {
        let queued = (1..=launches).flat_map(|at| launch("a", 10 * at, 50_000, 1));
        let copy = activity("gpu_memcpy", &format!("Memcpy {way}"), 9000, 60_000, 9, bytes);
        let events = queued.chain([call("cudaMemcpyAsync", 1, 9000, 300), copy]);
        assert_eq!(calls(&read(export(events)).unwrap()), [(kind, 1, 300)], "{way} {bytes}");
    }
}

#[test]
fn threads_are_kept_apart_and_their_common_time_counts_once() {
    let waits = [(1, 0, 300), (2, 100, 400), (1, 900, 100), (2, 600, 100)];
    let profile =
        read(export(waits.map(|it| call("cudaEventSynchronize", it.0, it.1, it.2)))).unwrap();
    assert_eq!(names(&profile), ["run thread 2", "run thread 1"]);
    assert_eq!(times(&profile), [400, 100]);
    assert_eq!(profile.run.unwrap().wait_share(), 0.7);
}

#[test]
fn thousands_of_threads_give_eight_workloads_with_every_wait() {
    let profile =
        read(export((1..=3000).map(|tid| call("cudaStreamSynchronize", tid, 0, tid)))).unwrap();
    assert_eq!(names(&profile)[6..], ["run thread 2994", "run 2993 other threads"]);
    assert_eq!(rows(&profile.workloads[7]).last(), Some(&(2992, 1, None)));
}

#[test]
fn a_file_of_no_use_gets_a_message_that_names_the_cause() {
    let clean = export(steps());
    for end in 1..clean.len() {
        fails(&clean[..end], &["cut off"]);
    }
    fails(&gzip(&clean)[..100], &["cut off"]);
    fails(clean.replace("cuda", "hip").replace("hip_", "cuda_"), &["AMD", "hipLaunchKernel"]);
    fails(clean.replace("cuda", "xpu"), &["another vendor"]);
    fails(export(launch("a", 1, 1, 1)), &["no CUDA wait", "none of its CUDA calls"]);
    fails(export([]), &["no CUDA call"]);
    fails(r#"{"name": "x"}"#, &["no traceEvents"]);
    fails("[{]", &["not valid JSON", "line 1"]);
    fails(clean.replace("\"dur\":400", "\"dur\":-4"), &["\"-4\"", "negative"]);
    fails("Time (%),Total Time (ns),Name\n", &["duration_us", "PyTorch", "cuda_api_trace"]);
}
