//! A trace as a profile. One from `gpunap run --record` says which thread waited, and when.

use std::time::Duration;

use super::Profile;
use super::tally::{Tally, Wait};
use super::threads::Threads;
use super::timeline::interval;
use crate::error::Problem;
use crate::reader;
use crate::sheet::{cell, quoted};
use crate::workload::Workload;

const KINDS: [&str; 6] = ["stream", "event", "context", "copy", "free", "launch"];

pub(super) fn read(name: String, text: &str) -> Result<Profile, Problem> {
    let (sheet, rows) = reader::parse(text)?;
    let (pid, tid) = (sheet.column("pid")?, sheet.column("tid")?);
    if pid.or(tid).is_none() {
        return Ok(Profile {
            workloads: vec![Workload::of_rows(name.clone(), rows)],
            name,
            run: None,
        });
    }
    let (time, call) = (sheet.column("time_s")?, sheet.column("call")?);
    let [notation] = sheet.notations([time])?;
    let (mut threads, mut waits) = (Threads::default(), Vec::with_capacity(rows.len()));
    let mut rows = rows.into_iter();
    sheet.each_row(|record| {
        // A closing total has no row.
        let Some(row) = rows.next() else { return Ok(()) };
        if [time, pid, tid, call].into_iter().flatten().any(|column| column >= record.len()) {
            return Err(format!("the row is cut off after {} cells; remove it", record.len()));
        }
        let start = cell(record, time);
        let start = time
            .map_or(Ok(0.0), |_| notation.parse(start))
            .map_err(|why| format!("time_s {} {why}", quoted(start)))?;
        let kind = KINDS.into_iter().find(|kind| kind.eq_ignore_ascii_case(cell(record, call)));
        waits.push(Wait {
            thread: threads.number(cell(record, pid), cell(record, tid))?,
            kind: kind.unwrap_or("other"),
            time: interval(start * 1e6, row.micros)?,
            key: row.key.into(),
            size: row.work_size,
        });
        Ok(())
    })?;
    waits.sort_by_key(|wait| wait.time.start);
    let start = waits.first().map_or(0, |wait| wait.time.start);
    let end = waits.iter().map(|wait| wait.time.end).max().unwrap_or(start);
    let mut tally = Tally::new(&threads);
    waits.into_iter().for_each(|wait| tally.add(wait));
    // If a thread's waits do not fit in the run, a spreadsheet has rounded their times away.
    let fits = tally.longest() <= Duration::from_nanos(end.abs_diff(start)).mul_f64(1.1);
    Ok(tally.finish(name, (time.is_some() && fits).then_some(start..end), false))
}
