//! Thread-locals that are reached without the loader, whose way of finding them may allocate.

use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::LocalKey;

/// Its value has no destructor, and so lasts as long as its thread.
pub struct Local<T: 'static> {
    key: &'static LocalKey<T>,
    /// How far it lies from its thread's own address, or zero if that is not fixed.
    offset: AtomicUsize,
}

impl<T> Local<T> {
    pub const fn new(key: &'static LocalKey<T>) -> Self {
        assert!(!std::mem::needs_drop::<T>());
        Self { key, offset: AtomicUsize::new(0) }
    }

    /// # Safety
    /// The program must have been started with this library. Only then is the offset the same in every thread.
    pub unsafe fn fix(&self) {
        self.offset.store(self.ask_loader().wrapping_sub(this_thread()), Relaxed);
    }

    #[inline(always)]
    pub fn with<R>(&self, act: impl FnOnce(&T) -> R) -> R {
        let address = match self.offset.load(Relaxed) {
            0 => self.ask_loader(),
            offset => this_thread().wrapping_add(offset),
        };
        // SAFETY: either is the address of this thread's own.
        act(unsafe { &*(address as *const T) })
    }

    /// Inlined, the question could be asked ahead of the branch that avoids it.
    #[inline(never)]
    fn ask_loader(&self) -> usize {
        self.key.with(|it| ptr::from_ref(it) as usize)
    }
}

#[inline(always)]
fn this_thread() -> usize {
    let address;
    // SAFETY: this only reads the thread pointer, which the platform's ABI defines.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:0", out(reg) address, options(nostack, readonly));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) address, options(nostack, nomem));
    }
    address
}
