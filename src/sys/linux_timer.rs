//! Linux: a timerfd in tokio's reactor. tokio's own timer wakes a millisecond late.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::{Duration, Instant};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::runtime::{Handle, Id};

use super::linux::timespec;
use super::runtime::in_runtime;

/// The timer is made at the first sleep, and again in each other runtime: the one that it is
/// registered with may have stopped.
#[derive(Default)]
pub(crate) struct TaskTimer(Option<(Id, AsyncFd<OwnedFd>)>);

fn check(status: i32) -> io::Result<i32> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}

fn new_timer() -> io::Result<AsyncFd<OwnedFd>> {
    let flags = libc::TFD_NONBLOCK | libc::TFD_CLOEXEC;
    // SAFETY: the call takes no pointers, and a descriptor that it returns is ours alone.
    let timer =
        unsafe { OwnedFd::from_raw_fd(check(libc::timerfd_create(libc::CLOCK_MONOTONIC, flags))?) };
    // Its successor needs a recent tokio. What it is deprecated for cannot happen to an `OwnedFd`.
    #[allow(deprecated)]
    in_runtime(|| AsyncFd::with_interest(timer, Interest::READABLE))?
}

impl TaskTimer {
    /// The most, in microseconds, that the timer itself is late on a slow virtual machine.
    pub fn most_late(length: f64) -> f64 {
        20.0 + 2.0 * length.sqrt()
    }
    pub async fn sleep(&mut self, length: Duration) -> io::Result<()> {
        let runtime = Handle::try_current().map_err(io::Error::other)?.id();
        let (_, timer) = match self.0.take().filter(|timer| timer.0 == runtime) {
            Some(timer) => self.0.insert(timer),
            None => self.0.insert((runtime, new_timer()?)),
        };
        // Zero would disarm the timer.
        let it_value = timespec(length.max(Duration::from_nanos(1)));
        let once = libc::itimerspec { it_value, it_interval: timespec(Duration::ZERO) };
        let start = Instant::now();
        // SAFETY: the descriptor is open, and the call only reads `once`.
        check(unsafe { libc::timerfd_settime(timer.as_raw_fd(), 0, &once, std::ptr::null_mut()) })?;
        // Arming resets the timer's count, so nothing need be read. A stale signal, from a sleep that
        // was dropped, is told by the time.
        loop {
            timer.readable().await?.clear_ready();
            if start.elapsed() >= length {
                return Ok(());
            }
        }
    }
}
