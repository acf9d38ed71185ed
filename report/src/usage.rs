//! CPU time, as the system has counted it.

use std::time::Duration;

/// That of all this process's threads.
pub fn own_cpu() -> Duration {
    cpu_of(libc::RUSAGE_SELF)
}

/// That of the children that this process has waited for, and of theirs.
pub fn children_cpu() -> Duration {
    cpu_of(libc::RUSAGE_CHILDREN)
}

fn cpu_of(who: i32) -> Duration {
    // SAFETY: the call fills in plain data.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    };
    let micros = |time: libc::timeval| time.tv_sec * 1_000_000 + time.tv_usec;
    Duration::from_micros((micros(usage.ru_utime) + micros(usage.ru_stime)) as u64)
}
