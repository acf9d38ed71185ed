//! The only code that talks to the operating system. Each platform provides:
//!
//! - `Sleeper::sleep(length, word)`, which may return early, and does so within a few milliseconds
//!   of `word` becoming non-zero;
//! - `Sleeper::rest()`, which puts back any setting of the thread's that sleeping changed;
//! - `wake(word)`, to be called after setting the word, and safe in a signal handler;
//! - `ring(word)`, the same from ordinary code, which ends the sleep at once;
//! - `timer_tick()`, or zero if the timer is fine or its tick is not known;
//! - `thread_cpu_time()`, or `None` where it cannot be read to the microsecond;
//! - `thread_preemptions()`, or `None` where they are not counted;
//! - with the `tokio` feature, `TaskTimer::sleep(length)`, a future that is never early, and
//!   `TaskTimer::most_late(length)`.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(all(feature = "tokio", target_os = "linux"))]
mod linux_timer;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;
#[cfg(all(feature = "tokio", any(test, not(target_os = "linux"))))]
mod portable_timer;
#[cfg(feature = "tokio")]
mod runtime;

#[cfg(target_os = "linux")]
pub(crate) use linux::{Sleeper, ring, thread_cpu_time, thread_preemptions, timer_tick, wake};
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::{Sleeper, ring, thread_cpu_time, thread_preemptions, timer_tick, wake};

#[cfg(all(feature = "tokio", target_os = "linux"))]
pub(crate) use linux_timer::TaskTimer;
#[cfg(all(feature = "tokio", not(target_os = "linux")))]
pub(crate) use portable_timer::TaskTimer;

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
    async fn neither_timer_is_early_even_after_a_sleep_was_dropped() {
        let (mut native, mut portable) =
            (super::TaskTimer::default(), super::portable_timer::TaskTimer {});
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
        use super::portable::{Sleeper, ring, thread_cpu_time, wake};
        let mut sleeper = Sleeper::default();
        for wake in [wake, ring] {
            keeps_the_contract(|length, word| sleeper.sleep(length, word), wake, thread_cpu_time);
        }
        sleeper.rest();
    }
}
