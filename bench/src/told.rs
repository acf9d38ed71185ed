//! Telling gpunap what a trace knows of a launch beforehand: its key and its size.

use gpunap::{Error, Set, Slot, WaitOptions, Waitable};
use gpunap_trace::Row;

pub(crate) fn key(row: Row) -> WaitOptions<'static> {
    WaitOptions::new().key(u64::from(row.key))
}

pub(crate) fn options(row: Row) -> WaitOptions<'static> {
    row.work_size.into_iter().fold(key(row), WaitOptions::work_size)
}

pub(crate) fn launched<'a, T>(
    slot: Slot<'_, 'a, T>,
    work: impl Waitable + Send + 'a,
    row: Row,
) -> Result<(), Error> {
    row.work_size.into_iter().fold(slot, Slot::work_size).launched_as(work, u64::from(row.key))
}

/// Each stream has keys of its own.
pub(crate) fn insert<'a, T>(
    set: &mut Set<'a, T>,
    (stream, work): (usize, impl Waitable + Send + 'a),
    owner: T,
    row: Row,
) {
    let key = (stream as u64) << 32 | u64::from(row.key);
    match row.work_size {
        Some(size) => set.insert_sized_as(work, owner, key, size),
        None => set.insert_as(work, owner, key),
    }
}
