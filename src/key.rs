//! The name of one kind of work.

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::panic::Location;

/// Names one kind of work, such as a kernel. Each key is learned and counted separately.
///
/// Make one from a string or a `u64`. A wait without a key is keyed by its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key<'a>(pub(crate) Source<'a>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source<'a> {
    Name(&'a str),
    Number(u64),
    /// Where `from_fn` was called.
    Site(&'static Location<'static>),
    /// A driver handle within a context, since the default streams' handles are the same in all.
    #[cfg(feature = "cuda")]
    Handle {
        kind: &'static str,
        handle: usize,
        context: usize,
    },
}

impl Key<'_> {
    /// What the key is filed under. A collision would only merge two forecasts.
    pub(crate) fn id(self) -> u64 {
        let mut hasher = DefaultHasher::new();
        match self.0 {
            Source::Name(name) => name.hash(&mut hasher),
            Source::Number(number) => number.hash(&mut hasher),
            Source::Site(site) => (std::ptr::from_ref(site), 0_u8).hash(&mut hasher),
            #[cfg(feature = "cuda")]
            Source::Handle { handle, context, .. } => (handle, context).hash(&mut hasher),
        }
        hasher.finish()
    }
}

impl<'a> From<&'a str> for Key<'a> {
    fn from(name: &'a str) -> Self {
        Self(Source::Name(name))
    }
}

impl<'a> From<&'a String> for Key<'a> {
    fn from(name: &'a String) -> Self {
        Self(Source::Name(name))
    }
}

impl From<u64> for Key<'_> {
    fn from(number: u64) -> Self {
        Self(Source::Number(number))
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Source::Name(name) => f.pad(name),
            Source::Number(number) => write!(f, "{number}"),
            Source::Site(site) => write!(f, "{}:{}", site.file(), site.line()),
            #[cfg(feature = "cuda")]
            Source::Handle { kind, handle, .. } => write!(f, "{kind} {handle:#x}"),
        }
    }
}

/// A map from the ids of keys, which are hashes already.
pub(crate) type ById<T> = HashMap<u64, T, BuildHasherDefault<IdHasher>>;

#[derive(Default)]
pub(crate) struct IdHasher(u64);

impl Hasher for IdHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |id, &byte| id << 8 | u64::from(byte));
    }

    fn write_u64(&mut self, id: u64) {
        self.0 = id;
    }
}
