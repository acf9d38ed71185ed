//! A CUDA call or a piece of GPU activity, whichever profiler saw it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use bytemuck::{CheckedBitPattern, NoUninit};
use gpunap::internals::blocks_of_copy;

#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, NoUninit, CheckedBitPattern,
)]
#[repr(u8)]
pub(super) enum Kind {
    /// A kernel, a copy or a fill, as the GPU ran it.
    #[default]
    Activity,
    Stream,
    Event,
    Context,
    Copy,
    AsyncCopy,
    Free,
    Launch,
}

/// What a copy goes between.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, NoUninit, CheckedBitPattern)]
#[repr(u8)]
pub(super) enum Ends {
    #[default]
    Other,
    Devices,
    FromPageable,
    ToPageable,
}

/// Times are in nanoseconds.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub(super) struct Event {
    pub start: i64,
    pub end: i64,
    /// The number that a call shares with its activity, or zero.
    pub correlation: i64,
    /// When its activity ended, or zero if it has none.
    pub gpu_end: i64,
    /// What it submitted.
    pub print: u64,
    /// The blocks that it submitted, or zero if that is not known.
    pub size: u64,
    pub thread: u32,
    pub kind: Kind,
    pub ends: Ends,
    pub is_driver: bool,
    /// Events go to files as their bytes, so they may have no gap.
    pub _padding: u8,
}

pub(super) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// A function's name less `cuda` or `cu`, and less suffixes such as `_ptsz_v7000`; and whether it is the driver's.
pub(super) fn cuda_function(name: &str) -> Option<(&str, bool)> {
    let rest = name.split('_').next()?.strip_prefix("cu")?;
    let (rest, is_driver) = rest.strip_prefix("da").map_or((rest, true), |rest| (rest, false));
    rest.starts_with(char::is_uppercase).then_some((rest, is_driver))
}

impl Event {
    /// A call, if its function waits or submits work.
    pub fn call(name: &str) -> Option<Self> {
        let (function, is_driver) = cuda_function(name)?;
        let starts = |starts: &[&str]| starts.iter().any(|start| function.starts_with(start));
        let kind = match function {
            "StreamSynchronize" => Kind::Stream,
            "EventSynchronize" => Kind::Event,
            "DeviceSynchronize" | "ThreadSynchronize" | "CtxSynchronize" => Kind::Context,
            "Free"
            | "FreeHost"
            | "FreeArray"
            | "FreeMipmappedArray"
            | "HostUnregister"
            | "MemFree"
            | "MemFreeHost"
            | "ArrayDestroy"
            | "MipmappedArrayDestroy"
            | "MemHostUnregister"
            | "IpcCloseMemHandle" => Kind::Free,
            _ if starts(&["Launch", "GraphLaunch", "Memset"]) => Kind::Launch,
            _ if !starts(&["Memcpy"]) => return None,
            _ if function.contains("Async") || function.contains("Peer") => Kind::AsyncCopy,
            _ => Kind::Copy,
        };
        let ends = if function.contains("DtoD") { Ends::Devices } else { Ends::Other };
        Some(Self { kind, ends, is_driver, print: hash(function), ..Self::default() })
    }

    pub fn kernel(name: &str, grid: Option<[u64; 3]>) -> Self {
        let blocks = grid.map(|grid| grid.into_iter().fold(1, u64::saturating_mul));
        Self { print: hash(name), size: blocks.unwrap_or(0), ..Self::default() }
    }

    /// A copy or a fill, with the profiler's words for the memory at its ends.
    pub fn copy(from: &str, to: &str, bytes: Option<u64>) -> Self {
        let is = |end: &str, memory| end.eq_ignore_ascii_case(memory);
        let ends = match () {
            _ if is(to, "pageable") => Ends::ToPageable,
            _ if is(from, "pageable") => Ends::FromPageable,
            _ if is(from, "device") && is(to, "device") => Ends::Devices,
            _ => Ends::Other,
        };
        Self { ends, size: bytes.map_or(0, blocks_of_copy), ..Self::default() }
    }

    /// Adds some activity to what it submitted. A graph's kernels may run in any order, so that leaves no mark.
    pub fn absorb(&mut self, activity: &Self) {
        self.print = self.print.wrapping_add(activity.print);
        self.size = self.size.saturating_add(activity.size);
        self.gpu_end = self.gpu_end.max(activity.gpu_end);
        self.ends = self.ends.max(activity.ends);
    }

    pub fn length(&self) -> i64 {
        self.end - self.start
    }

    /// Whether this is the driver's call by which the runtime carried out `outer`.
    pub fn is_within(&self, outer: &Self) -> bool {
        self.is_driver
            && !outer.is_driver
            && self.thread == outer.thread
            && (self.start < outer.end || self.end <= outer.end)
    }
}
