//! The only code that talks to the operating system. Each platform provides:
//!
//! - `Sleeper::sleep(length, word)`, which may return early, and does so within a few milliseconds
//!   of `word` becoming non-zero;
//! - `Sleeper::rest()`, which puts back any setting of the thread's that sleeping changed;
//! - `wake(word)`, to be called after setting the word, and safe in a signal handler;
//! - `thread_cpu_time()`, or `None` where it cannot be read to the microsecond.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;

#[cfg(target_os = "linux")]
pub(crate) use linux::{Sleeper, thread_cpu_time, wake};
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::{Sleeper, thread_cpu_time, wake};

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::time::{Duration, Instant};

    fn keeps_the_contract(
        mut sleep: impl FnMut(Duration, Option<&AtomicU32>),
        wake: fn(&AtomicU32),
        cpu_time: fn() -> Option<Duration>,
    ) {
        let word = AtomicU32::new(0);
        let (start, cpu) = (Instant::now(), cpu_time());
        sleep(Duration::from_millis(7), Some(&word));
        sleep(Duration::from_millis(1), None);
        assert!(start.elapsed() >= Duration::from_millis(8));
        assert!(cpu_time() >= cpu);

        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(5));
                word.store(1, Ordering::Release);
                wake(&word);
            });
            sleep(Duration::MAX, Some(&word));
            assert_eq!(word.load(Ordering::Acquire), 1);
        });
    }

    #[test]
    fn the_native_sleep_lasts_its_length_unless_woken() {
        let mut sleeper = super::Sleeper::default();
        keeps_the_contract(
            |length, word| sleeper.sleep(length, word),
            super::wake,
            super::thread_cpu_time,
        );
        sleeper.rest();
    }

    #[test]
    fn the_portable_sleep_lasts_its_length_unless_woken() {
        use super::portable::{Sleeper, thread_cpu_time, wake};
        let mut sleeper = Sleeper::default();
        keeps_the_contract(|length, word| sleeper.sleep(length, word), wake, thread_cpu_time);
        sleeper.rest();
    }
}
