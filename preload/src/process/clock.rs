//! The time in microseconds. It is that of the clock which the driver reads, so that a look needs no read of ours.

pub const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC_RAW;

#[inline]
pub fn micros(time: &libc::timespec) -> f64 {
    time.tv_sec as f64 * 1e6 + time.tv_nsec as f64 * 1e-3
}

#[inline]
pub fn now() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one time.
    unsafe { libc::clock_gettime(CLOCK, &mut time) };
    micros(&time)
}
