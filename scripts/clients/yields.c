/* What `gpunap run --report` adds to each turn of a program's own loop of yields. It needs no GPU.
 * Short turns of `sched_yield` alternate with turns of the C library's own, which gpunap does not see. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>

enum { PAIRS = 400, YIELDS = 5000 };

static double nanos_of(int (*yield)(void)) {
  struct timespec from, to;
  clock_gettime(CLOCK_MONOTONIC, &from);
  for (int turn = 0; turn < YIELDS; turn++) yield();
  clock_gettime(CLOCK_MONOTONIC, &to);
  return ((to.tv_sec - from.tv_sec) * 1e9 + (to.tv_nsec - from.tv_nsec)) / YIELDS;
}

int main(void) {
  int (*unseen)(void) = dlsym(dlopen("libc.so.6", RTLD_LAZY), "sched_yield");
  double plain = 0, sum = 0, squares = 0;
  for (int pair = 0; pair < PAIRS; pair++) {
    const double without = nanos_of(unseen), added = nanos_of(sched_yield) - without;
    plain += without / PAIRS, sum += added, squares += added * added;
  }
  const double mean = sum / PAIRS, error = sqrt((squares / PAIRS - mean * mean) / (PAIRS - 1));
  printf("A yield takes %.0f ns, and %.0f ± %.0f ns more.\n", plain, mean, error);
}
