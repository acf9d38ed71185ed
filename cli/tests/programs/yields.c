/* Yields for 300 ms, after working for the given number of microseconds each time. It prints how often it slept.
 * It does that as an allocator may, so it aborts if anything is allocated or freed meanwhile. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t), __libc_free(void *);

static volatile int is_in_allocator;

static void enter(void) {
  if (is_in_allocator) abort();
}

void *malloc(size_t size) { return enter(), __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return enter(), __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return enter(), __libc_realloc(old, size); }
void free(void *old) { enter(), __libc_free(old); }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

int main(int count, char **arguments) {
  const double work = count > 1 ? atof(arguments[1]) : 0, end = now() + 300e3;
  struct rusage before, after;
  getrusage(RUSAGE_THREAD, &before);
  is_in_allocator = 1;
  for (double time; (time = now()) < end; sched_yield())
    while (work > 0 && now() < time + work) continue;
  is_in_allocator = 0;
  getrusage(RUSAGE_THREAD, &after);
  printf("%ld\n", after.ru_nvcsw - before.ru_nvcsw);
}
