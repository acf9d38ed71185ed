//! CPU time and sleeps, as the system has counted them.

use std::time::Duration;

/// That of all this process's threads.
pub fn own_cpu() -> Duration {
    cpu_of(libc::RUSAGE_SELF)
}

/// That of the children that this process has waited for, and of theirs.
pub fn children_cpu() -> Duration {
    cpu_of(libc::RUSAGE_CHILDREN)
}

/// That of another process, unless it has gone.
pub fn cpu_of_process(pid: i32) -> Option<Duration> {
    // SAFETY: each call fills in plain data.
    unsafe {
        let (mut clock, mut time) = std::mem::zeroed();
        let is_read = libc::clock_getcpuclockid(pid, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0;
        is_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

/// How often this thread has gone to sleep. Losing its core to another does not count.
pub fn thread_sleeps() -> u64 {
    usage_of(libc::RUSAGE_THREAD).ru_nvcsw as u64
}

fn usage_of(who: i32) -> libc::rusage {
    // SAFETY: the call fills in plain data.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    }
}

fn cpu_of(who: i32) -> Duration {
    let usage = usage_of(who);
    let micros = |time: libc::timeval| time.tv_sec * 1_000_000 + time.tv_usec;
    Duration::from_micros((micros(usage.ru_utime) + micros(usage.ru_stime)) as u64)
}
