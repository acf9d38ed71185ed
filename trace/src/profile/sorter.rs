//! Sorting more events than memory may hold.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use bytemuck::{CheckedBitPattern, NoUninit};

/// This many events, of up to 28 MiB, are sorted in memory. Each such batch then goes to a temporary file.
const BATCH: usize = 1 << 19;

pub(super) type Rank = (i64, i64, i64);

pub(super) struct Sorter<T> {
    rank: fn(&T) -> Rank,
    batch: Vec<T>,
    files: Vec<BufReader<File>>,
}

impl<T: Ord + NoUninit + CheckedBitPattern> Sorter<T> {
    pub fn by(rank: fn(&T) -> Rank) -> Self {
        Self { rank, batch: Vec::new(), files: Vec::new() }
    }

    pub fn push(&mut self, event: T) -> io::Result<()> {
        self.batch.push(event);
        if self.batch.len() == BATCH {
            self.spill().map_err(|error| {
                io::Error::other(format!("cannot sort it in a temporary file: {error}"))
            })?;
        }
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        self.batch.sort_unstable_by_key(self.rank);
        let mut file = tempfile::tempfile()?;
        file.write_all(bytemuck::cast_slice(&self.batch))?;
        file.rewind()?;
        self.files.push(BufReader::new(file));
        self.batch.clear();
        Ok(())
    }

    /// Visits the events in order.
    pub fn drain(self, mut visit: impl FnMut(T) -> io::Result<()>) -> io::Result<()> {
        let Self { rank, mut batch, files } = self;
        batch.sort_unstable_by_key(rank);
        let mut sources: Vec<Box<dyn Read>> = vec![Box::new(bytemuck::cast_slice(&batch))];
        sources.extend(files.into_iter().map(|file| Box::new(file) as Box<dyn Read>));
        let (count, mut firsts) = (sources.len(), BinaryHeap::new());
        let mut bytes = vec![0; size_of::<T>()];
        let mut next = |index: usize| {
            let event = read(&mut sources[index], &mut bytes)?;
            io::Result::Ok(event.map(|event| Reverse((rank(&event), event, index))))
        };
        for index in 0..count {
            firsts.extend(next(index)?);
        }
        while let Some(Reverse((_, event, index))) = firsts.pop() {
            visit(event)?;
            firsts.extend(next(index)?);
        }
        Ok(())
    }
}

fn read<T: CheckedBitPattern>(source: &mut impl Read, bytes: &mut [u8]) -> io::Result<Option<T>> {
    match source.read_exact(bytes) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        result => result.map(|()| bytemuck::checked::try_pod_read_unaligned(bytes).ok()),
    }
}
