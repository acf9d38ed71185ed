//! Containing a panic.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Blows at the first panic, for good.
pub struct Fuse(AtomicBool);

impl Fuse {
    pub const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    pub fn has_blown(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Runs the code. The first panic is told to `say`.
    #[inline]
    pub fn run<T>(&self, code: impl FnOnce() -> T, say: impl FnOnce(&str)) -> Option<T> {
        panic::catch_unwind(AssertUnwindSafe(code)).map(Some).unwrap_or_else(|panic| {
            if !self.0.swap(true, Relaxed) {
                say(&complaint(&*panic));
            }
            None
        })
    }
}

#[cold]
fn complaint(panic: &dyn Any) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    format!("internal error ({text}); leaving all further waits to the driver")
}

#[cfg(test)]
mod tests {
    use super::Fuse;

    #[test]
    fn a_panic_blows_the_fuse_and_is_told_once() {
        let (fuse, mut said) = (Fuse::new(), String::new());
        assert_eq!(fuse.run(|| 1, |text| said += text), Some(1));
        assert!(!fuse.has_blown());
        for round in 1..=2 {
            assert_eq!(fuse.run::<()>(|| panic!("round {round}"), |text| said += text), None);
        }
        assert!(fuse.has_blown());
        assert_eq!(said, "internal error (round 1); leaving all further waits to the driver");
    }
}
