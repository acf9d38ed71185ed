//! gpunap for C and C++. The comments on public items become `include/gpunap.h`.

#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

#[cfg(windows)]
mod pin;
mod status;
mod structs;

use std::ffi::{CStr, c_char, c_int};
use std::time::Duration;

use gpunap::{RawHandle, WaitOptions, Waiter};

pub use status::*;
pub use structs::{gpunap_options, gpunap_stats};

/// The timeout of a wait that has none.
pub const GPUNAP_NO_TIMEOUT: i64 = -1;

/// The handle of the calling thread's own default stream.
const PER_THREAD: usize = 2;

/// Waits for work, and learns from each wait. Keep one for as long as your loop runs.
pub struct gpunap_waiter {
    waiter: Waiter,
    work_size: Option<u64>,
}

/// What a `cudaStream_t` or `CUstream` points to.
pub struct CUstream_st(());

/// What a `cudaEvent_t` or `CUevent` points to.
pub struct CUevent_st(());

/// Makes a waiter. Null options are the defaults. After an error, `*waiter` is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpunap_create(
    options: *const gpunap_options,
    waiter: *mut *mut gpunap_waiter,
) -> c_int {
    guarded(|| {
        // SAFETY: the caller passes a place to write to, or null.
        let place = unsafe { waiter.as_mut() }.ok_or(GPUNAP_ERROR_NULL)?;
        *place = std::ptr::null_mut();
        // SAFETY: the caller passes options that begin with their size, or null.
        let waiter =
            unsafe { gpunap_options::read(options) }?.builder().build().map_err(code_of)?;
        #[cfg(windows)]
        pin::stay_loaded();
        *place = Box::into_raw(Box::new(gpunap_waiter { waiter, work_size: None }));
        Ok(())
    })
}

/// Frees a waiter. Do that before `cudaDeviceReset` or `cuCtxDestroy`, since it keeps events in each
/// context that it has waited in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpunap_free(waiter: *mut gpunap_waiter) -> c_int {
    guarded(|| {
        let waiter = std::ptr::NonNull::new(waiter).ok_or(GPUNAP_ERROR_NULL)?;
        // SAFETY: the caller gives up a waiter from `gpunap_create`.
        drop(unsafe { Box::from_raw(waiter.as_ptr()) });
        Ok(())
    })
}

/// Says how large the work of the next wait is, in any unit, such as a batch or a range of nonces.
///
/// The waiter learns how each key's run time follows from that. A size that tells nothing is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpunap_set_work_size(waiter: *mut gpunap_waiter, size: u64) -> c_int {
    // SAFETY: the caller passes a live waiter that is not in use, or null.
    let Some(waiter) = (unsafe { waiter.as_mut() }) else { return GPUNAP_ERROR_NULL };
    waiter.work_size = Some(size);
    0
}

/// Replaces the options `target_latency_us` and `target_percentile`, and keeps what has been learned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpunap_set_target(
    waiter: *mut gpunap_waiter,
    latency_us: u64,
    percentile: f64,
) -> c_int {
    // SAFETY: the caller passes a live waiter that is not in use, or null.
    let Some(waiter) = (unsafe { waiter.as_mut() }) else { return GPUNAP_ERROR_NULL };
    let latency = (latency_us != 0).then(|| Duration::from_micros(latency_us));
    guarded(|| {
        waiter.waiter.set_target(latency, Some(percentile).filter(|&it| it != 0.0)).map_err(code_of)
    })
}

/// Waits for the work submitted to a stream so far, in place of `cudaStreamSynchronize`.
///
/// A null stream is the default one. `key` names the kind of work; if it is null, the stream does.
/// A timeout of 0 polls once, and a negative one is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpunap_wait_stream(
    waiter: *mut gpunap_waiter,
    stream: *mut CUstream_st,
    key: *const c_char,
    timeout_us: i64,
) -> c_int {
    // SAFETY: the caller keeps the rules in the header, which are those of both functions.
    unsafe { wait(waiter, RawHandle::stream(stream.cast()), key, timeout_us) }
}

/// The same, where a null stream is the calling thread's own. The header chooses it when it applies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpunap_wait_stream_ptsz(
    waiter: *mut gpunap_waiter,
    stream: *mut CUstream_st,
    key: *const c_char,
    timeout_us: i64,
) -> c_int {
    let stream =
        if stream.is_null() { std::ptr::without_provenance_mut(PER_THREAD) } else { stream };
    // SAFETY: the caller's promises are the same.
    unsafe { gpunap_wait_stream(waiter, stream, key, timeout_us) }
}

/// Waits for an event, in place of `cudaEventSynchronize`. Events without a key share one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpunap_wait_event(
    waiter: *mut gpunap_waiter,
    event: *mut CUevent_st,
    key: *const c_char,
    timeout_us: i64,
) -> c_int {
    if event.is_null() {
        return GPUNAP_ERROR_NULL;
    }
    // SAFETY: the caller keeps the rules in the header, which are those of both functions.
    unsafe { wait(waiter, RawHandle::event(event.cast()), key, timeout_us) }
}

/// Reads the statistics of one key or, if that is null, of all waits. Those of a key that the waiter
/// does not know are zero. It copies histograms, so keep it out of a hot loop.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpunap_get_stats(
    waiter: *const gpunap_waiter,
    key: *const c_char,
    stats: *mut gpunap_stats,
) -> c_int {
    guarded(|| {
        // SAFETY: the caller passes a live waiter and a terminated key, or null for either.
        let (waiter, key) = unsafe { (waiter.as_ref().ok_or(GPUNAP_ERROR_NULL)?, name(key)?) };
        let all = waiter.waiter.stats();
        // SAFETY: the caller passes a structure that begins with its size, or null.
        unsafe { gpunap_stats::write(stats, key.map_or(Some(all.total()), |key| all.key(key))) }
    })
}

/// # Safety
/// The waiter must be null or live and not in use, and the key null or terminated.
unsafe fn wait(
    waiter: *mut gpunap_waiter,
    work: RawHandle,
    key: *const c_char,
    timeout_us: i64,
) -> c_int {
    guarded(|| {
        // SAFETY: as required of the caller.
        let (waiter, key) = unsafe { (waiter.as_mut().ok_or(GPUNAP_ERROR_NULL)?, name(key)?) };
        let timeout = u64::try_from(timeout_us).map_or(Duration::MAX, Duration::from_micros);
        let options = WaitOptions::new().timeout(timeout);
        let options = waiter.work_size.take().into_iter().fold(options, WaitOptions::work_size);
        waiter.waiter.wait_with(work, key.map_or(options, |key| options.key(key))).map_err(code_of)
    })
}

/// # Safety
/// The key must be null or terminated, and outlive the result.
unsafe fn name<'a>(key: *const c_char) -> Result<Option<&'a str>, c_int> {
    // SAFETY: as required of the caller.
    let key = (!key.is_null()).then(|| unsafe { CStr::from_ptr(key) });
    key.map(CStr::to_str).transpose().map_err(|_| GPUNAP_ERROR_KEY)
}
