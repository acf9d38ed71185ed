//! How `gpunap run --record` writes the cells of a row.

/// The kinds of call.
pub(crate) const KINDS: [&str; 8] =
    ["stream", "event", "context", "copy", "free", "launch", "opencl", "other"];

/// The place of a name in [`KINDS`].
pub(crate) fn kind(name: &str) -> Option<usize> {
    KINDS.iter().position(|kind| kind.eq_ignore_ascii_case(name))
}

/// The same for a key such as `launch-00c0ffee`. A user's own key has no kind.
pub(crate) fn kind_of_key(key: &str) -> Option<usize> {
    let (name, digits) = key.split_once('-')?;
    kind(name).filter(|_| digits.len() == 8 && digits.bytes().all(|it| it.is_ascii_hexdigit()))
}

/// Whether a duration lacks the one decimal that the recorder gives it.
pub(crate) fn is_cut(key: &str, duration: &str) -> bool {
    kind_of_key(key).is_some()
        && duration.trim_end_matches('.').bytes().all(|it| it.is_ascii_digit())
}
