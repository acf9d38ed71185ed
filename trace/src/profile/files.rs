//! Telling a file's format, and joining the two files that nsys writes for one run.

use std::collections::HashMap;
use std::path::Path;

use super::timeline::Timeline;
use super::{Profile, nsys, pytorch, recorded, waits};
use crate::error::{Problem, TraceError};
use crate::sheet::{Header, Sheet};
use crate::source::Source;
use crate::text::MAX_LINES;

/// How nsys ends the names of its files, in its present and its older versions.
const REPORTS: [&str; 4] = ["_cuda_api_trace", "_cuda_gpu_trace", "_cudaapitrace", "_gputrace"];

enum Content {
    Whole(Profile),
    /// Only one of nsys's two reports.
    Half(Timeline),
}

pub(super) fn read_one(path: &Path) -> Result<Profile, TraceError> {
    match read(path, MAX_LINES).map_err(of(path))? {
        Content::Whole(profile) => Ok(profile),
        Content::Half(timeline) => finish((path, timeline), MAX_LINES),
    }
}

pub(super) fn read_all(paths: Vec<&Path>) -> Result<Vec<Profile>, TraceError> {
    // However many files there are, their waits take no more memory than those of the longest trace.
    let room = (MAX_LINES / paths.len().max(1)).max(1);
    let (mut profiles, mut held) = (Vec::new(), None);
    for path in with_runs_together(paths) {
        let content = read(path, room).map_err(of(path))?;
        match (held.take(), content) {
            (Some(first), Content::Half(second)) if are_one_run(&first, (path, &second)) => {
                profiles.push(finish(join(first, (path, second))?, room)?);
            }
            (first, content) => {
                profiles.extend(first.map(|half| finish(half, room)).transpose()?);
                match content {
                    Content::Whole(profile) => profiles.push(profile),
                    Content::Half(timeline) => held = Some((path, timeline)),
                }
            }
        }
    }
    profiles.extend(held.map(|half| finish(half, room)).transpose()?);
    Ok(profiles)
}

type Half<'a> = (&'a Path, Timeline);

fn of(path: &Path) -> impl Fn(Problem) -> TraceError {
    |problem| TraceError { path: path.to_owned(), problem }
}

fn finish((path, timeline): Half<'_>, room: usize) -> Result<Profile, TraceError> {
    waits::find(name(path), timeline, room).map_err(of(path))
}

/// Moves each file that nsys named up to the first of its run.
fn with_runs_together(paths: Vec<&Path>) -> Vec<&Path> {
    let mut firsts: HashMap<(Option<&Path>, String), usize> = HashMap::new();
    let place = |(index, path): (usize, _)| match run(path) {
        Some(run) => (*firsts.entry((path.parent(), run)).or_insert(index), path),
        None => (index, path),
    };
    let mut placed: Vec<_> = paths.into_iter().enumerate().map(place).collect();
    placed.sort_by_key(|it| it.0);
    placed.into_iter().map(|it| it.1).collect()
}

/// Neighbours are of one run if they are the two different reports, unless their names say otherwise.
fn are_one_run(first: &Half<'_>, second: (&Path, &Timeline)) -> bool {
    first.1.has_activity != second.1.has_activity
        && run(first.0).zip(run(second.0)).is_none_or(|(one, other)| one == other)
}

/// The calls, with the other file's activity.
fn join<'a>(first: Half<'a>, second: Half<'a>) -> Result<Half<'a>, TraceError> {
    let ((path, mut calls), gpu) =
        if first.1.has_activity { (second, first) } else { (first, second) };
    calls.events.append(gpu.1.events).map_err(|error| of(gpu.0)(error.into()))?;
    Ok((path, Timeline { has_activity: true, ..calls }))
}

fn read(path: &Path, room: usize) -> Result<Content, Problem> {
    let (source, mut timeline) = (Source::open(path)?, Timeline::default());
    let head = &source.head;
    if pytorch::recognises(head) {
        pytorch::read(source.text, &mut timeline)?;
    } else if let Some(separator) = nsys::separator(head) {
        nsys::read(head, source.text, separator, &mut timeline)?;
        if timeline.has_activity != timeline.span.is_some() {
            return Ok(Content::Half(timeline));
        }
    } else if Header::find(head).is_some() {
        return recorded::read(name(path), Sheet::open(source)?, room).map(Content::Whole);
    } else if head.trim().is_empty() {
        return Err("the file is empty".into());
    } else if let Some(line) = head.lines().find(|line| line.starts_with("SKIPPED:")) {
        return Err(
            format!("nsys wrote no report of CUDA calls: {:?}", format!("{line:.200}")).into()
        );
    } else {
        return Err("no header row with a duration_us column was found, so it is no trace; nor is it a \
                    PyTorch export or the output of `nsys stats --report cuda_api_trace --format csv`"
            .into());
    }
    waits::find(name(path), timeline, room).map(Content::Whole)
}

fn name(path: &Path) -> String {
    let has =
        |path: &Path, ending| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending));
    let stem = |path: &Path| path.with_extension("");
    let path = if has(path, "gz") { stem(path) } else { path.to_owned() };
    let path = if has(&path, "csv") || has(&path, "json") { stem(&path) } else { path };
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The name of a file's run, if nsys named the file.
fn run(path: &Path) -> Option<String> {
    let name = name(path);
    REPORTS.iter().find_map(|report| name.strip_suffix(report)).map(str::to_owned)
}
