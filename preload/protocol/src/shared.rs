//! Ledgers in memory that several processes share. A process that is killed has still counted.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use crate::Ledger;

impl Ledger {
    /// The ledger in a file, which must be empty or hold one already.
    ///
    /// # Errors
    /// If the file cannot be opened or mapped, or holds something else.
    pub fn in_file(path: &Path) -> io::Result<&'static Self> {
        let file = File::options().read(true).write(true).open(path)?;
        match file.metadata()?.len() as usize {
            0 => file.set_len(size_of::<Self>() as u64)?,
            length if length == size_of::<Self>() => {}
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
        map(0, file.as_raw_fd())
    }

    /// A new ledger for this process and those that it forks.
    ///
    /// # Errors
    /// If there is no memory for it.
    pub fn for_forks() -> io::Result<&'static Self> {
        map(libc::MAP_ANONYMOUS, -1)
    }
}

fn map(flags: i32, descriptor: i32) -> io::Result<&'static Ledger> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | flags);
    // SAFETY: the mapping is new, aligned to a page and never unmapped. A ledger holds only atomic
    // integers, so any contents are valid, and others may change them.
    unsafe {
        match libc::mmap(std::ptr::null_mut(), size_of::<Ledger>(), access, flags, descriptor, 0) {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            address => Ok(&*address.cast()),
        }
    }
}
