//! A program that starts plain starts under gpunap, and no output of gpunap's can kill it.

use std::path::Path;
use std::process::Command;

use crate::{Folder, succeeds};

/// Debian's `musl-tools` and `libc6-i386` bring these, and CI has both. The second is a program too.
const MUSL_COMPILER: &str = "/usr/bin/musl-gcc";
const LIBC_OF_32_BITS: &str = "/lib32/libc.so.6";

fn is_there(path: &str) -> bool {
    let is_there = cfg!(target_arch = "x86_64") && Path::new(path).exists();
    if !is_there {
        eprintln!("skipped, for want of {path}");
    }
    is_there
}

fn assert_child_as_plain(folder: &Folder, program: &str) {
    let plain = succeeds(&mut folder.plain(program));
    for words in ["run sh -c", "run --report-json r.json --record trace.csv sh -c"] {
        assert_eq!(succeeds(folder.gpunap(words).arg(program)), plain, "{words}");
    }
}

#[test]
fn a_child_that_is_linked_to_musl_runs_as_plain() {
    let folder = Folder::new();
    if is_there(MUSL_COMPILER) {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/no_cuda.c");
        succeeds(folder.plain(MUSL_COMPILER).args([source, "-o", "child"]));
        assert_child_as_plain(&folder, "./child");
    }
}

#[test]
fn a_child_of_32_bits_runs_as_plain() {
    if is_there(LIBC_OF_32_BITS) {
        assert_child_as_plain(&Folder::new(), LIBC_OF_32_BITS);
    }
}

/// A pipe whose reader has gone.
fn broken_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

fn with_all_output(command: &mut Command) -> &mut Command {
    command.envs([("GPUNAP_REPORT", "1"), ("GPUNAP_REPORT_JSON", "/dev/stdout")])
}

#[test]
fn output_to_a_closed_pipe_kills_nothing() {
    let folder = Folder::new();
    for mut command in folder.both_ways(&folder.build("jobs", "-DVERSION=13000")) {
        with_all_output(&mut command).env("GPUNAP_RECORD", "/dev/stdout");
        succeeds(command.stdout(broken_pipe()).stderr(broken_pipe()));
    }
}

#[test]
fn output_past_a_limit_on_file_sizes_kills_nothing() {
    let folder = Folder::new();
    let (program, library) = (folder.build("jobs", "-DVERSION=13000"), folder.library());
    for start in [format!("{} run --record trace.csv", crate::command()), "env".into()] {
        let script = format!("ulimit -f 0; LD_PRELOAD={library} exec {start} {program}");
        let mut shell = folder.plain("sh");
        shell
            .args(["-c", &script])
            .envs([("GPUNAP_RECORD", "t.csv"), ("GPUNAP_REPORT_JSON", "r.json")]);
        let err = succeeds(&mut shell).1;
        assert!(
            err.contains("cannot record to") && err.contains("cannot write the report"),
            "{err}"
        );
    }
}
