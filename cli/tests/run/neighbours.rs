//! Sharing a process with sanitizers, other interposers, a forwarding driver and copies of itself.

use std::fs;

use crate::{Folder, WAYS, spun, succeeds};

const WAITS: usize = 3 * WAYS;

#[test]
fn a_program_with_address_sanitizer_runs_and_keeps_its_options() {
    let folder = Folder::new();
    let waits = folder.build("waits", "-DVERSION=13000 -fsanitize=address");
    let faulty = folder.build("sanitized", "-w -fsanitize=address");
    for mut shell in folder.both_ways("sh") {
        shell.args(["-c", r#""$0" && "$1"; echo $? >&2"#, &waits, &faulty]);
        let (out, err) = succeeds(shell.env("ASAN_OPTIONS", "detect_leaks=0:exitcode=7"));
        assert!(err.contains("use-after-free") && err.ends_with("\n7\n"), "{err}");
        assert!(spun(&out).is_empty());
    }
    let own = folder.build("sanitized", "-w -DOWN_DEFAULTS -fsanitize=address");
    assert_eq!(folder.gpunap("run").arg(own).output().unwrap().status.code(), Some(5));
}

#[test]
fn another_dlsym_and_ours_both_see_each_call_once() {
    let folder = Folder::new();
    let ours = folder.library();
    let programs = ["-DLINKED -lcuda", "-DDLSYM", "-DVERSION=13000"];
    let programs = programs.map(|way| folder.build("waits", way));
    for flags in ["", "-Wl,-Bsymbolic", "-DCHAINS", "-DCHAINS -Wl,-Bsymbolic"] {
        let other = folder.build("interposer", &format!("-shared -fPIC {flags}"));
        for program in &programs {
            let mut commands = [folder.gpunap("run"), folder.plain("env"), folder.plain("env")];
            let lists = [other.clone(), format!("{ours}:{other}"), format!("{other}:{ours}")];
            for (index, (command, list)) in commands.iter_mut().zip(lists).enumerate() {
                command.arg(program).env("LD_PRELOAD", list).env("GPUNAP_RECORD", "trace.csv");
                let (out, err) = succeeds(command);
                let rows = folder.take_rows();
                assert_eq!(err, "+".repeat(WAITS), "{command:?}");
                // One that comes first and goes straight to the C library hides look-ups from ours. Waits are then
                // told apart by their looks alone, which a busy machine can blur.
                let is_hooked = index < 2 || flags.contains("CHAINS") || program.contains("LINKED");
                assert!(
                    spun(&out).is_empty() && (rows == WAITS || !is_hooked),
                    "{rows} {command:?}"
                );
            }
        }
    }
}

#[test]
fn a_wait_that_another_library_wraps_is_counted_once() {
    let folder = Folder::new();
    let mut command = folder.gpunap("run --record trace.csv");
    command.env("LD_PRELOAD", folder.build("wrapper", "-DWRAPS_DRIVER -shared -fPIC"));
    assert_eq!(succeeds(command.arg(folder.build("waits", "-DLINKED -lcuda"))).1, "+++");
    assert_eq!(folder.take_rows(), WAITS);
}

#[test]
fn a_second_copy_of_the_library_does_nothing() {
    let folder = Folder::new();
    let copy = folder.path("copy.so");
    fs::copy(folder.library(), &copy).unwrap();
    for way in ["-DLINKED -lcuda", "-DDLSYM", "-DVERSION=13000"] {
        let mut command = folder.gpunap("run --record trace.csv");
        command.args([&crate::command(), "run", &folder.build("waits", way)]);
        let (out, _) = succeeds(command.env("LD_PRELOAD", &copy));
        assert_eq!((spun(&out), folder.take_rows()), (vec![], WAITS), "{way}");
    }
    let program = folder.build("no_cuda", "");
    assert_eq!(
        succeeds(folder.gpunap("run").arg(&program).env("LD_PRELOAD", &copy)),
        succeeds(&mut folder.plain(&program))
    );
}

/// Runs a program on `loader.c`, in front of the stand-in.
fn behind_a_loader(flags: &str, source: &str, way: &str, arguments: &[&str]) -> (String, String) {
    let folder = Folder::new();
    let driver = format!("{}/libcuda.so.1", gpunap_standin::FOLDER);
    let exports = succeeds(folder.plain("nm").args(["-D", "--defined-only", &driver])).0;
    let names =
        exports.lines().filter_map(|line| Some(format!(" F({})", line.split_once(" T ")?.1)));
    let list = format!("#define FORWARDED(F){}\n", names.collect::<String>());
    fs::write(folder.path("forwarded.h"), list).unwrap();
    let mut cc = folder.plain("cc");
    cc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/loader.c"));
    cc.args("-shared -fPIC -I. -ldl -o libcuda.so.1".split(' ')).args(flags.split_whitespace());
    succeeds(&mut cc);
    let mut command = folder.gpunap("run");
    command.env("LD_LIBRARY_PATH", folder.path("")).env("REAL_DRIVER", driver);
    succeeds(command.arg(folder.build(source, way)).args(arguments))
}

#[test]
fn waits_are_taken_behind_a_driver_that_only_forwards() {
    for way in ["-DLINKED -lcuda", "-DDLSYM", "-DVERSION=11080", "-DVERSION=13000 -DPER_THREAD"] {
        let (out, err) = behind_a_loader("", "waits", way, &[]);
        assert_eq!((spun(&out), &*err), (vec![], ""), "{way}");
    }
    assert_eq!(behind_a_loader("", "cases", "-DVERSION=13000", &["unknown_version"]).1, "");
}

#[test]
fn a_wait_that_a_loader_hides_from_the_hooks_is_slept_in() {
    let (out, err) = behind_a_loader("-DOPAQUE", "waits", "-DVERSION=13000", &[]);
    assert_eq!((spun(&out), &*err), (vec![], ""));
}
