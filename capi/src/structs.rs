//! The structures that callers allocate. A later version adds fields at the end, and goes on accepting
//! the sizes of earlier ones. None has padding, so a new field always changes the size.

use std::ffi::c_int;
use std::time::Duration;

use gpunap::{Builder, Summary, Waiter};

use crate::{GPUNAP_ERROR_NULL, GPUNAP_ERROR_SIZE};

/// A waiter's settings. Zero is the default for each.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct gpunap_options {
    /// `sizeof(gpunap_options)`.
    pub size: usize,
    /// The mean latency to hold, up to 10 s. By default 1 us of latency is worth 3 us of CPU.
    pub target_latency_us: u64,
    /// The longest sleep that the GPU cannot end, from 10 us. The default is 100 ms.
    pub max_latency_us: u64,
    /// The share of the predicted run time that the first sleep may cover, up to 1. The default is about 0.95.
    pub sleep_fraction: f64,
    /// Not zero to leave out the tiny memset, on a private stream, that warms the launch path.
    pub no_warm_up: c_int,
    /// Never read, in this or any later version. Programs may leave anything here.
    pub reserved: c_int,
    /// The share of the waits that the target is to hold for, from 50 to 99.9. By default it is for their mean.
    pub target_percentile: f64,
}

/// What a waiter has done. Run times and latencies leave out waits that were done at the first poll.
#[repr(C)]
#[derive(Default)]
pub struct gpunap_stats {
    /// `sizeof(gpunap_stats)`.
    pub size: usize,
    /// The waits that succeeded.
    pub waits: u64,
    /// Those that were done at the first poll.
    pub already_done: u64,
    /// Those that were left to the driver to end.
    pub blocked: u64,
    /// The times that the work was polled.
    pub polls: u64,
    /// The time spent asleep or blocked.
    pub asleep_us: f64,
    /// The time spent awake inside waits.
    pub spinning_us: f64,
    /// The mean time from the start of a wait until the work ended.
    pub run_time_mean_us: f64,
    /// How much later than spinning a wait returned, on average.
    pub latency_mean_us: f64,
    /// The same, at the 99th percentile.
    pub latency_p99_us: f64,
    /// 1 if some work ended during a sleep, so that the last three are estimates.
    pub is_estimate: c_int,
    /// 1 if there is a target, and recent latency is more than a quarter above it.
    pub target_missed: c_int,
    /// An upper bound on `latency_mean_us`.
    pub latency_bound_us: f64,
}

#[allow(dead_code, reason = "Rust 1.88 does not count a use in an unnamed constant")]
const fn field_size<T, F>(_: fn(&T) -> &F) -> usize {
    size_of::<F>()
}

/// Fails to compile unless these fields fill the structure.
macro_rules! assert_no_padding {
    ($type:ty: $($field:ident),+) => {
        const _: () = assert!(size_of::<$type>() == 0 $(+ field_size(|it: &$type| &it.$field))+);
    };
}

assert_no_padding!(gpunap_options:
    size, target_latency_us, max_latency_us, sleep_fraction, no_warm_up, reserved, target_percentile);
assert_no_padding!(gpunap_stats:
    size, waits, already_done, blocked, polls, asleep_us, spinning_us, run_time_mean_us,
    latency_mean_us, latency_p99_us, is_estimate, target_missed, latency_bound_us);

/// The size of a caller's structure, which is this version's or one of the `earlier` ones.
///
/// # Safety
/// The pointer must be null, or point to a structure that begins with its size.
unsafe fn check_size<T>(structure: *const T, earlier: &[usize]) -> Result<usize, c_int> {
    // SAFETY: as required of the caller.
    let size = *unsafe { structure.cast::<usize>().as_ref() }.ok_or(GPUNAP_ERROR_NULL)?;
    if size == size_of::<T>() || earlier.contains(&size) {
        Ok(size)
    } else {
        Err(GPUNAP_ERROR_SIZE)
    }
}

impl gpunap_options {
    /// # Safety
    /// As for `check_size`.
    pub(crate) unsafe fn read(options: *const Self) -> Result<Self, c_int> {
        if options.is_null() {
            return Ok(Self::default());
        }
        // SAFETY: as required of the caller, and the size is checked before the other reads. They
        // leave out `reserved`, which may be uninitialized.
        unsafe {
            let first_size = std::mem::offset_of!(Self, target_percentile);
            let has_percentile = check_size(options, &[first_size])? > first_size;
            Ok(Self {
                size: (*options).size,
                target_latency_us: (*options).target_latency_us,
                max_latency_us: (*options).max_latency_us,
                sleep_fraction: (*options).sleep_fraction,
                no_warm_up: (*options).no_warm_up,
                reserved: 0,
                target_percentile: if has_percentile { (*options).target_percentile } else { 0.0 },
            })
        }
    }

    pub(crate) fn builder(self) -> Builder {
        let mut builder = Waiter::builder().warm_up(self.no_warm_up == 0);
        if self.target_latency_us != 0 {
            builder = builder.target_latency(Duration::from_micros(self.target_latency_us));
        }
        if self.target_percentile != 0.0 {
            builder = builder.target_percentile(self.target_percentile);
        }
        if self.max_latency_us != 0 {
            builder = builder.max_latency(Duration::from_micros(self.max_latency_us));
        }
        if self.sleep_fraction != 0.0 {
            builder = builder.sleep_fraction(self.sleep_fraction);
        }
        builder
    }
}

impl gpunap_stats {
    /// # Safety
    /// As for `check_size`.
    pub(crate) unsafe fn write(place: *mut Self, summary: Option<&Summary>) -> Result<(), c_int> {
        // SAFETY: as required of the caller, and no more is written than the size that has been checked.
        unsafe {
            let size = check_size(place, &[std::mem::offset_of!(Self, latency_bound_us)])?;
            let stats = Self { size, ..summary.map(Self::of).unwrap_or_default() };
            place.cast::<u8>().copy_from_nonoverlapping((&raw const stats).cast(), size);
        }
        Ok(())
    }

    fn of(summary: &Summary) -> Self {
        let micros = |time: Duration| time.as_secs_f64() * 1e6;
        Self {
            size: 0,
            waits: summary.waits(),
            already_done: summary.already_done(),
            blocked: summary.blocked(),
            polls: summary.polls(),
            asleep_us: micros(summary.asleep()),
            spinning_us: micros(summary.spinning()),
            run_time_mean_us: micros(summary.run_time().mean()),
            latency_mean_us: micros(summary.latency().mean()),
            latency_p99_us: micros(summary.latency().quantile(0.99)),
            latency_bound_us: micros(summary.latency_bound()),
            is_estimate: summary.is_estimate().into(),
            target_missed: (summary.target_held() == Some(false)).into(),
        }
    }
}
