// gpunap: wait for CUDA work about as promptly as spinning does, without burning a core.
//
// - A function that returns int gives 0 for success, a CUresult above 0 for an error of CUDA's, and a
//   GPUNAP_ERROR_ code below 0 for one of its own.
// - A null pointer is GPUNAP_ERROR_NULL, unless the function says what it means.
// - A waiter may move between threads, but only one may use it at a time.
// - A structure begins with its own size, so that later versions can add to it. Start from its _INIT.

#ifndef GPUNAP_H
#define GPUNAP_H

// Generated from capi/src. To update it: GPUNAP_WRITE_HEADER=1 cargo test -p gpunap-capi

#include <stddef.h>
#include <stdint.h>

#define GPUNAP_OPTIONS_INIT {sizeof(gpunap_options), 0, 0, 0, 0, 0, 0}
#define GPUNAP_STATS_INIT {sizeof(gpunap_stats), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}

// As in CUDA's own headers, how the caller is compiled decides what a null stream means.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define gpunap_wait_stream gpunap_wait_stream_ptsz
#endif

// The timeout of a wait that has none.
#define GPUNAP_NO_TIMEOUT -1

// A pointer that may not be null was.
#define GPUNAP_ERROR_NULL -1

// An option is out of range.
#define GPUNAP_ERROR_OPTION -2

// A structure's `size` is not one that this version of the library knows.
#define GPUNAP_ERROR_SIZE -3

// The key is not UTF-8.
#define GPUNAP_ERROR_KEY -4

// The timeout passed. The work is still running, and can be waited for again.
#define GPUNAP_ERROR_TIMED_OUT -5

// The stream is being captured into a graph. The capture is intact.
#define GPUNAP_ERROR_CAPTURING -6

// The NVIDIA driver could not be loaded.
#define GPUNAP_ERROR_NO_DRIVER -7

// A bug in gpunap. The work may still be running.
#define GPUNAP_ERROR_INTERNAL -8

// What a `cudaEvent_t` or `CUevent` points to.
typedef struct CUevent_st CUevent_st;

// What a `cudaStream_t` or `CUstream` points to.
typedef struct CUstream_st CUstream_st;

// Waits for work, and learns from each wait. Keep one for as long as your loop runs.
typedef struct gpunap_waiter gpunap_waiter;

// A waiter's settings. Zero is the default for each.
typedef struct gpunap_options {
  // `sizeof(gpunap_options)`.
  size_t size;
  // The mean latency to hold, up to 10 s. By default 1 us of latency is worth 3 us of CPU.
  uint64_t target_latency_us;
  // The longest sleep that the GPU cannot end, from 10 us. The default is 100 ms.
  uint64_t max_latency_us;
  // The share of the predicted run time that the first sleep may cover, up to 1. The default is about 0.95.
  double sleep_fraction;
  // Not zero to leave out the tiny memset, on a private stream, that warms the launch path.
  int no_warm_up;
  // Never read, in this or any later version. Programs may leave anything here.
  int reserved;
  // The share of the waits that the target is to hold for, from 50 to 99.9. By default it is for their mean.
  double target_percentile;
} gpunap_options;

// What a waiter has done. Run times and latencies leave out waits that were done at the first poll.
typedef struct gpunap_stats {
  // `sizeof(gpunap_stats)`.
  size_t size;
  // The waits that succeeded.
  uint64_t waits;
  // Those that were done at the first poll.
  uint64_t already_done;
  // Those that were left to the driver to end.
  uint64_t blocked;
  // The times that the work was polled.
  uint64_t polls;
  // The time spent asleep or blocked.
  double asleep_us;
  // The time spent awake inside waits.
  double spinning_us;
  // The mean time from the start of a wait until the work ended.
  double run_time_mean_us;
  // How much later than spinning a wait returned, on average.
  double latency_mean_us;
  // The same, at the 99th percentile.
  double latency_p99_us;
  // 1 if some work ended during a sleep, so that the last three are estimates.
  int is_estimate;
  // 1 if there is a target, and recent latency is more than a quarter above it.
  int target_missed;
  // An upper bound on `latency_mean_us`.
  double latency_bound_us;
} gpunap_stats;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes a waiter. Null options are the defaults. After an error, `*waiter` is null.
int gpunap_create(const struct gpunap_options *options, struct gpunap_waiter **waiter);

// Frees a waiter. Do that before `cudaDeviceReset` or `cuCtxDestroy`, since it keeps events in each
// context that it has waited in.
int gpunap_free(struct gpunap_waiter *waiter);

// Says how large the work of the next wait is, in any unit, such as a batch or a range of nonces.
//
// The waiter learns how each key's run time follows from that. A size that tells nothing is ignored.
int gpunap_set_work_size(struct gpunap_waiter *waiter,
                         uint64_t size);

// Replaces the options `target_latency_us` and `target_percentile`, and keeps what has been learned.
int gpunap_set_target(struct gpunap_waiter *waiter,
                      uint64_t latency_us,
                      double percentile);

// Waits for the work submitted to a stream so far, in place of `cudaStreamSynchronize`.
//
// A null stream is the default one. `key` names the kind of work; if it is null, the stream does.
// A timeout of 0 polls once, and a negative one is none.
int gpunap_wait_stream(struct gpunap_waiter *waiter,
                       struct CUstream_st *stream,
                       const char *key,
                       int64_t timeout_us);

// The same, where a null stream is the calling thread's own. The header chooses it when it applies.
int gpunap_wait_stream_ptsz(struct gpunap_waiter *waiter,
                            struct CUstream_st *stream,
                            const char *key,
                            int64_t timeout_us);

// Waits for an event, in place of `cudaEventSynchronize`. Events without a key share one.
int gpunap_wait_event(struct gpunap_waiter *waiter,
                      struct CUevent_st *event,
                      const char *key,
                      int64_t timeout_us);

// Reads the statistics of one key or, if that is null, of all waits. Those of a key that the waiter
// does not know are zero. It copies histograms, so keep it out of a hot loop.
int gpunap_get_stats(const struct gpunap_waiter *waiter,
                     const char *key,
                     struct gpunap_stats *stats);

// A description of a return value, which is never null and need not be freed.
const char *gpunap_error_string(int code);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* GPUNAP_H */
