/* Uses every function of the library. */
#include <gpunap.h>
#include <math.h>
#include <string.h>

#include "driver.h"

typedef struct CUstream_st *Stream;
typedef struct CUevent_st *Event;

static void refuses_bad_arguments(void) {
  gpunap_options options = GPUNAP_OPTIONS_INIT;
  gpunap_stats stats = GPUNAP_STATS_INIT;
  gpunap_waiter *waiter = (gpunap_waiter *)&options;
  options.sleep_fraction = NAN;
  REQUIRE(gpunap_create(&options, &waiter) == GPUNAP_ERROR_OPTION && waiter == NULL);
  options.sleep_fraction = 0;
  options.target_percentile = 99;
  REQUIRE(gpunap_create(&options, &waiter) == GPUNAP_ERROR_OPTION);
  REQUIRE(gpunap_set_target(NULL, 1, 0) == GPUNAP_ERROR_NULL);
  options.size = 0;
  REQUIRE(gpunap_create(&options, &waiter) == GPUNAP_ERROR_SIZE);
  REQUIRE(gpunap_create(NULL, NULL) == GPUNAP_ERROR_NULL);
  REQUIRE(gpunap_wait_stream(NULL, NULL, NULL, 0) == GPUNAP_ERROR_NULL);
  REQUIRE(gpunap_get_stats(NULL, NULL, &stats) == GPUNAP_ERROR_NULL);
  REQUIRE(gpunap_set_work_size(NULL, 1) == GPUNAP_ERROR_NULL);
  REQUIRE(gpunap_free(NULL) == GPUNAP_ERROR_NULL);

  OK(gpunap_create(NULL, &waiter));
  REQUIRE(gpunap_wait_event(waiter, NULL, NULL, 0) == GPUNAP_ERROR_NULL);
  REQUIRE(gpunap_wait_stream(waiter, NULL, "\xff", 0) == GPUNAP_ERROR_KEY);
  REQUIRE(gpunap_get_stats(waiter, NULL, NULL) == GPUNAP_ERROR_NULL);
  stats.size = 8;
  REQUIRE(gpunap_get_stats(waiter, NULL, &stats) == GPUNAP_ERROR_SIZE);
  OK(gpunap_free(waiter));
  REQUIRE(strstr(gpunap_error_string(GPUNAP_ERROR_TIMED_OUT), "still running"));
}

/* A program built against version 0.1.0 has these sizes, and anything in the last four bytes of its options. */
static void accepts_the_first_versions_structures(void) {
  gpunap_options options = GPUNAP_OPTIONS_INIT;
  gpunap_waiter *waiter;
  options.size = 40;
  options.reserved = -1;
  options.target_percentile = -1;
  OK(gpunap_create(&options, &waiter));
  gpunap_stats stats = {.size = 88, .latency_bound_us = -1};
  REQUIRE(gpunap_get_stats(waiter, NULL, &stats) == 0 && stats.size == 88 && stats.latency_bound_us == -1);
  OK(gpunap_free(waiter));
}

static void waits(gpunap_waiter *waiter, Handle stream) {
  volatile uint32_t *gate = new_word(), *out = new_word();
  Handle event, graph;
  OK(cuEventCreate(&event, 2));
  for (uint32_t round = 1; round <= 30; round += 3) {
    launch(stream, 1000, NULL, out, round);
    OK(gpunap_set_work_size(waiter, round % 2 ? round : UINT64_MAX));
    REQUIRE(gpunap_wait_stream(waiter, (Stream)stream, "step", GPUNAP_NO_TIMEOUT) == 0 && *out == round);
    launch(NULL, 1000, NULL, out, round + 1);
    REQUIRE(gpunap_wait_stream(waiter, NULL, NULL, INT64_MAX) == 0 && *out == round + 1);
    launch(stream, 1000, NULL, out, round + 2);
    OK(cuEventRecord(event, stream));
    REQUIRE(gpunap_wait_event(waiter, (Event)event, NULL, GPUNAP_NO_TIMEOUT) == 0 && *out == round + 2);
  }

  launch(stream, 0, gate, out, 77);
  REQUIRE(gpunap_wait_stream(waiter, (Stream)stream, NULL, 0) == GPUNAP_ERROR_TIMED_OUT);
  REQUIRE(gpunap_wait_stream(waiter, (Stream)stream, NULL, 30000) == GPUNAP_ERROR_TIMED_OUT);
  *gate = 1;
  REQUIRE(gpunap_wait_stream(waiter, (Stream)stream, NULL, GPUNAP_NO_TIMEOUT) == 0 && *out == 77);

  OK(cuStreamBeginCapture(stream, 0));
  REQUIRE(gpunap_wait_stream(waiter, (Stream)stream, NULL, 0) == GPUNAP_ERROR_CAPTURING);
  OK(cuStreamEndCapture(stream, &graph));
}

int main(void) {
  refuses_bad_arguments();
  accepts_the_first_versions_structures();
  load_driver();
  gpunap_options options = GPUNAP_OPTIONS_INIT;
  gpunap_stats stats = GPUNAP_STATS_INIT;
  gpunap_waiter *waiter;
  Handle stream;
  options.target_latency_us = 50;
  options.target_percentile = 99;
  options.max_latency_us = 5000;
  OK(gpunap_create(&options, &waiter));
  REQUIRE(gpunap_set_target(waiter, 50, 100) == GPUNAP_ERROR_OPTION);
  OK(gpunap_set_target(waiter, 50, 0));
  OK(cuStreamCreate(&stream, 1));
  waits(waiter, stream);

  REQUIRE(gpunap_get_stats(waiter, NULL, &stats) == 0 && stats.waits == 31 && stats.asleep_us > 0);
  REQUIRE(stats.latency_bound_us >= stats.latency_mean_us && stats.latency_bound_us > 0);
  REQUIRE(gpunap_get_stats(waiter, "step", &stats) == 0 && stats.waits == 10);
  REQUIRE(gpunap_get_stats(waiter, "other", &stats) == 0 && stats.waits == 0);

  launch(stream, 1000, NULL, NULL, 0);
  REQUIRE(gpunap_wait_stream(waiter, (Stream)stream, NULL, GPUNAP_NO_TIMEOUT) == 700);
  return gpunap_free(waiter);
}
