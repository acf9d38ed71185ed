//! The time for which a CPU quota has held a process's cgroup back.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

/// It is that of the cgroup in which the job first used the GPU, from then on.
#[repr(C)]
pub struct Throttling {
    /// The group's inode, which is the same in every container, or zero if it had yet to meet a quota.
    group: AtomicU64,
    /// One more than the first reading, and than the time since, if there was one.
    nanos_before: AtomicU64,
    nanos: AtomicU64,
}

impl Throttling {
    pub(super) fn begin(&self, pid: u32) {
        let (group, nanos) = throttled(pid).unwrap_or_default();
        self.group.store(group, Relaxed);
        self.nanos_before.store(nanos.saturating_add(1), Release);
    }

    /// Takes a reading through a process. Returns whether that is in the group.
    pub(super) fn note(&self, pid: u32) -> bool {
        let Some(before) = self.nanos_before.load(Acquire).checked_sub(1) else { return false };
        let own = throttled(pid).filter(|it| [0, it.0].contains(&self.group.load(Relaxed)));
        let since = own.and_then(|it| it.1.checked_sub(before));
        since.inspect(|nanos| _ = self.nanos.fetch_max(nanos.saturating_add(1), Relaxed)).is_some()
    }

    /// The time so far, summed over the cores, if the job has a quota.
    pub fn time(&self) -> Option<Duration> {
        self.nanos.load(Relaxed).checked_sub(1).map(Duration::from_nanos)
    }
}

/// The process's nearest cgroup that has a quota, and the nanoseconds so far.
fn throttled(pid: u32) -> Option<(u64, u64)> {
    let groups = fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?;
    throttled_in(Path::new("/sys/fs/cgroup"), &groups)
}

/// A container may see its own group as the top, so each folder on the way up is tried.
fn throttled_in(top: &Path, groups: &str) -> Option<(u64, u64)> {
    groups.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, field, unit) = match controllers {
            "" => ("", "throttled_usec ", 1000),
            _ if controllers.split(',').any(|it| it == "cpu") => ("cpu", "throttled_time ", 1),
            _ => return None,
        };
        Path::new(group.trim_start_matches('/')).ancestors().find_map(|group| {
            let folder = top.join(mount).join(group);
            let stat = fs::read_to_string(folder.join("cpu.stat")).ok()?;
            let read =
                |name| stat.lines().find_map(|it| it.strip_prefix(name)?.parse::<u64>().ok());
            read("nr_periods ").filter(|&periods| periods > 0)?;
            Some((folder.metadata().ok()?.ino(), read(field)?.saturating_mul(unit)))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_group_with_a_quota_is_read_in_either_version_of_cgroups() {
        let top = tempfile::tempdir().unwrap();
        for (group, stat) in [
            ("job", "nr_periods 9\nthrottled_usec 2000\n"),
            ("job/step", "nr_periods 0\nthrottled_usec 0\n"),
            ("cpu", "nr_periods 9\nthrottled_time 3000000\n"),
        ] {
            fs::create_dir(top.path().join(group)).unwrap();
            fs::write(top.path().join(group).join("cpu.stat"), stat).unwrap();
        }
        for (groups, millis) in [
            ("0::/job/step\n", Some(2)),
            ("3:cpuset:/job\n2:cpu,cpuacct:/docker/a\n0::/\n", Some(3)),
            ("0::/other\n", None),
        ] {
            assert_eq!(throttled_in(top.path(), groups).map(|it| it.1 / 1_000_000), millis);
        }
    }
}
