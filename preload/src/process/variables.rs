//! Reading the settings, and telling of a bad one once in a job.

use std::fs;
use std::os::unix::process::parent_id;

use gpunap_protocol::Settings;

use super::cancel::complain;

pub fn read() -> Option<Settings> {
    let tell = |problem: &String| {
        // A parent that was started with the same library and variables has said this already.
        if ours_in("self").is_none_or(|own| Some(own) != ours_in(&parent_id().to_string())) {
            complain(&format!("{problem}; switching off"));
        }
    };
    let checked = |it: Settings| it.check().map(|()| it).map_err(|error| error.to_string());
    Settings::from_env().and_then(checked).inspect_err(tell).ok()
}

/// Those that a process was started with, if the library is among them.
fn ours_in(process: &str) -> Option<Vec<Vec<u8>>> {
    let all = fs::read(format!("/proc/{process}/environ")).ok()?;
    let is_ours =
        |entry: &&[u8]| entry.starts_with(b"GPUNAP_") || entry.starts_with(b"LD_PRELOAD=");
    let mut ours = Vec::from_iter(all.split(|&byte| byte == 0).filter(is_ours).map(Vec::from));
    ours.sort();
    ours.last()?.starts_with(b"LD_PRELOAD=").then_some(ours)
}
