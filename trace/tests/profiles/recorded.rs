//! Traces, with and without threads.

use gpunap_trace::Workload;

use crate::{calls, fails, names, read, rows, times};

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
    assert_eq!(
        profile.calls.iter().map(|it| it.kind).collect::<Vec<_>>(),
        ["stream", "copy", "event"]
    );
}

#[test]
fn times_that_were_rounded_away_give_no_share_and_bad_ones_an_error() {
    let rounded = "duration_us,time_s,tid\n700,1.8E+09,5\n600,1.8E+09,5\n";
    assert_eq!(read(rounded).unwrap().run, None);
    fails("duration_us,time_s,tid\n700,noon,5\n", &["line 2", "time_s \"noon\""]);
}

#[test]
fn a_last_row_that_is_cut_off_is_left_out_and_marked() {
    let first_format = "key,duration_us\nstream-00c0ffee,12.5\ncopy-0000beef,1234.5\n";
    for (text, last, whole_from) in [(RECORDED, "a,100.0", "32\n"), (first_format, "copy", "\n")] {
        let from = text.rfind(last).unwrap();
        let mut rest = read(&text[..from]).unwrap();
        assert!(!std::mem::replace(&mut rest.is_cut, true));
        for end in from + 1..text.rfind(whole_from).unwrap() {
            assert_eq!(read(&text[..end]).as_ref(), Ok(&rest), "{}", &text[..end]);
        }
        assert_eq!(read(text.trim_end()), read(text));
    }
    fails("key,duration_us\nstream-00c", &["the only row", "cut off"]);
    assert_eq!(times(&read("key,duration_us,work_size\na,1,1\nb,12").unwrap()), [1, 12]);
}

#[test]
fn a_short_row_that_has_its_line_end_gets_no_wrong_time_or_thread() {
    let (from, to) = (RECORDED.find("100.0").unwrap(), RECORDED.find(",event").unwrap());
    for end in from + 1..=to {
        fails(format!("{}\n", &RECORDED[..end]), &["line 4", "cut off"]);
    }
    assert_eq!(read(RECORDED.replace("copy,", "copy")), read(RECORDED));
}

#[test]
fn launches_into_a_full_queue_are_counted_and_not_kept_for_replay() {
    for text in [
        "duration_us,tid,call\n700,5,launch\n200,5,stream\n",
        "duration_us,call\n700,Launch\n200,stream\n",
        "key,duration_us\nlaunch-00c0ffee,700.0\nstream-00c0ffee,200.0\n",
    ] {
        let profile = read(text).unwrap();
        assert_eq!(calls(&profile), [("launch", 1, 700), ("stream", 1, 200)], "{text}");
        assert_eq!(times(&profile), [200], "{text}");
    }
    assert_eq!(times(&read("key,duration_us\nlaunch,700\n").unwrap()), [700]);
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
