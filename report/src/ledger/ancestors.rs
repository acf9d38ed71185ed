//! Finding the job that a process was started in.
//!
//! A variable alone would not do, since the library cannot add one safely: programs that set their title take the
//! variables to lie end to end on the stack. So a job is known by the process that made its ledger.

use std::fs;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;

use super::SharedLedger;

/// A process's parent, and when the process started, which tells it from an earlier one that had its id.
fn parent_and_start(pid: u32) -> Option<(u32, u64)> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit(')').next()?.split_whitespace();
    Some((fields.nth(1)?.parse().ok()?, fields.nth(17)?.parse().ok()?))
}

pub(super) fn own_start() -> u64 {
    parent_and_start(std::process::id()).unwrap_or_default().1
}

impl SharedLedger {
    /// The newest ledger of the nearest process that has made one as this user, among this one and its ancestors.
    /// An orphan has lost those, so the last to be tried is the one that [`first_process`](Self::first_process) named.
    pub fn of_ancestor(first_process: Option<&str>) -> Option<Self> {
        let table = fs::read_to_string("/proc/sysvipc/shm").ok()?;
        let segment = |line: &str| {
            let mut fields = line.split_whitespace().skip(1).map(|it| it.parse::<u32>().ok());
            let (id, size, creator) = (fields.next()??, fields.nth(1)??, fields.next()??);
            (size as usize == Self::SIZE).then_some((id as i32, creator))
        };
        let segments = Vec::from_iter(table.lines().filter_map(segment));
        let made_by = |pid: u32, starts: RangeInclusive<u64>| {
            let made = segments.iter().filter(|it| it.1 == pid).filter_map(|it| Self::at(it.0));
            made.filter(|it| it.is_this_users() && starts.contains(&it.creator_start.load(Relaxed)))
                .max_by_key(|ledger| ledger.started())
        };
        let mut pid = segments.first().map(|_| std::process::id())?;
        while let Some((parent, start)) = parent_and_start(pid) {
            match made_by(pid, start..=u64::MAX) {
                None => pid = parent,
                found => return found,
            }
        }
        let (pid, start) = first_process?.split_once(':')?;
        made_by(pid.parse().ok()?, start.parse().map(|start| start..=start).ok()?)
    }

    /// Names the first process of the job that this one is in, or is about to begin. `known` is such a name.
    pub fn first_process(known: Option<&str>) -> String {
        let job = Self::of_ancestor(known);
        let (pid, start) = job.map_or_else(
            || (std::process::id(), own_start()),
            |job| (job.creator() as u32, job.creator_start.load(Relaxed)),
        );
        format!("{pid}:{start}")
    }
}
