//! A ledger in memory that processes share.
//!
//! It is a System V segment that only its user may open, and that is marked for removal from the start.
//! Linux still lets others attach to it, and frees it when the last process lets go, however that ends. So it
//! takes no file and no descriptor of the program's.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::ptr::{NonNull, null, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread;

use super::ancestors::own_start;
use super::{Ledger, Mode, nanos_now};

/// The last byte is the version of the layout.
const MAGIC: u64 = u64::from_be_bytes(*b"gpunap\x00\x06");

/// A ledger, for as long as this process is attached to it. Its forks are attached too.
pub struct SharedLedger {
    id: i32,
    creator: i32,
    ledger: NonNull<Ledger>,
}

// SAFETY: a ledger holds only atomic integers.
unsafe impl Send for SharedLedger {}
// SAFETY: as above.
unsafe impl Sync for SharedLedger {}

impl SharedLedger {
    /// The bytes of its segment.
    pub const SIZE: usize = size_of::<Ledger>();

    /// An empty one, for a job of this name.
    ///
    /// # Errors
    /// If the system has no shared memory to give.
    pub fn create(command: &str, mode: Mode) -> io::Result<Self> {
        // SAFETY: the sets are plain data, and the other calls take no buffer.
        let shared = unsafe {
            // A signal that ended the process before the segment is marked would leave that behind.
            let (mut all, mut before) = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
            let id = libc::shmget(libc::IPC_PRIVATE, Self::SIZE, 0o600);
            let shared = if id < 0 { Err(io::Error::last_os_error()) } else { Self::attach(id) };
            libc::shmctl(id, libc::IPC_RMID, null_mut());
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
            shared
        };
        shared.inspect(|ledger| {
            ledger.token.store(RandomState::new().hash_one(0), Relaxed);
            ledger.creator_start.store(own_start(), Relaxed);
            ledger.started.store(nanos_now(), Relaxed);
            ledger.command.set(command);
            ledger.switches.start_in(mode);
            ledger.magic.store(MAGIC, Release);
        })
    }

    /// Keeps the ledger alive for as long as this program and its forks run, with one page of their address space. The
    /// whole would count against their limits, such as that on locked memory. Gives its address.
    pub fn keep(self) -> String {
        let (page, address) = (page_size(), self.address());
        // SAFETY: the range lies within the mapping, which is never used or detached after this.
        unsafe { libc::munmap(self.ledger.as_ptr().byte_add(page).cast(), Self::SIZE - page) };
        std::mem::forget(self);
        address
    }

    /// What another process can [`join`](Self::join) it by.
    pub fn address(&self) -> String {
        format!("{}:{:x}", self.id, self.token.load(Relaxed))
    }

    /// The ledger at an address, of which anything from an `@` on is ignored. There is none for another user, on
    /// another machine or in a container.
    pub fn join(address: &str) -> Option<Self> {
        let address = address.split('@').next()?;
        Self::at(address.split(':').next()?.parse().ok()?).filter(|it| it.address() == address)
    }

    /// The ledger in this segment, if that is one and this user may open it.
    pub(super) fn at(id: i32) -> Option<Self> {
        let is_fit = |status: &libc::shmid_ds| status.shm_segsz == Self::SIZE;
        let mut shared = status(id).filter(is_fit).and_then(|_| Self::attach(id).ok())?;
        // Until it was attached, the id could have come to mean another segment.
        shared.creator = status(id).filter(is_fit)?.shm_cpid;
        (shared.magic.load(Acquire) == MAGIC).then_some(shared)
    }

    /// Whether this process's user made it. Root can open anybody's, and whoever made one can switch its job.
    pub(super) fn is_this_users(&self) -> bool {
        // SAFETY: the call takes nothing and cannot fail.
        status(self.id).is_some_and(|it| it.shm_perm.cuid == unsafe { libc::geteuid() })
    }

    /// The process that made it.
    pub fn creator(&self) -> i32 {
        self.creator
    }

    /// The ledger in a segment, for a process that is not part of its job and counts nothing. A job's processes are
    /// known by the shape of their mapping, so this one's last page is made read-only.
    pub fn visit(id: i32) -> Option<Self> {
        let (shared, page) = (Self::at(id)?, page_size());
        // SAFETY: the page lies within the mapping, and holds only counts.
        let status = unsafe {
            let last = shared.ledger.as_ptr().byte_add((Self::SIZE - 1) / page * page);
            libc::mprotect(last.cast(), page, libc::PROT_READ)
        };
        (status == 0).then_some(shared)
    }

    /// The same for a segment in this IPC namespace. Another thread enters that, since there may be no way back.
    pub fn in_container(namespace: &File, id: i32) -> Option<Self> {
        // SAFETY: the call takes no pointers.
        let enter = || unsafe { libc::setns(namespace.as_raw_fd(), libc::CLONE_NEWIPC) } == 0;
        thread::scope(|scope| {
            let visit = || enter().then(|| Self::visit(id))?;
            thread::Builder::new().spawn_scoped(scope, visit).ok()?.join().ok()?
        })
    }

    /// The segment's size is for the caller to check.
    fn attach(id: i32) -> io::Result<Self> {
        // SAFETY: the system chooses the address.
        let address = Some(unsafe { libc::shmat(id, null(), 0) }).filter(|&at| at as isize != -1);
        let ledger = address.and_then(|at| NonNull::new(at.cast()));
        let ledger = ledger.ok_or_else(io::Error::last_os_error)?;
        Ok(Self { id, creator: std::process::id() as i32, ledger })
    }
}

fn page_size() -> usize {
    // SAFETY: the call takes no pointers.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn status(id: i32) -> Option<libc::shmid_ds> {
    // SAFETY: the status is plain data that the call fills in.
    unsafe {
        let mut status: libc::shmid_ds = std::mem::zeroed();
        (libc::shmctl(id, libc::IPC_STAT, &mut status) == 0).then_some(status)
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
    use crate::Identity;

    #[test]
    fn only_the_right_address_joins_a_ledger_and_only_while_it_is_in_use() {
        let ledger = SharedLedger::create("job", Mode::Nap).unwrap();
        let (id, address) = (ledger.id, ledger.address());
        SharedLedger::join(&address).unwrap().open(Identity { pid: 7, ..Identity::default() });
        assert_eq!(SharedLedger::visit(id).unwrap().read()[0].identity.pid, 7);
        for wrong in [format!("{id}:0"), format!("{id}"), "/tmp/ledger".into(), String::new()] {
            assert!(SharedLedger::join(&wrong).is_none(), "{wrong}");
        }
        drop(ledger);
        assert!(SharedLedger::join(&address).is_none());
    }
}
