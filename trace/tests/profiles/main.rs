//! Profiles as their tools write them.

mod limits;
mod nsys;
mod pytorch;
mod recorded;
mod stacks;

use std::io::Write;

use gpunap_trace::{Profile, Workload};

fn read(bytes: impl AsRef<[u8]>) -> Result<Profile, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.JSON.gz");
    std::fs::write(&path, bytes).unwrap();
    Profile::read(&path).map_err(|error| error.to_string())
}

/// Reads files of these names and texts together.
fn read_all(files: &[(&str, &str)]) -> Result<Vec<Profile>, String> {
    let folder = tempfile::tempdir().unwrap();
    let paths = Vec::from_iter(files.iter().map(|file| folder.path().join(file.0)));
    paths.iter().zip(files).for_each(|(path, file)| std::fs::write(path, file.1).unwrap());
    Profile::read_all(&paths).map_err(|error| error.to_string())
}

fn fails(bytes: impl AsRef<[u8]>, parts: &[&str]) {
    let message = read(bytes).unwrap_err();
    assert!(parts.iter().chain(&["run.JSON.gz"]).all(|part| message.contains(part)), "{message}");
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packer.write_all(bytes.as_ref()).unwrap();
    packer.finish().unwrap()
}

/// Each wait's key, microseconds and work size.
fn rows(workload: &Workload) -> Vec<(u32, u128, Option<u64>)> {
    workload.rows().iter().map(|row| (row.key, row.run_time().as_micros(), row.work_size)).collect()
}

/// The microseconds of the first workload's waits.
fn times(profile: &Profile) -> Vec<u128> {
    rows(&profile.workloads[0]).into_iter().map(|row| row.1).collect()
}

fn names(profile: &Profile) -> Vec<&str> {
    profile.workloads.iter().map(Workload::name).collect()
}

/// Each kind of call, with the number of its waits and their microseconds.
fn calls(profile: &Profile) -> Vec<(&'static str, u64, u128)> {
    profile.calls.iter().map(|it| (it.kind, it.waits, it.time.as_micros())).collect()
}
