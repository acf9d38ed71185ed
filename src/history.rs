//! Keys and sizes for a program that names none: each wait is known by what its thread submitted before it.

/// A smaller copy takes no time to speak of.
const LARGE_COPY: u64 = 64 << 10;

/// Copying this many bytes counts as much as launching one block.
const BYTES_PER_BLOCK: u64 = 4 << 10;

/// The number of waits in a row that get keys of their own without anything being submitted.
const MAX_FOLLOWERS: u64 = 16;

/// The size of a copy, in the unit of a kernel's grid.
pub fn blocks_of_copy(bytes: u64) -> u64 {
    if bytes >= LARGE_COPY { bytes / BYTES_PER_BLOCK } else { 0 }
}

/// What is known of the work that a call waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work {
    /// A hash of what was submitted.
    pub key: u64,
    /// The sum of the submissions' sizes.
    pub size: Option<u64>,
}

impl Work {
    /// Work of which nothing is known but a name.
    pub fn named(name: u64) -> Self {
        Self { key: mix(mix(1, name), 0), size: None }
    }
}

fn mix(state: u64, value: u64) -> u64 {
    let mixed = (state ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ mixed >> 29
}

/// One thread's submissions since its last wait or, if there were none, the last that there were.
#[derive(Clone, Copy, Debug, Default)]
pub struct History {
    names: u64,
    size: u64,
    waits_since: u64,
}

impl History {
    /// That of a thread which has done nothing.
    pub const EMPTY: Self = Self { names: 0, size: 0, waits_since: 0 };

    /// Notes a kernel or a copy of so many blocks.
    #[inline]
    pub fn submitted(&mut self, name: u64, blocks: u64) {
        if self.waits_since > 0 {
            *self = Self::EMPTY;
        }
        self.names = mix(self.names.wrapping_add(1), name);
        self.size = self.size.saturating_add(blocks);
    }

    /// What a wait of this kind would be for.
    #[inline]
    pub fn work(&self, kind: u64) -> Work {
        let key = mix(mix(self.names, kind), self.waits_since);
        Work { key, size: Some(self.size).filter(|&size| size > 0) }
    }

    /// Notes a wait.
    #[inline]
    pub fn waited(&mut self) {
        self.waits_since = MAX_FOLLOWERS.min(self.waits_since + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn work_after(history: &mut History, launches: &[(u64, u64)]) -> Work {
        launches.iter().for_each(|&(kernel, blocks)| history.submitted(kernel, blocks));
        let work = history.work(0);
        history.waited();
        work
    }

    #[test]
    fn a_key_stands_for_the_kernels_since_the_last_wait() {
        let history = &mut History::default();
        let steps: [&[_]; 4] = [&[(8, 1024)], &[], &[(16, 1024)], &[(8, 1024), (8, 1024)]];
        let keys = steps.map(|launches| work_after(history, launches).key);
        assert_eq!(keys, steps.map(|launches| work_after(history, launches).key));
        assert_eq!(std::collections::HashSet::from(keys).len(), keys.len());
    }

    #[test]
    fn a_size_is_the_sum_of_the_grids_and_of_large_copies() {
        let [large, small] = [1 << 20, 8192].map(blocks_of_copy);
        let [first, second] = [1024, 2048].map(|blocks| {
            work_after(&mut History::default(), &[(1, large), (1, small), (8, blocks), (16, 1)])
        });
        assert_eq!((first.size, second.size, first.key), (Some(1281), Some(2305), second.key));
    }
}
