//! The only code that talks to the operating system. Each platform provides:
//!
//! - `Sleeper::sleep(length, word)`, which may return early, and does so within a few milliseconds
//!   of `word` becoming non-zero;
//! - `Sleeper::rest()`, which puts back any setting of the thread's that sleeping changed;
//! - `wake(word)`, to be called after setting the word, and safe in a signal handler;
//! - `thread_cpu_time()`, or `None` where it cannot be read to the microsecond;
//! - `thread_preemptions()`, or `None` where they are not counted;
//! - with the `tokio` feature, `Alarm::sleep(length)`, a future that is never early, and
//!   `Alarm::most_late(length)`.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(all(feature = "tokio", target_os = "linux"))]
mod linux_alarm;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;
#[cfg(all(feature = "tokio", any(test, not(target_os = "linux"))))]
mod portable_alarm;

#[cfg(target_os = "linux")]
pub(crate) use linux::{Sleeper, thread_cpu_time, thread_preemptions, wake};
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::{Sleeper, thread_cpu_time, thread_preemptions, wake};

#[cfg(all(feature = "tokio", target_os = "linux"))]
pub(crate) use linux_alarm::Alarm;
#[cfg(all(feature = "tokio", not(target_os = "linux")))]
pub(crate) use portable_alarm::Alarm;

/// Makes something that needs one of the current tokio runtime's drivers. tokio panics if that is
/// switched off, and cannot be asked beforehand.
#[cfg(feature = "tokio")]
fn in_runtime<T>(make: impl FnOnce() -> T) -> std::io::Result<T> {
    use std::io::Error;
    tokio::runtime::Handle::try_current().map_err(Error::other)?;
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(make))
        .map_err(|_| Error::other("the tokio runtime was built without `enable_all`"))
}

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

    #[cfg(feature = "tokio")]
    #[tokio::test]
    async fn neither_alarm_is_early_even_after_a_sleep_was_dropped() {
        let (mut native, mut portable) = (super::Alarm::default(), super::portable_alarm::Alarm {});
        let _ = tokio::time::timeout(Duration::ZERO, native.sleep(Duration::from_millis(3))).await;
        tokio::time::sleep(Duration::from_millis(5)).await;
        let start = Instant::now();
        for millis in [7, 0, 1] {
            native.sleep(Duration::from_millis(millis)).await.unwrap();
            portable.sleep(Duration::from_millis(millis)).await.unwrap();
        }
        assert!(start.elapsed() >= Duration::from_millis(16));
    }

    #[test]
    fn the_portable_sleep_lasts_its_length_unless_woken() {
        use super::portable::{Sleeper, thread_cpu_time, wake};
        let mut sleeper = Sleeper::default();
        keeps_the_contract(|length, word| sleeper.sleep(length, word), wake, thread_cpu_time);
        sleeper.rest();
    }
}
