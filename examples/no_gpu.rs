//! Waits for a thread that stands in for a device. Anything that can be polled will do.
//!
//! `cargo run --release --example no_gpu`

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use gpunap::{WaitOptions, Waiter, from_fn};

static FINISHED: AtomicU32 = AtomicU32::new(0);

fn main() -> anyhow::Result<()> {
    let (launch, jobs) = mpsc::channel::<Duration>();
    std::thread::spawn(move || {
        for run_time in jobs {
            std::thread::sleep(run_time);
            FINISHED.fetch_add(1, Ordering::Release);
        }
    });

    let mut waiter = Waiter::builder().target_latency(Duration::from_micros(50)).build()?;
    for job in 1..=400 {
        let (key, millis) = if job % 2 == 0 { ("short", 1) } else { ("long", 8) };
        launch.send(Duration::from_millis(millis))?;
        let is_done = || FINISHED.load(Ordering::Acquire) == job;
        waiter.wait_with(from_fn(is_done), WaitOptions::new().key(key))?;
    }
    println!("{}", waiter.stats());
    Ok(())
}
