//! What passes between the command and whoever started it. With a report there is a process between
//! the two, so most of this is tried both ways.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::{Folder, succeeds};

const BOTH: [&str; 2] = ["run --", "run --report --"];

#[test]
fn arguments_streams_and_the_status_pass_through() {
    let folder = Folder::new();
    fs::write(folder.path("input"), "in").unwrap();
    for run in BOTH {
        let mut command = folder.gpunap(run);
        command.args(["sh", "-c", r#"cat; printf '[%s]' "$@"; echo err >&2; exit 7"#, "sh"]);
        command.args(["--report", "", "a b", "--"]).arg(OsStr::from_bytes(b"\xff"));
        let output = command.stdin(fs::File::open(folder.path("input")).unwrap()).output().unwrap();
        assert_eq!(output.stdout, b"in[--report][][a b][--][\xff]");
        assert!(output.stderr.starts_with(b"err\n") && output.status.code() == Some(7));
    }
}

#[test]
fn a_signal_reaches_the_command_and_its_death_shows() {
    let folder = Folder::new();
    for run in BOTH {
        for (trap, expected) in [("trap 'exit 5' TERM", (Some(5), None)), (":", (None, Some(15)))] {
            let script = format!("{trap}; echo ready; while :; do sleep 0.01; done");
            let mut command = folder.gpunap(run);
            command.args(["sh", "-c", &script]).stdout(Stdio::piped()).stderr(Stdio::null());
            let mut child = command.spawn().unwrap();
            BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
            succeeds(folder.plain("sh").args(["-c", &format!("kill {}", child.id())]));
            let status = child.wait().unwrap();
            assert_eq!((status.code(), status.signal()), expected);
        }
    }
}

#[test]
fn the_command_inherits_the_callers_signal_settings() {
    let folder = Folder::new();
    for setup in [":", "trap '' PIPE HUP"] {
        let settings = |run: &str| {
            let script = format!("{setup}; exec {run} grep '^Sig[BI]' /proc/self/status");
            succeeds(folder.plain("sh").args(["-c", &script, &crate::command()])).0
        };
        for run in BOTH {
            assert_eq!(settings(&format!(r#""$0" {run}"#)), settings(""));
        }
    }
}

#[test]
fn a_program_without_cuda_finds_what_it_found_before_and_keeps_its_own_preload() {
    let folder = Folder::new();
    let (program, wrapper) =
        (folder.build("no_cuda", ""), folder.build("wrapper", "-shared -fPIC"));
    let plain = succeeds(folder.plain(&program).env("LD_PRELOAD", &wrapper));
    assert!(plain.0.ends_with("wrapped done\n") && plain.0.starts_with("cuStreamSynchronize 0 1"));
    assert_eq!(succeeds(folder.gpunap("run --").arg(&program).env("LD_PRELOAD", &wrapper)), plain);
}

#[test]
fn mistakes_are_plain_errors() {
    let folder = Folder::new();
    for (arguments, code, message) in [
        ("run -- no-such-program", 127, "cannot run no-such-program"),
        ("run --report -- no-such-program", 127, "cannot run no-such-program"),
        ("run -- /dev/null", 126, "Permission denied"),
        ("run", 2, "<COMMAND>"),
        ("run --target-latency 20 -- true", 2, "unit"),
        ("run --max-latency 1us -- true", 1, "max_latency is 1µs, but must be at least 10µs"),
        ("run --target-percentile 99 -- true", 1, "from 50 to 99.9"),
        ("run --target-latency 1ms --target-percentile 100 -- true", 1, "from 50 to 99.9"),
        (
            "run --target-latency 1ms --target-percentile 99.5 -- sh -c set>&2",
            0,
            "GPUNAP_TARGET_PERCENTILE='99.5'",
        ),
        ("bench --device sim --target-percentile 99", 1, "from 50 to 99.9"),
        ("run --record no/folder.csv -- true", 0, "cannot record to no/folder.csv"),
    ] {
        let output = folder.gpunap(arguments).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(code) && stderr.contains(message), "{stderr}");
    }
}

#[test]
fn the_library_is_unpacked_where_the_loader_can_use_it_and_mended_if_damaged() {
    let folder = Folder::new();
    let library = || {
        let mut command = folder.gpunap("library");
        command.env("XDG_CACHE_HOME", folder.path("a b")).env("HOME", "/proc/none");
        succeeds(command.env("TMPDIR", folder.path(""))).0.trim().to_owned()
    };
    let path = library();
    assert!(path.starts_with(folder.path("gpunap-").to_str().unwrap()), "{path}");
    fs::write(&path, "damaged").unwrap();
    assert!(fs::read(library()).unwrap().starts_with(b"\x7fELF"));
}
