/* Yields for 300 ms, after working for the given number of microseconds each time. It prints whether it slept. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "slept.h"

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

int main(int count, char **arguments) {
  const double work = count > 1 ? atof(arguments[1]) : 0, end = now() + 300e3;
  struct rusage usage;
  int slept = 0;
  getrusage(RUSAGE_THREAD, &usage);
  for (double time, checked = now(); (time = now()) < end; sched_yield()) {
    while (work > 0 && now() < time + work) continue;
    if (time > checked + 5e3) slept |= has_slept(&usage), checked = time;
  }
  printf("%d\n", slept || has_slept(&usage));
}
