//! Very large profiles.

use std::fmt::Write;

use crate::pytorch::{call, export};
use crate::{fails, gzip, read, read_all, times};

const HEADER: &str = "Start (us),Duration (us),Name,CorrID,Tid\n";

#[test]
fn more_events_than_memory_holds_are_sorted_and_all_counted() {
    const WAITS: u64 = 1_200_000;
    let mut text = HEADER.to_owned();
    for wait in (0..WAITS).map(|at| at * 7919 % WAITS) {
        writeln!(text, "{},{},cuCtxSynchronize,{},1", 10 * wait, wait % 10, WAITS - wait).unwrap();
    }
    let profile = read(text).unwrap();
    assert!(times(&profile).into_iter().eq((0..10).cycle().take(1_000_000)));
    let run = profile.run.unwrap();
    assert_eq!((profile.calls[0].waits, run.waiting.as_micros()), (WAITS, 5_400_000));
}

#[test]
fn files_share_the_room_for_waits_and_every_wait_is_counted() {
    let long = format!("duration_us\n{}", "7\n".repeat(100_001));
    let mut files = vec![("short.csv", "duration_us\n5\n"); 199];
    files.push(("long.csv", &long));
    let profiles = read_all(&files).unwrap();
    assert_eq!((times(&profiles[199]).len(), profiles[199].calls[0].waits), (100_000, 100_001));
}

#[test]
fn keys_past_the_first_million_are_still_told_apart() {
    let keys = (0..1_000_002).chain([1_000_000, 7]);
    let text = String::from_iter(keys.map(|key| format!("{key},1\n")));
    let profile = read(format!("key,duration_us\n{text}")).unwrap();
    let [.., last, one, other, again, early] = profile.workloads[0].rows() else { panic!() };
    assert_eq!((last.key, again.key, early.key), (999_999, one.key, 7));
    assert!(one.key != other.key && one.key.min(other.key) >= 1_000_000);
}

#[test]
fn a_file_that_unpacks_past_the_limit_is_refused() {
    fails(gzip(vec![b' '; 1 << 24]).repeat(257), &["4 GiB"]);
}

#[test]
fn a_huge_event_or_row_and_too_many_threads_are_refused() {
    fails(format!("[{{\"name\": \"{}\"}}]", "x".repeat(17 << 20)), &["16 MiB"]);
    fails(format!("{{\"other\": {}", "[".repeat(17 << 20)), &["16 MiB"]);
    fails(format!("{HEADER}1,1,\"{}", "x".repeat(17 << 20)), &["16 MiB"]);
    fails(format!("key,duration_us\na,1\n{},1\n", "x".repeat(17 << 20)), &["line 3", "16 MiB"]);
    let rows: String = (0..=100_000).map(|tid| format!("1,1,cudaFree,1,{tid}\n")).collect();
    fails(format!("{HEADER}{rows}"), &["100,000 threads"]);
}

#[test]
fn deep_nesting_and_extreme_times_do_no_harm() {
    let clean = export([call("cudaStreamSynchronize", 1, 1, 70)]);
    let deep = format!("\"args\":{{\"deep\":{}{},", "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(times(&read(clean.replace("\"args\":{", &deep)).unwrap()), [70]);
    fails(format!("[{{\"name\":{}", "[".repeat(100_000)), &["recursion limit"]);
    let far = format!("{HEADER}-1e300,5,cuCtxSynchronize,1,1\n1e300,6,cuCtxSynchronize,2,1\n");
    assert_eq!(times(&read(far).unwrap()), [5, 6]);
}
