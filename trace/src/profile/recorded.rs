//! A trace as a profile. One from `gpunap run --record` says which thread waited, and when.

use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use csv::StringRecord;

use super::sorter::Sorter;
use super::tally::{Tally, Wait, count};
use super::threads::Threads;
use super::timeline::interval;
use super::{FULL_QUEUE, Profile};
use crate::error::Problem;
use crate::reader::{Trace, room_for};
use crate::recorder::{self, KINDS};
use crate::sheet::{Sheet, cell, quoted};
use crate::workload::Workload;

/// A row as it is sorted. Times are in nanoseconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    start: i64,
    end: i64,
    size: u64,
    /// Its place in the file.
    place: u32,
    key: u32,
    thread: u32,
    kind: u16,
    has_size: u16,
}

/// Keeps up to `room` waits for replay.
pub(super) fn read(name: String, sheet: Sheet, room: usize) -> Result<Profile, Problem> {
    let (pid, tid, call, key) =
        (sheet.column("pid")?, sheet.column("tid")?, sheet.column("call")?, sheet.key);
    let kind = |record: &StringRecord| {
        let kind = recorder::kind(cell(record, call));
        kind.or_else(|| recorder::kind_of_key(cell(record, key))).unwrap_or(KINDS.len() - 1)
    };
    if pid.or(tid).is_none() {
        return in_one_thread(name, Trace::survey(sheet, None)?, kind, room);
    }
    let time = sheet.column("time_s")?;
    let trace = Trace::survey(sheet, time)?;
    let (is_cut, mut threads, mut place) = (trace.is_cut, Threads::default(), 0);
    let mut entries = Sorter::by(|it: &Entry| (it.start, it.place.into(), 0));
    let (mut first, mut last) = (i64::MAX, i64::MIN);
    trace.each_wait(|record, row, notation| {
        if [time, pid, tid, call].into_iter().flatten().any(|column| column >= record.len()) {
            return Err(format!("the row is cut off after {} cells; remove it", record.len()));
        }
        let start = cell(record, time);
        let start = time
            .map_or(Ok(0.0), |_| notation.parse(start))
            .map_err(|why| format!("time_s {} {why}", quoted(start)))?;
        let span = interval(start * 1e6, row.micros)?;
        (first, last, place) = (first.min(span.start), last.max(span.end), place + 1);
        let entry = Entry {
            start: span.start,
            end: span.end,
            size: row.work_size.unwrap_or(0),
            place,
            key: row.key,
            thread: threads.number(cell(record, pid), cell(record, tid))?,
            kind: kind(record) as u16,
            has_size: row.work_size.is_some().into(),
        };
        entries.push(entry).map_err(|error| error.to_string())
    })?;
    let mut tally = Tally::new(&threads, room);
    entries.drain(|it| {
        tally.add(Wait {
            thread: it.thread,
            kind: KINDS[usize::from(it.kind)],
            time: it.start..it.end,
            key: it.key.into(),
            size: (it.has_size != 0).then_some(it.size),
        });
        Ok(())
    })?;
    // If a thread's waits do not fit in the run, a spreadsheet has rounded their times away.
    let fits = tally.longest() <= Duration::from_nanos(last.abs_diff(first)).mul_f64(1.1);
    let span = (time.is_some() && fits).then_some(first..last);
    Ok(Profile { is_cut, ..tally.finish(name, span, false) })
}

fn in_one_thread(
    name: String,
    trace: Trace,
    kind: impl Fn(&StringRecord) -> usize,
    room: usize,
) -> Result<Profile, Problem> {
    let (is_cut, mut rows, mut calls) = (trace.is_cut, room_for(trace.rows.min(room))?, Vec::new());
    trace.each_wait(|record, row, _| {
        let kind = KINDS[kind(record)];
        count(&mut calls, kind, row.run_time());
        if kind != FULL_QUEUE && rows.len() < room {
            rows.push(row);
        }
        Ok(())
    })?;
    let workloads =
        Vec::from_iter((!rows.is_empty()).then(|| Workload::of_rows(name.clone(), rows)));
    Ok(Profile { name, workloads, calls, run: None, is_cut })
}
