//! State that threads share, and that a `fork` cannot leave locked.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, TryLockError};

pub struct Locked<T> {
    value: Mutex<T>,
    /// The process that first used it.
    process: AtomicU32,
}

impl<T> Locked<T> {
    pub const fn new(value: T) -> Self {
        Self { value: Mutex::new(value), process: AtomicU32::new(0) }
    }

    /// Gives `None` in a child whose parent held the lock at the fork. Such a child cannot use CUDA.
    pub fn with<R>(&self, act: impl FnOnce(&mut T) -> R) -> Option<R> {
        if self.process.load(Relaxed) == 0 {
            self.process.store(std::process::id(), Relaxed);
        }
        let mut value = match self.value.try_lock() {
            Ok(value) => value,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) if self.process.load(Relaxed) != std::process::id() => {
                return None;
            }
            Err(TryLockError::WouldBlock) => {
                self.value.lock().unwrap_or_else(PoisonError::into_inner)
            }
        };
        Some(act(&mut value))
    }
}
