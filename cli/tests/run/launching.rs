//! Ways to get the library into a program, and to read what it recorded.

use std::fs;
use std::process::Command;

use crate::{Folder, succeeds};

impl Folder {
    pub fn library(&self) -> String {
        succeeds(&mut self.gpunap("library")).0.trim().to_owned()
    }

    /// The program under `gpunap run`, and under `LD_PRELOAD`.
    pub fn both_ways(&self, program: &str) -> [Command; 2] {
        let (mut run, mut preloaded) = (self.gpunap("run --"), self.plain(program));
        run.arg(program);
        preloaded.env("LD_PRELOAD", self.library());
        [run, preloaded]
    }

    /// Whether a command works here, as it does in CI. A test that needs it is skipped otherwise.
    pub fn can(&self, program: &str, arguments: &str) -> bool {
        let output = self.plain(program).args(arguments.split(' ')).output();
        let can = output.is_ok_and(|it| it.status.success());
        if !can {
            eprintln!("skipped, for want of `{program} {arguments}`");
        }
        can
    }

    /// The names that a program with `named.h` lists.
    pub fn cases(&self, program: &str) -> Vec<String> {
        let names = Vec::from_iter(succeeds(&mut self.plain(program)).0.lines().map(String::from));
        assert!(names.len() > 1, "{program}");
        names
    }

    /// Counts the rows of `trace.csv`, and removes it.
    pub fn take_rows(&self) -> usize {
        let trace = fs::read_to_string(self.path("trace.csv")).unwrap_or_default();
        let _ = fs::remove_file(self.path("trace.csv"));
        trace.lines().skip(1).count()
    }
}
