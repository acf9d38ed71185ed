//! Which copies wait for their stream before they return.
//!
//! The rules are those that the driver documents, as far as they held on an H100. An asynchronous
//! copy *from* pageable memory blocks only past a size of the driver's choosing, so it is left alone.

use gpunap_protocol::Kind;

use crate::driver::{self, Handle, Memory, SUCCESS, Status};
use crate::history::Submission;
use crate::thread;
use crate::watch::Target;

const HOST: u32 = 1;
const UNIFIED: u32 = 4;

/// An end of a copy is an address that may be the host's, or `None` for one that is the device's.
#[derive(Clone, Copy, Default)]
pub struct Copy {
    to: Option<usize>,
    from: Option<usize>,
    bytes: usize,
}

impl Copy {
    pub fn between(to: Option<usize>, from: Option<usize>, bytes: usize) -> Self {
        Self { to, from, bytes }
    }

    /// A synchronous copy blocks unless it stays on the device.
    pub fn make(self, stream: Handle, real: impl FnOnce() -> Status) -> Status {
        let mut ends = [self.to, self.from].into_iter().flatten().filter_map(driver::memory_at);
        self.run(ends.any(|memory| memory != Memory::Device), stream, real)
    }

    /// An asynchronous copy blocks if it goes to pageable memory.
    pub fn queue(self, stream: Handle, real: impl FnOnce() -> Status) -> Status {
        self.run(self.to.and_then(driver::memory_at) == Some(Memory::Pageable), stream, real)
    }

    fn run(self, blocks: bool, stream: Handle, real: impl FnOnce() -> Status) -> Status {
        if self.bytes == 0 {
            return real();
        }
        if blocks {
            return thread::wait(Kind::Copy, Target::Stream(stream), real);
        }
        let status = real();
        if status == SUCCESS {
            thread::submitted(Submission::copy(self.bytes, stream));
        }
        status
    }
}

/// The part that describes one end, in both of the driver's structures.
#[repr(C)]
struct End {
    memory_type: u32,
    host: usize,
    device: usize,
    _array: usize,
}

impl End {
    fn address(&self) -> Option<usize> {
        match self.memory_type {
            HOST => Some(self.host),
            UNIFIED => Some(self.device),
            _ => None,
        }
    }
}

/// A `CUDA_MEMCPY2D` or `CUDA_MEMCPY3D`, which differ only in the lengths of their arrays.
#[repr(C)]
pub struct Layout<const BEFORE: usize, const AFTER: usize, const AXES: usize> {
    _from_offsets: [usize; BEFORE],
    from: End,
    _from_strides: [usize; AFTER],
    _to_offsets: [usize; BEFORE],
    to: End,
    _to_strides: [usize; AFTER],
    extent: [usize; AXES],
}

pub type Copy2d = Layout<2, 1, 2>;
pub type Copy3d = Layout<4, 3, 3>;

pub trait Shaped {
    fn copy(self) -> Copy;
}

impl<const B: usize, const A: usize, const N: usize> Shaped for Option<&Layout<B, A, N>> {
    fn copy(self) -> Copy {
        self.map_or_else(Copy::default, |layout| {
            let bytes = layout.extent.into_iter().fold(1, usize::saturating_mul);
            Copy::between(layout.to.address(), layout.from.address(), bytes)
        })
    }
}
