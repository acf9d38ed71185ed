/* Yields for 300 ms, after working for the given number of microseconds each time. It prints how often it slept. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

int main(int count, char **arguments) {
  const double work = count > 1 ? atof(arguments[1]) : 0, end = now() + 300e3;
  struct rusage before, after;
  getrusage(RUSAGE_THREAD, &before);
  for (double time; (time = now()) < end; sched_yield())
    while (work > 0 && now() < time + work) continue;
  getrusage(RUSAGE_THREAD, &after);
  printf("%ld\n", after.ru_nvcsw - before.ru_nvcsw);
}
