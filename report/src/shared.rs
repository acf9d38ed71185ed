//! A ledger in memory that processes share.
//!
//! It is a System V segment that only its user may open, and that is marked for removal from the start.
//! Linux still lets others attach to it, and frees it when the last process lets go, however that ends. So it
//! takes no file and no descriptor of the program's.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Deref;
use std::ptr::{NonNull, null, null_mut};
use std::sync::atomic::Ordering::Relaxed;

use crate::Ledger;

/// The last byte is the version of the layout.
const MAGIC: u64 = u64::from_be_bytes(*b"gpunap\x00\x03");

/// A ledger, for as long as this process is attached to it. Its forks are attached too.
pub struct SharedLedger {
    id: i32,
    ledger: NonNull<Ledger>,
}

// SAFETY: a ledger holds only atomic integers.
unsafe impl Send for SharedLedger {}
// SAFETY: as above.
unsafe impl Sync for SharedLedger {}

impl SharedLedger {
    /// An empty one.
    ///
    /// # Errors
    /// If the system has no shared memory to give.
    pub fn create() -> io::Result<Self> {
        // SAFETY: the call takes no pointers.
        let id = unsafe { libc::shmget(libc::IPC_PRIVATE, size_of::<Ledger>(), 0o600) };
        if id < 0 {
            return Err(io::Error::last_os_error());
        }
        let shared = Self::attach(id, 0);
        // SAFETY: this command reads no buffer.
        unsafe { libc::shmctl(id, libc::IPC_RMID, null_mut()) };
        shared.inspect(|ledger| {
            ledger.magic.store(MAGIC, Relaxed);
            ledger.token.store(RandomState::new().hash_one(id), Relaxed);
        })
    }

    /// What another process can [`join`](Self::join) it by.
    pub fn address(&self) -> String {
        format!("{}:{:x}", self.id, self.token.load(Relaxed))
    }

    /// The ledger at an address. On another machine or in a container there is none.
    pub fn join(address: &str) -> Option<Self> {
        let shared = Self::attach(address.split(':').next()?.parse().ok()?, 0).ok()?;
        (shared.magic.load(Relaxed) == MAGIC && shared.address() == address).then_some(shared)
    }

    /// What the ledger in this segment says, if that is one and this user may read it.
    pub fn peek(id: i32) -> Option<Vec<crate::Process>> {
        let shared = Self::attach(id, libc::SHM_RDONLY).ok()?;
        (shared.magic.load(Relaxed) == MAGIC).then(|| shared.read())
    }

    fn attach(id: i32, flags: i32) -> io::Result<Self> {
        // SAFETY: the status is plain data that the call fills in, and the system chooses the address.
        unsafe {
            let mut status: libc::shmid_ds = std::mem::zeroed();
            if libc::shmctl(id, libc::IPC_STAT, &mut status) < 0 {
                return Err(io::Error::last_os_error());
            } else if status.shm_segsz != size_of::<Ledger>() {
                return Err(io::ErrorKind::InvalidData.into());
            }
            let address = Some(libc::shmat(id, null(), flags)).filter(|&at| at as isize != -1);
            let ledger = address.and_then(|at| NonNull::new(at.cast()));
            Ok(Self { id, ledger: ledger.ok_or_else(io::Error::last_os_error)? })
        }
    }
}

impl Deref for SharedLedger {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        // SAFETY: the segment is a ledger's size, is aligned to a page, and is attached until this is
        // dropped. Any contents are valid, and others may change them.
        unsafe { self.ledger.as_ref() }
    }
}

impl Drop for SharedLedger {
    fn drop(&mut self) {
        // SAFETY: it was attached here, and nothing borrows it any more.
        unsafe { libc::shmdt(self.ledger.as_ptr().cast()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_right_address_joins_a_ledger_and_only_while_it_is_in_use() {
        let ledger = SharedLedger::create().unwrap();
        let (id, address) = (ledger.id, ledger.address());
        SharedLedger::join(&address).unwrap().open(7, b"", None);
        assert_eq!(SharedLedger::peek(id).unwrap()[0].pid, 7);
        for wrong in [format!("{id}:0"), format!("{id}"), "/tmp/ledger".into(), String::new()] {
            assert!(SharedLedger::join(&wrong).is_none(), "{wrong}");
        }
        drop(ledger);
        assert!(SharedLedger::join(&address).is_none());
    }
}
