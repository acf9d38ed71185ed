//! What a process is called in reports. Its arguments can hold secrets, so none is kept but an interpreter's script.

use std::ffi::{CStr, OsStr};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// Interpreters, without any version number. Then their options that run no code and take no value, and those that take
/// one. After any other option, it is not known which argument is the script.
const INTERPRETERS: [(&[&str], &str, &str); 3] = [
    (&["python", "pypy"], "BbdEIiOPqRSsuvx", "WX"),
    (&["sh", "bash", "dash", "zsh"], "eluvx", "o"),
    (&["julia", "lua", "node", "perl", "ruby", "Rscript"], "", ""),
];

/// A name in shared memory. A longer one is cut.
#[repr(C)]
pub(super) struct Name([AtomicU8; 256]);

impl Name {
    pub fn set(&self, name: &str) {
        self.0.iter().zip(name.bytes()).for_each(|(place, byte)| place.store(byte, Relaxed));
    }

    pub fn get(&self) -> String {
        let bytes = self.0.iter().map(|byte| byte.load(Relaxed)).take_while(|&byte| byte != 0);
        String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
    }
}

fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// The program's name and, for an interpreter, its script's.
pub fn command_name<'a>(mut words: impl Iterator<Item = &'a [u8]>) -> String {
    let program = file_name(&String::from_utf8_lossy(words.next().unwrap_or_default())).to_owned();
    script(&program, words).map_or(program.clone(), |script| format!("{program} {script}"))
}

fn script<'a>(program: &str, mut words: impl Iterator<Item = &'a [u8]>) -> Option<String> {
    let name = program.split(|c: char| !c.is_ascii_alphabetic()).next()?;
    let is_version = program[name.len()..].chars().all(|c| "0123456789.t".contains(c));
    let (names, plain, valued) =
        INTERPRETERS.into_iter().find(|it| is_version && it.0.contains(&name))?;
    loop {
        let bytes = words.next()?;
        let word = String::from_utf8_lossy(bytes);
        let Some(options) = word.strip_prefix('-') else {
            // Another program may have an interpreter's name, and take a secret here.
            return Path::new(OsStr::from_bytes(bytes)).exists().then(|| file_name(&word).into());
        };
        match options.trim_start_matches(|c| plain.contains(c)).split_at_checked(1) {
            None if !options.is_empty() && options.is_ascii() => {}
            Some(("-", "")) => {}
            Some(("m", module)) if names[0] == "python" => {
                let module = if module.is_empty() { words.next()? } else { module.as_bytes() };
                return Some(format!("-m {}", String::from_utf8_lossy(module)));
            }
            Some((option, value)) if valued.contains(option) => {
                _ = value.is_empty().then(|| words.next());
            }
            _ => return None,
        }
    }
}

/// This process's. A program may have written a title over its arguments, with secrets in it. So unless they begin with
/// an interpreter and a script, the name is that of its file.
pub fn own_command() -> String {
    let line = fs::read("/proc/self/cmdline").unwrap_or_default();
    let words = line.split(|&byte| byte == 0);
    let is_title = words.clone().next().is_some_and(|first| first.contains(&b' '));
    let name = Some(command_name(words)).filter(|name| !is_title && name.contains(' '));
    name.unwrap_or_else(|| file_name(&started_as()).into())
}

/// The path that the program was started by.
fn started_as() -> String {
    // SAFETY: the kernel gives null, or a terminated string that lasts.
    let path = unsafe {
        let path = libc::getauxval(libc::AT_EXECFN) as *const libc::c_char;
        (!path.is_null()).then(|| CStr::from_ptr(path))
    };
    path.unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_the_program_and_a_script_and_no_argument() {
        let folder = tempfile::tempdir().unwrap();
        let script = folder.path().join(OsStr::from_bytes(b"job\xff"));
        fs::write(&script, "").unwrap();
        for (line, name) in [
            ("/opt/miner secret --key=secret", "miner"),
            ("pythonic SCRIPT", "pythonic"),
            ("python-server SCRIPT", "python-server"),
            ("/usr/bin/python3.12 SCRIPT secret", "python3.12 job\u{fffd}"),
            ("python -u -W ignore -Xdev -- SCRIPT --key secret", "python job\u{fffd}"),
            ("python -um vllm.server secret", "python -m vllm.server"),
            ("python -mvllm.server secret", "python -m vllm.server"),
            ("python -uc secret SCRIPT", "python"),
            ("python - SCRIPT", "python"),
            ("python --key secret SCRIPT", "python"),
            ("bash -euo pipefail SCRIPT secret", "bash job\u{fffd}"),
            ("sh -c SCRIPT", "sh"),
            ("sh -s SCRIPT", "sh"),
            ("node -p SCRIPT", "node"),
            ("node secret", "node"),
            ("bash -l ", "bash"),
            ("", ""),
        ] {
            let word = |word: &'static str| match word {
                "SCRIPT" => script.as_os_str().as_bytes(),
                word => word.as_bytes(),
            };
            assert_eq!(command_name(line.split(' ').map(word)), name, "{line}");
        }
    }
}
