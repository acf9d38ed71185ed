//! What a call of the program's means for its waits. Each API has one table.

pub mod cuda;
pub mod opencl;

use std::ffi::CStr;

use gpunap::internals::blocks_of_copy;
use gpunap_report::Kind;

fn is_named(path: &CStr, start: &[u8]) -> bool {
    path.to_bytes().rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(start))
}

/// A call that may wait, submit work, or both.
#[derive(Clone, Copy)]
pub struct Call {
    pub kind: Kind,
    pub submission: Option<Submission>,
    /// Whether it may take long for work of its own on the CPU, before, between or after its waits.
    pub may_work: bool,
    /// Whether it waits for an event, and so perhaps for only a part of the queued work.
    pub is_event: bool,
}

#[derive(Clone, Copy)]
pub struct Submission {
    pub name: u64,
    pub blocks: u64,
}

impl Call {
    pub fn wait(kind: Kind) -> Self {
        Self { kind, submission: None, may_work: kind == Kind::Free, is_event: kind == Kind::Event }
    }

    pub fn launch(kernel: usize, grid: [u32; 3]) -> Self {
        let blocks = grid.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        let submission = Some(Submission { name: kernel as u64, blocks });
        Self { submission, ..Self::wait(Kind::Launch) }
    }

    /// Whether it waits depends on the memory at its ends, which only the driver knows.
    pub fn copy(bytes: Option<usize>) -> Self {
        let blocks = bytes.map(|bytes| blocks_of_copy(bytes as u64));
        let submission = Some(Submission { name: 1, blocks: blocks.unwrap_or(0) });
        Self { submission, may_work: blocks != Some(0), ..Self::wait(Kind::Copy) }
    }

    /// Whether it is a wait even if the work is done already.
    pub fn is_synchronize(self) -> bool {
        self.submission.is_none() && self.kind != Kind::Free
    }
}
