/* Yields from places where next to nothing is safe. The first argument names one, and the rest are libraries to open.
 * With LIBRARY, it is such a library, which has a thread-local and takes many of the keys for threads' values. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef LIBRARY
_Thread_local int local;

__attribute__((constructor)) static void take_keys(void) {
  pthread_key_t key;
  for (local = 0; local < 40; local++) pthread_key_create(&key, NULL);
}
#else
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t), __libc_free(void *);

static _Thread_local volatile int is_in_allocator, clock_yields;
static atomic_int may_go;
static int (*real_clock)(clockid_t, struct timespec *);

static void enter(void) {
  if (is_in_allocator) abort();
}

void *malloc(size_t size) { return enter(), __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return enter(), __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return enter(), __libc_realloc(old, size); }
void free(void *old) { enter(), __libc_free(old); }

int clock_gettime(clockid_t clock, struct timespec *time) {
  if (clock_yields) sched_yield();
  return real_clock ? real_clock(clock, time) : syscall(SYS_clock_gettime, clock, time);
}

static void *in_allocator(void *unused) {
  while (!may_go) usleep(100);
  is_in_allocator = 1;
  while (may_go) sched_yield();
  is_in_allocator = 0;
  return unused;
}

static void *until_cancelled(void *unused) {
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
  while (!may_go) sched_yield();
  return unused;
}

int main(int count, char **arguments) {
  pthread_t thread;
  void *result;
  if (count < 2) return 2;
  alarm(60);
  real_clock = dlsym(RTLD_NEXT, "clock_gettime");
  if (!strcmp(arguments[1], "allocator")) {
    /* The thread is older than the libraries, so the loader has yet to make room for them in its table. */
    if (pthread_create(&thread, NULL, in_allocator, NULL)) return 2;
    for (int index = 2; index < count; index++)
      if (!dlopen(arguments[index], RTLD_NOW)) return 2;
    may_go = 1;
    usleep(250000);
    may_go = 0;
    return pthread_join(thread, NULL);
  }
  if (!strcmp(arguments[1], "clock")) return clock_yields = 1, sched_yield();
  for (int round = 0; round < 300; round++) {
    if (pthread_create(&thread, NULL, until_cancelled, NULL)) return 2;
    usleep(300);
    if (pthread_cancel(thread) || pthread_join(thread, &result) || result != PTHREAD_CANCELED) return 2;
  }
  return 0;
}
#endif
