//! Passing the time of a wait as NVIDIA's driver does: with a call of the C library for each look.
//!
//! The device's own time is read past the library's imports, since a GPU needs no such call.

use std::time::Duration;

/// The device is asked this often. That takes far longer than a real look does, above all under emulation.
const BETWEEN_QUERIES: Duration = Duration::from_micros(20);

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Clock,
    ClockAndYield,
    Yield,
    Block,
}

/// Waits until the work is done, and returns whether the thread spun without ever being put to sleep.
pub fn until(way: Way, mut is_done: impl FnMut() -> bool) -> bool {
    let is_seen = std::env::var_os("STANDIN_UNSEEN").is_none();
    let (mut opened, mut read, mut has_slept) = ([0; 2], [0; 2], way == Way::Block);
    let reads_clock = is_seen && matches!(way, Way::Clock | Way::ClockAndYield);
    let yields = is_seen && matches!(way, Way::Yield | Way::ClockAndYield);
    let (mut before, mut query_at) = (system::switches_and_faults(), now() + BETWEEN_QUERIES);
    if reads_clock {
        system::read_clock(&mut opened);
    }
    loop {
        if reads_clock {
            system::read_clock(&mut read);
        }
        if yields {
            std::thread::yield_now();
        }
        if way == Way::Block || cfg!(windows) {
            std::thread::sleep(BETWEEN_QUERIES);
        }
        if now() >= query_at {
            // A fault on a page that the system has taken away also gives up the core.
            let (switches, faults) = system::switches_and_faults();
            has_slept |= switches > before.0 && faults == before.1;
            if is_done() {
                return !has_slept;
            }
            (before, query_at) = (system::switches_and_faults(), now() + BETWEEN_QUERIES);
        }
    }
}

pub use system::now;

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::c_char;
    use std::sync::LazyLock;
    use std::time::Duration;

    const MONOTONIC_RAW: i32 = 4;
    const OF_THREAD: i32 = 1;
    /// The words of a `struct rusage` that count voluntary switches, and minor and major faults.
    const SWITCHES: usize = 16;
    const FAULTS: [usize; 2] = [8, 9];

    type ReadClock = unsafe extern "C" fn(i32, &mut [i64; 2]) -> i32;

    unsafe extern "C" {
        safe fn clock_gettime(clock: i32, time: &mut [i64; 2]) -> i32;
        safe fn getrusage(who: i32, usage: &mut [i64; 18]) -> i32;
        fn dlsym(library: usize, name: *const c_char) -> ReadClock;
    }

    pub fn read_clock(time: &mut [i64; 2]) {
        clock_gettime(MONOTONIC_RAW, time);
    }

    pub fn now() -> Duration {
        // SAFETY: the C library has that function, with this type.
        static READ: LazyLock<ReadClock> =
            LazyLock::new(|| unsafe { dlsym(0, c"clock_gettime".as_ptr()) });
        let mut time = [0; 2];
        // SAFETY: the call writes one time.
        unsafe { READ(MONOTONIC_RAW, &mut time) };
        Duration::new(time[0] as u64, time[1] as u32)
    }

    pub fn switches_and_faults() -> (i64, i64) {
        let mut usage = [0; 18];
        getrusage(OF_THREAD, &mut usage);
        (usage[SWITCHES], usage[FAULTS[0]] + usage[FAULTS[1]])
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::sync::LazyLock;
    use std::time::{Duration, Instant};

    pub fn read_clock(_: &mut [i64; 2]) {}

    pub fn now() -> Duration {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed()
    }

    pub fn switches_and_faults() -> (i64, i64) {
        (0, 0)
    }
}
