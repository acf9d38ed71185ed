//! `gpunap run`, with real C programs on the stand-in driver.

#![cfg(has_preload)]

mod children;
mod command;
mod compare;
mod cuda;
mod jobs;
mod launching;
mod linking;
mod live;
mod lives;
mod neighbours;
mod opencl;
mod output;
mod prolog;
mod recording;
mod report;
mod rule;
mod shapes;
mod status;

use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

/// A folder for one test's programs and files, which is also their working directory and cache.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Compiles one of `programs/`, and returns the path of the result.
    fn build(&self, source: &str, flags: &str) -> String {
        let output = self.path(&format!("{source}{}", flags.replace([' ', '='], "")));
        let mut cc = Command::new("cc");
        cc.arg(format!("{}/tests/programs/{source}.c", env!("CARGO_MANIFEST_DIR")));
        cc.args(gpunap_standin::C_FLAGS).args(flags.split_whitespace());
        succeeds(cc.args(["-ldl", "-o"]).arg(&output));
        output.into_os_string().into_string().unwrap()
    }

    fn plain(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("XDG_CACHE_HOME", self.0.path());
        command.env("LD_LIBRARY_PATH", gpunap_standin::FOLDER);
        command
    }

    fn gpunap(&self, arguments: &str) -> Command {
        let mut command = self.plain(&command());
        command.args(arguments.split_whitespace());
        command
    }

    /// The same, for a program whose yields must spin however busy the machine is.
    fn gpunap_on_own_core(&self, arguments: &str) -> Command {
        let mut command = self.gpunap(arguments);
        command.env("LD_PRELOAD", self.build("keeps_core", "-shared -fPIC"));
        command
    }
}

/// Returns standard output and standard error.
fn succeeds(command: &mut Command) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(status.success(), "{command:?}: {status}\n{stderr}");
    (String::from_utf8(stdout).unwrap(), stderr)
}

/// The ways of waiting in the output of `waits.c` that spun each time. One wait alone may be over before its thread
/// has had the core. The real call must have been made every time.
fn spun(output: &str) -> Vec<&str> {
    let lines: Vec<Vec<&str>> = output.lines().map(|line| line.split(' ').collect()).collect();
    assert!(lines.len() == WAYS && lines.iter().all(|line| line[1] == "3"), "{output}");
    lines.into_iter().filter(|line| line[2] == "3").map(|line| line[0]).collect()
}

/// The number of ways in which `waits.c` waits, three times each.
const WAYS: usize = 11;

/// The command under test. `GPUNAP_TEST_COMMAND` names another build, such as a release's.
fn command() -> String {
    std::env::var("GPUNAP_TEST_COMMAND").unwrap_or(env!("CARGO_BIN_EXE_gpunap").into())
}
