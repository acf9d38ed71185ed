//! Traces, with and without threads.

use gpunap_trace::Workload;

use crate::{fails, names, read, rows};

const RECORDED: &str = "key,duration_us,time_s,pid,tid,call,work_size
b,200.0,1800000000.001800,5,5,copy,
a,700.0,1800000000.000000,5,5,stream,64
a,100.0,1800000000.000500,6,5,event,32
";

#[test]
fn a_recording_has_its_threads_apart_and_in_order() {
    let profile = read(RECORDED).unwrap();
    assert_eq!(names(&profile), ["run thread 5/5", "run thread 6/5"]);
    assert_eq!(rows(&profile.workloads[0]), [(0, 700, Some(64)), (1, 200, None)]);
    let run = profile.run.unwrap();
    assert!((run.wait_share() - 0.45).abs() < 1e-3);
    assert_eq!(run.calls.iter().map(|it| it.kind).collect::<Vec<_>>(), ["stream", "copy", "event"]);
}

#[test]
fn times_that_were_rounded_away_give_no_share_and_bad_ones_an_error() {
    let rounded = "duration_us,time_s,tid\n700,1.8E+09,5\n600,1.8E+09,5\n";
    assert_eq!(read(rounded).unwrap().run, None);
    fails("duration_us,time_s,tid\n700,noon,5\n", &["line 2", "time_s \"noon\""]);
}

#[test]
fn a_recording_that_is_cut_off_gets_no_wrong_time_or_thread() {
    let (from, to) = (RECORDED.find("100.0").unwrap(), RECORDED.find(",event").unwrap());
    for end in from + 1..=to {
        fails(&RECORDED[..end], &["line 4", "cut off"]);
    }
    assert_eq!(read(RECORDED.replace("copy,", "copy")), read(RECORDED));
}

#[test]
fn a_plain_trace_is_one_workload_and_so_is_a_recording_read_as_one() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, RECORDED).unwrap();
    assert_eq!(Workload::read(&file).unwrap().rows().len(), 3);
    let profile = read("[first try]\nkey,duration_us\na,1\nb,2\n").unwrap();
    assert_eq!(
        (rows(&profile.workloads[0]), profile.run),
        (vec![(0, 1, None), (1, 2, None)], None)
    );
}
