/* A stand-in for a vendor's OpenCL library, with one queue. It waits as NVIDIA's does: its calls read the clock for each
 * look, and a callback's thread yields, here with reads of the clock between. A kernel runs for as many microseconds as it has work items.
 *
 * Every handle is the platform. `standin_seen` gives the number of calls, and of waits that were never put to sleep. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

#include "../include/slept.h"

typedef void (*Callback)(void *, int, void *);

static atomic_long ends_at, calls, spun;

static long now(void) {
  struct timeval time;
  gettimeofday(&time, NULL);
  return time.tv_sec * 1000000 + time.tv_usec;
}

static int spin(int yields) {
  struct timespec opened, read;
  struct rusage usage;
  int slept = 0;
  getrusage(RUSAGE_THREAD, &usage);
  if (!yields) clock_gettime(CLOCK_MONOTONIC_RAW, &opened);
  for (long time, checked = now(); (time = now()) < ends_at;) {
    if (time > checked + 100) slept |= has_slept(&usage), checked = time;
    if (yields) sched_yield(), clock_gettime(CLOCK_MONOTONIC_RAW, &opened);
    clock_gettime(CLOCK_MONOTONIC_RAW, &read);
  }
  spun += !slept && !has_slept(&usage);
  return 0;
}

static int wait(void) { return calls++, spin(0); }

static int read_buffer(void *queue, void *buffer, int blocks, size_t offset, size_t bytes, char *to) {
  memset(to, queue == buffer && !offset, bytes);
  return blocks ? wait() : (calls++, 0);
}

static int launch(void *queue, void *kernel, unsigned dimensions, const size_t *offsets, const size_t *sizes,
                  const size_t *groups, unsigned count, void *events, void **event) {
  calls++;
  if (!kernel || dimensions != 1 || !sizes || offsets || groups || count || events) return -30;
  ends_at = now() + sizes[0];
  if (event) *event = queue;
  return 0;
}

static Callback callback;
static void *callback_data;
static sem_t is_set;

static void *call_back(void *unused) {
  while (!sem_wait(&is_set)) spin(1), callback(NULL, 0, callback_data);
  return unused;
}

static int set_callback(void *event, int status, Callback function, void *data) {
  pthread_t thread;
  if (!callback && (sem_init(&is_set, 0, 0) || pthread_create(&thread, NULL, call_back, NULL))) return -6;
  calls++, callback = function, callback_data = data;
  return !event || status || sem_post(&is_set);
}

static void *const TABLE[128] = {[41] = wait, [47] = wait, [48] = read_buffer, [59] = launch, [81] = set_callback};
static void *const *const PLATFORM = TABLE;

static int list(unsigned room, const void **platforms, unsigned *count) {
  if (room) platforms[0] = &PLATFORM;
  if (count) *count = 1;
  return 0;
}

void *clGetExtensionFunctionAddress(const char *name) { return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : list; }

void standin_seen(long *all, long *unslept) { *all = calls, *unslept = spun; }
