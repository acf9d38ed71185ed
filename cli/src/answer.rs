//! The benchmark's verdicts and profiles, in sentences.

use gpunap::internals::ALWAYS_BRIEF;
use gpunap_trace::Profile;

use crate::verdict::{Advice, FULL_QUEUE_SAVING, Shares, Verdict};

/// More names than this make a sentence hard to read.
const MAX_NAMES: usize = 4;

/// A smaller share of brief waits is not mentioned.
const NOTABLE: f64 = 0.05;

/// A share in percent, with two digits that count.
fn percent(share: f64) -> String {
    match 100.0 * share {
        ..0.01 => "under 0.01%".into(),
        percent @ ..0.995 => format!("{percent:.2}%"),
        percent @ (..9.95 | 99.5..100.0) => format!("{percent:.1}%"),
        percent => format!("{percent:.0}%"),
    }
}

/// The least and the greatest of a share.
fn range(group: &[&Verdict], share: impl Fn(&Verdict) -> f64) -> String {
    let ends = group.iter().map(|it| share(it));
    let (least, most) = ends.fold((f64::MAX, 0.0), |ends, it| (it.min(ends.0), it.max(ends.1)));
    let [least, most] = [least, most].map(percent);
    if least == most { most } else { format!("{least} to {most}") }
}

/// The time that a strategy adds.
fn added(group: &[&Verdict], share: impl Fn(&Verdict) -> f64) -> String {
    match group.iter().map(|it| share(it)).fold(0.0, f64::max) {
        0.0 => "no time beyond the noise".into(),
        most if group.len() == 1 => format!("{} to the time", percent(most)),
        most => format!("up to {} to the time", percent(most)),
    }
}

/// What is to be said of verdicts with the same advice.
fn clause(group: &[&Verdict], names: &str) -> String {
    let first = group[0];
    let cpu = if first.wait_share.is_some() { "the waits' CPU" } else { "spinning's CPU" };
    match first.advice {
        Advice::Gpunap => {
            let blocking = if group.iter().all(|it| it.is_prompter()) {
                format!(", where blocking adds {}", range(group, |it| it.block.added.mean))
            } else if group.iter().all(|it| it.is_cheaper()) {
                format!(", where blocking saves {}", range(group, |it| it.block.saved.mean))
            } else {
                String::new()
            };
            format!(
                "gpunap is worth it for {names}: it saves {} of {cpu} and adds {}{blocking}",
                range(group, |it| it.gpunap.saved.mean),
                added(group, |it| it.gpunap.added.clear())
            )
        }
        Advice::Block => format!(
            "plain blocking is enough for {names}: it saves {} of {cpu} and adds {}, and gpunap has no clear gain over that",
            range(group, |it| it.block.saved.mean),
            added(group, |it| it.block.added.clear())
        ),
        Advice::NoGain => {
            format!("neither gpunap nor blocking has a clear gain over spinning for {names}")
        }
        Advice::TooShort if first.wait_share.is_some() => {
            format!(
                "`gpunap run` gains nothing for {names}: the waits are too short for it to sleep in"
            )
        }
        Advice::TooShort => {
            format!("there is nothing to gain for {names}: the waits are too short to sleep in")
        }
        Advice::SmallShare => format!(
            "gpunap is not worth it for {names}: the waits are too small a share of the run, {}",
            range(group, |it| it.wait_share.unwrap_or(0.0))
        ),
        Advice::TooFew => {
            format!("too few waits of {names} were measured to tell a gain from the noise")
        }
    }
}

