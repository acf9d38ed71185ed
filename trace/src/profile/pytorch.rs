//! The PyTorch profiler's export, which is JSON in Chrome's trace format. It is read one event at a time.

use std::io::Read;

use serde::Deserialize;

use super::event::{Event, cuda_function};
use super::field::{Args, Field};
use super::json::Json;
use super::mend;
use super::timeline::{Timeline, interval};
use crate::error::Problem;
use crate::sheet::quoted;

/// Whether a text begins as JSON does, and not as a title in brackets might.
pub(super) fn recognises(head: &str) -> bool {
    let mut marks = head.chars().filter(|c| !c.is_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some('{'), None | Some('"' | '}')) | (Some('['), None | Some('{' | ']'))
    )
}

/// Reads an object with `traceEvents`, or the bare array.
pub(super) fn read(text: impl Read, timeline: &mut Timeline) -> Result<(), Problem> {
    let mut json = Json::new(text);
    let mut has_events = events(&mut json, timeline)?;
    if !has_events {
        json.expect(b'{')?;
        json.items(b'}', |json| {
            let key: String = json.parse(b":", |_| None)?;
            json.expect(b':')?;
            if key == "traceEvents" && events(json, timeline)? {
                has_events = true;
                return Ok(());
            }
            json.parse(b",}", mend::metadata).map(drop)
        })?;
    }
    match json.peek()? {
        Some(_) => Err(json.invalid("more text follows its end".into())),
        None if has_events => Ok(()),
        None => Err("the JSON has no traceEvents, so it is no PyTorch profiler export".into()),
    }
}

/// Reads an array of events, if that is what comes next.
fn events(json: &mut Json<impl Read>, timeline: &mut Timeline) -> Result<bool, Problem> {
    if !json.takes(b'[')? {
        return Ok(false);
    }
    let mend = |text: &[u8]| mend::event(text).map(|(event, length)| (Some(event), length));
    json.items(b']', |json| match json.parse(b",]", mend)? {
        Some(event) => event.add_to(timeline).map_err(|problem| json.here(problem.message)),
        None => Ok(()),
    })?;
    Ok(true)
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a trace event")]
pub(super) struct TraceEvent {
    ph: Field,
    cat: Field,
    name: Field,
    pid: Field,
    tid: Field,
    ts: Field,
    dur: Field,
    pub args: Field,
}

/// Whether a category is that of the calls of a GPU's runtime or driver.
pub(super) fn is_call(category: &str) -> bool {
    category.ends_with("runtime") || category.ends_with("driver")
}

impl TraceEvent {
    /// In lower case.
    pub fn category(&self) -> String {
        self.cat.text().to_lowercase()
    }

    fn add_to(self, timeline: &mut Timeline) -> Result<(), Problem> {
        if self.ph.text() != "X" {
            return Ok(());
        }
        let (category, name) = (self.category(), self.name.text());
        let args = if let Field::Args(args) = self.args { args } else { Args::default() };
        let correlation = args.correlation.unwrap_or(0.0) as i64;
        let time = self.ts.number().zip(self.dur.number());
        let time =
            time.ok_or("is not a number, or its ts is not").and_then(|(ts, dur)| interval(ts, dur));
        let activity = match category.as_str() {
            "kernel" => Some(Event::kernel(&name, args.grid)),
            "gpu_memcpy" | "gpu_memset" | "memcpy" | "memset" => {
                // As in "Memcpy DtoH (Device -> Pageable)".
                let ends = name.trim_end_matches(')').split_once('(');
                let (from, to) = ends.and_then(|it| it.1.split_once(" -> ")).unwrap_or_default();
                Some(Event::copy(from, to, args.bytes.map(|bytes| bytes as u64)))
            }
            "gpu_user_annotation" | "cuda_sync" => return Ok(()),
            _ => None,
        };
        match (activity, &time) {
            (Some(activity), Ok(time)) => {
                return Ok(timeline.add(activity, time.clone(), correlation)?);
            }
            (None, Ok(time)) => timeline.cover(time),
            (_, Err(_)) => {}
        }
        if !is_call(&category) {
            return Ok(());
        }
        if cuda_function(&name).is_some() {
            timeline.has_cuda = true;
        } else {
            timeline.foreign.get_or_insert_with(|| format!("{name:.60}"));
        }
        let Some(call) = Event::call(&name) else { return Ok(()) };
        let wrong = |why| format!("{}: its dur {} {why}", quoted(&name), quoted(&self.dur.text()));
        let time = time.map_err(wrong)?;
        let thread = timeline.threads.number(&self.pid.text(), &self.tid.text())?;
        Ok(timeline.add(Event { thread, ..call }, time, correlation)?)
    }
}
