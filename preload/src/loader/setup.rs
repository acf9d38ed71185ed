//! Setting the process up, at the library's start or at an earlier call from another library's.

use super::{glibc, symbol};
use crate::current;
use crate::process::{self, Process};

/// Only the first copy of the library acts, and only beside glibc, which NVIDIA's driver needs too.
#[inline]
pub fn start() -> &'static Process {
    process::start(|| {
        let acts = glibc::dlvsym().is_some() && symbol::is_first_copy();
        if acts {
            glibc::in_each_fork(process::forked);
            current::prepare_for_exits();
        }
        acts
    })
}