/// The subjects at these places.
fn names(verdicts: &[Verdict], places: &[usize]) -> String {
    let names: Vec<&str> = places.iter().map(|&place| verdicts[place].subject.as_str()).collect();
    match (&names[..], places) {
        _ if names.len() > MAX_NAMES && names.len() == verdicts.len() => {
            format!("all {} workloads", names.len())
        }
        ([first, _, _, .., last], [from, .., to]) if to - from + 1 == places.len() => {
            format!("{first} to {last}")
        }
        _ if names.len() > MAX_NAMES => {
            format!(
                "{} and {} more",
                names[..MAX_NAMES - 1].join(", "),
                names.len() + 1 - MAX_NAMES
            )
        }
        ([others @ .., last], [_, _, ..]) => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// A sentence for each advice that is given, the best news first. It is `None` without verdicts.
pub fn sentences(verdicts: &[Verdict], is_simulated: bool) -> Option<Vec<String>> {
    let kind =
        |place: &usize| (verdicts[*place].wait_share.is_none(), verdicts[*place].advice as u8);
    let mut places: Vec<usize> = (0..verdicts.len()).collect();
    places.sort_by_key(kind);
    let source =
        if is_simulated { "In the simulator, not on this machine" } else { "On this machine" };
    let sentence = |(index, places): (usize, &[usize])| {
        let group: Vec<&Verdict> = places.iter().map(|&place| &verdicts[place]).collect();
        let clause = clause(&group, &names(verdicts, places));
        match clause.split_at_checked(1) {
            _ if index == 0 => format!("{source}, {clause}."),
            Some((first, rest)) if !clause.starts_with("gpunap") => {
                format!("{}{rest}.", first.to_uppercase())
            }
            _ => format!("{clause}."),
        }
    };
    let sentences = places.chunk_by(|a, b| kind(a) == kind(b)).enumerate().map(sentence);
    (!verdicts.is_empty()).then(|| sentences.collect())
}

fn count(number: u64, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// How much of a profile's run went to waiting and in which calls, and then its notes. It may be empty.
pub fn summary(profile: &Profile) -> Vec<String> {
    let (name, notes) = (&profile.name, notes(profile));
    let waits = count(profile.calls.iter().map(|calls| calls.waits).sum(), "wait");
    let calls: Vec<String> = profile
        .calls
        .iter()
        .map(|it| format!("{} {:.1?} ({})", it.kind, it.time, it.waits))
        .collect();
    let mut lines = match &profile.run {
        Some(run) => vec![
            format!(
                "{name} spent {} of its run in waits for the GPU: {:.1?} of {:.1?}, in {waits} on {}.",
                percent(run.wait_share()),
                run.waiting,
                run.length,
                count(run.threads as u64, "thread")
            ),
            format!("  By call: {}.", calls.join(", ")),
        ],
        None if notes.is_empty() => Vec::new(),
        None => vec![format!("{name} has {waits}.")],
    };
    lines.extend(notes.iter().map(|note| format!("  {note}")));
    lines
}

/// What was left out of a file or its replay, and what else a reader of its verdict should know.
pub fn notes(profile: &Profile) -> Vec<String> {
    let (shares, mut notes) = (Shares::of(profile), Vec::new());
    if profile.is_cut {
        notes.push("The file's last row is cut off, and was left out.".into());
    }
    let launches = profile.full_queue().map_or(0, |calls| calls.waits);
    if launches > 0 {
        notes.push(format!(
            "Launches into a full queue are {} of the waiting, and are not replayed. Blocking saves nothing in them; \
             `gpunap run` saves about {} of their CPU, and adds no time.",
            percent(shares.full_queue),
            percent(FULL_QUEUE_SAVING)
        ));
    }
    if shares.no_flag > 0.0 {
        notes.push(format!(
            "OpenCL's waits are {} of the waiting. They have no blocking flag, so the verdict \
             credits blocking with nothing in them.",
            percent(shares.no_flag)
        ));
    }
    let waits = profile.calls.iter().map(|calls| calls.waits).sum::<u64>() - launches;
    let kept: usize = profile.workloads.iter().map(|workload| workload.rows().len()).sum();
    if (kept as u64) < waits {
        notes.push(format!("The first {kept} are replayed."));
    }
    if profile.run.is_some() && shares.brief >= NOTABLE {
        notes.push(format!(
            "Waits under {ALWAYS_BRIEF} µs are {} of the waiting. Only the library sleeps in those, and `gpunap run` does not.",
            percent(shares.brief)
        ));
    }
    if profile.run.as_ref().is_some_and(|run| run.is_estimate) {
        notes.push("It has no GPU activity, so copies and frees are judged by their length. With nsys, add the report cuda_gpu_trace.".into());
    }
    notes
}
