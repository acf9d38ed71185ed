//! Reading what PyTorch writes that is not JSON.
//!
//! Its profiler prints each event from a template, and many versions escape nothing that they put into it. With
//! `with_stack=True`, a name holds a Windows path or a piece of source code, with any quote, backslash or control
//! character. The template still shows where such a text ends. Damage anywhere else is not mended.

use std::io::Read;

use memchr::{memchr, memchr_iter, memchr2_iter, memmem};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::field::{Args, Field};
use super::json::{Parsed, value};
use super::pytorch::{TraceEvent, is_call};

/// A name's closing quote is looked for at no more than this many places.
const TRIES: usize = 8;

/// What follows these tokens, which may have white space before them.
fn after<'a>(text: &'a [u8], tokens: &[&str]) -> Option<&'a [u8]> {
    tokens.iter().try_fold(text, |text, it| text.trim_ascii_start().strip_prefix(it.as_bytes()))
}

/// As much of a text as can lie within one of an event's values. That ends at a key that every event has once, or
/// at a zero, which no C string holds and a crash leaves in place of whole events.
fn own_text(text: &[u8]) -> &[u8] {
    let is_end = |at: &usize| {
        ["\0", "\"ph\":", "\"ts\":"].iter().any(|end| text[*at..].starts_with(end.as_bytes()))
    };
    &text[..memchr2_iter(b'"', 0, text).find(is_end).unwrap_or(text.len())]
}

/// The event at the start of a text, whose name or `args` are not valid.
pub(super) fn event(text: &[u8]) -> Option<Parsed<TraceEvent>> {
    let name = after(&text[memmem::find(text, b"\"name\"")?..], &["\"name\"", ":", "\""])?;
    let head = &text[..text.len() - name.len()];
    let precedes = |at: usize, key| after(&name[at + 1..], &[",", key, ":"]).is_some();
    let quotes = memchr_iter(b'"', own_text(name));
    let ends = quotes.filter(|&at| precedes(at, "\"pid\"") || precedes(at, "\"ph\""));
    ends.take(TRIES).find_map(|end| {
        let harmless = |&byte: &u8| if matches!(byte, ..b' ' | b'"' | b'\\') { b'_' } else { byte };
        let head: Vec<u8> = head.iter().copied().chain(name[..end].iter().map(harmless)).collect();
        let rest = &name[end..];
        streamed(head.chain(rest)).or_else(|| with_bad_args(&head, rest))
    })
}

fn streamed<T: DeserializeOwned>(text: impl Read) -> Option<Parsed<T>> {
    let mut values = serde_json::Deserializer::from_reader(text).into_iter();
    Some((values.next()?.ok()?, values.byte_offset()))
}

/// `args` hold stacks, threads' names and users' values. They come last, and the event closes on a line of its own.
fn with_bad_args(head: &[u8], rest: &[u8]) -> Option<Parsed<TraceEvent>> {
    let end = memmem::find(rest, b"\n  }")?;
    let (fields, args) = rest[..end].split_at(memmem::find(&rest[..end], b"\"args\":")?);
    let (mut event, _) = streamed::<TraceEvent>(head.chain(fields).chain(&b"\"args\":0}"[..]))?;
    // A CUDA call's `args` are only numbers, so nothing but damage spoils them.
    if is_call(&event.category()) || own_text(args).len() < args.len() {
        return None;
    }
    let arg = |key: &str| {
        Some(value::<Field>(&args[memmem::find(args, key.as_bytes())? + key.len()..]).ok()?.0)
    };
    event.args = Field::Args(Args {
        correlation: arg("\"correlation\":").and_then(|it| it.number()),
        bytes: arg("\"bytes\":").and_then(|it| it.number()),
        grid: arg("\"grid\":").and_then(|it| it.grid()),
    });
    Some((event, head.len() + end + b"\n  }".len()))
}

/// Passes a value beside the events, such as the export's own path or a user's metadata. Each is on one line.
pub(super) fn metadata(text: &[u8]) -> Option<Parsed<IgnoredAny>> {
    let close = match text.first()? {
        b'"' => b'"',
        b'[' => b']',
        b'{' => b'}',
        _ => return None,
    };
    let line = &text[1..memchr(b'\n', text).unwrap_or(text.len())];
    let inner = &line[..memchr::memrchr(close, line)?];
    memmem::find(inner, b"\"traceEvents\"").is_none().then_some((IgnoredAny, inner.len() + 2))
}
