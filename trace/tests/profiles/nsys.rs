//! The CSV of `nsys stats`.

use crate::{fails, gzip, read, read_all, rows, times};

const CALLS: &str = "Generating SQLite file run.sqlite from run.nsys-rep
Processing [run.sqlite] with [/opt/nsys/reports/cuda_api_trace.py]...

Start (ns),Duration (ns),Name,Result,CorrID,Pid,Tid,T-Pri,Thread Name
1000000,300000000,cudaFree,0,1,40,41,20,python
400000000,5000,cudaLaunchKernel_ptsz_v7000,0,2,40,41,20,python
400010000,8000,cudaMemcpyAsync,0,3,40,41,20,python
400020000,2000000,cudaStreamSynchronize_ptsz,0,4,40,41,20,python
410000000,3000000,cudaMemcpy_v3020,0,5,40,41,20,python
420000000,400000,cudaMemcpyAsync,0,6,40,41,20,python
430000000,5000,cuLaunchKernel,0,7,40,41,20,python
430010000,900000,cudaFree,0,8,40,41,20,python
440000000,5000,cuLaunchKernel,0,9,40,41,20,python
450000000,6000000000,cudaFree,0,10,40,41,20,python
";

const SUMMARY: &str = "\nTime (%),Total Time (ns),Num Calls,Name\n99.5,2000000,1,cudaFree\n\n";

const ACTIVITY: &str = "
Start (us),Duration (us),CorrId,GrdX,GrdY,GrdZ,Bytes (MB),SrcMemKd,DstMemKd,Strm,Name
400008,2000,2,16,4,1,,,,7,\"scale(float *, int)\"
410002,2900,5,,,,4.096,Device,Pageable,7,[CUDA memcpy Device-to-Host]
420300,9000,6,,,,8.192,Device,Pinned,7,[CUDA memcpy Device-to-Host]
430008,502,7,1,1,1,,,,7,sum
";

#[test]
fn without_gpu_activity_copies_and_frees_are_judged_by_their_length() {
    let profile = read(CALLS).unwrap();
    assert_eq!(times(&profile), [2000, 3000, 400, 900]);
    assert!(profile.run.unwrap().is_estimate);
}

#[test]
fn the_report_of_gpu_activity_settles_them_and_gives_sizes() {
    for text in [[CALLS, SUMMARY, ACTIVITY].concat(), [ACTIVITY, CALLS].concat()] {
        let profile = read(text).unwrap();
        assert_eq!(
            rows(&profile.workloads[0]),
            [(0, 2000, Some(64)), (1, 3000, Some(1000)), (2, 500, Some(2001))]
        );
        assert!(!profile.run.unwrap().is_estimate);
    }
}

#[test]
fn the_two_reports_of_a_run_are_joined_from_two_files() {
    let joined = read([CALLS, ACTIVITY].concat()).unwrap();
    let (calls, gpu) = (("run.csv", CALLS), ("gpu.csv", ACTIVITY));
    for files in [[calls, gpu], [gpu, calls]] {
        assert_eq!(read_all(&files), Ok(vec![joined.clone()]));
    }
}

#[test]
fn the_names_that_nsys_gives_tell_which_files_are_of_one_run() {
    let [a, b] = [("a_cuda_api_trace.csv", CALLS), ("b_cuda_api_trace.csv", CALLS)];
    let gpu = ("a_cuda_gpu_trace.csv", ACTIVITY);
    let profiles = read_all(&[a, b, gpu]).unwrap();
    let read = Vec::from_iter(profiles.iter().map(|it| (&*it.name, times(it).len())));
    assert_eq!(read, [("a_cuda_api_trace", 3), ("b_cuda_api_trace", 4)]);
    let message = read_all(&[b, gpu]).unwrap_err();
    assert!(message.contains(gpu.0) && message.contains("the same run's"), "{message}");
}

#[test]
fn every_way_of_saving_it_reads_the_same() {
    let utf16 = format!("\u{feff}{CALLS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        [SUMMARY, CALLS, SUMMARY].concat(),
        CALLS.replace(',', ";").replace('\n', "\r\n").replace("2000000;", "2.000.000;"),
        CALLS.replace("Thread Name\n", "Thread Name\nns,ns,-,-,-,-,-,-,-\n"),
        CALLS.replace(',', "\t").replace("CorrID", "corrid"),
        CALLS.replace("000,", ",").replace("(ns)", "(us)"),
        format!("{CALLS},,,,,,,,\nTotal,6306323000,,,,,,,\n"),
    ];
    for form in forms.map(Vec::from).into_iter().chain([utf16, gzip(CALLS)]) {
        assert_eq!(read(&form), read(CALLS), "{}", String::from_utf8_lossy(&form));
    }
}

#[test]
fn a_bad_row_is_an_error_with_its_line() {
    fails(&CALLS[..CALLS.len() - 14], &["line 14", "cut off"]);
    for end in ["\n", "\r\n"] {
        fails(
            CALLS.replace("8000", "soon").replace('\n', end),
            &["line 7", "\"soon\"", "not a number"],
        );
    }
    fails(ACTIVITY, &["no CUDA call", "cuda_api_trace"]);
}

#[test]
fn output_without_waits_says_why() {
    fails("\n", &["the file is empty"]);
    let skipped =
        "Processing [run.sqlite]...\nSKIPPED: run.sqlite does not contain CUDA trace data.\n";
    fails(skipped, &["nsys wrote no report", "does not contain CUDA trace data"]);
    let calls = |rows| {
        format!(
            "Start (ns),Duration (ns),Name,CorrID,Pid,Tid\n1000,5000,cuLaunchKernel,1,4,4\n{rows}"
        )
    };
    fails(calls("9000,600000000,cudaFree,2,4,4\n"), &["no CUDA wait", "cuda_gpu_trace"]);
    fails(calls("9000,900,cudaEventQuery,2,4,4\n"), &["no CUDA wait", "loop of queries"]);
}
