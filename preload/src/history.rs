//! What a thread has submitted, which gives each wait its key.

use crate::driver::Handle;

/// A smaller copy takes no time to speak of, so the work before it is what a wait is for.
const LARGE_COPY: usize = 64 << 10;

/// The number of waits in a row that get keys of their own without anything being submitted.
const MAX_FOLLOWERS: u64 = 16;

#[derive(Clone, Copy)]
pub struct Submission {
    /// What it is, and about how large.
    print: u64,
    pub stream: Handle,
    pub takes_time: bool,
}

impl Submission {
    pub fn kernel(kernel: Handle, grid: [u32; 3], stream: Handle) -> Self {
        let blocks = grid.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        Self { print: mix(kernel.0 as u64, magnitude(blocks)), stream, takes_time: true }
    }

    /// Something that takes a place in the queue, and no time of its own.
    pub fn other(stream: Handle) -> Self {
        Self::copy(0, stream)
    }

    pub fn copy(bytes: usize, stream: Handle) -> Self {
        let takes_time = bytes >= LARGE_COPY;
        Self { print: if takes_time { magnitude(bytes as u64) } else { 1 }, stream, takes_time }
    }
}

/// A size to within a quarter. Work that grows slowly then keeps its key, and is followed as drift.
fn magnitude(size: u64) -> u64 {
    u64::from((size as f32).to_bits() >> 21)
}

fn mix(state: u64, value: u64) -> u64 {
    (state.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[derive(Default)]
pub struct History {
    /// The submissions since the last wait or, if there were none, the last that there were.
    print: u64,
    waits_since: u64,
    /// The number of submissions since the last call that may have waited.
    pub submissions: u32,
}

impl History {
    pub fn submitted(&mut self, submission: Submission) {
        let before = if std::mem::take(&mut self.waits_since) > 0 { 0 } else { self.print };
        self.print = mix(before, submission.print);
        self.submissions = self.submissions.saturating_add(1);
    }

    /// The key of a call that is known only by its kind and size. Of many in a row, only the first waits.
    pub fn key_of_size(&self, kind: u64, bytes: usize) -> u64 {
        mix(mix(1 + u64::from(self.submissions > 0), kind), magnitude(bytes as u64)) | 1
    }

    /// The key of a loop of queries, which stays the same throughout.
    pub fn key_of_loop(&self) -> u64 {
        mix(self.print, self.waits_since)
    }

    /// Begins a wait of some kind, and returns its key.
    pub fn key(&mut self, kind: u64) -> u64 {
        self.waits_since = (self.waits_since + 1).min(MAX_FOLLOWERS);
        mix(mix(self.print, kind), self.waits_since) | 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STREAM: Handle = Handle(0x100);

    fn key_after(history: &mut History, launches: &[(usize, u32)]) -> u64 {
        for &(kernel, blocks) in launches {
            history.submitted(Submission::kernel(Handle(kernel), [blocks, 1, 1], STREAM));
        }
        history.key(0)
    }

    #[test]
    fn a_key_stands_for_the_kernels_and_rough_sizes_since_the_last_wait() {
        let history = &mut History::default();
        let steps: [&[_]; 5] =
            [&[(8, 1024)], &[], &[(16, 1024)], &[(8, 2048)], &[(8, 1024), (8, 1024)]];
        let keys = steps.map(|launches| key_after(history, launches));
        assert_eq!(keys, steps.map(|launches| key_after(history, launches)));
        assert_eq!(std::collections::HashSet::from(keys).len(), keys.len());
        assert_eq!(key_after(history, &[(8, 1100)]), keys[0]);
    }
}
