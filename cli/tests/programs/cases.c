/* Things that must be the same with and without gpunap. They run on a real GPU too. */
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "named.h"

enum { NON_BLOCKING = 1, ILLEGAL_ADDRESS = 700, CAPTURE_UNSUPPORTED = 900, THREADS = 4 };

static Handle stream, other_stream;
static volatile uint32_t *gate, *out;

static void loop(Handle on, uint32_t rounds) {
  volatile uint32_t *word = new_word();
  for (uint32_t round = 1; round <= rounds; round++) {
    launch(on, 300, NULL, word, round);
    OK(cuStreamSynchronize(on));
    REQUIRE(*word == round);
  }
}

static void copies_that_do_not_block(void) {
  uint32_t *pinned = (uint32_t *)new_word(), *device, pageable;
  OK(cuMemAlloc(&device, 8));
  launch(NULL, 0, gate, out, 1);
  OK(cuMemcpyDtoHAsync(pinned, device, 4, NULL));
  OK(cuMemcpyAsync(pinned, device, 4, NULL));
  OK(cuMemcpyAsync(device, pinned, 4, NULL));
  OK(cuMemcpy(device + 1, device, 4));
  OK(cuMemcpyDtoH(&pageable, device, 0));
  OK(cuStreamSynchronize(stream));
  *gate = 1;
  OK(cuCtxSynchronize(NULL));
}

static void later_legacy_work(void) {
  Handle blocking;
  OK(cuStreamCreate(&blocking, 0));
  launch(blocking, 20000, NULL, out, 1);
  launch(NULL, 0, gate, out, 2);
  OK(cuStreamSynchronize(blocking));
  REQUIRE(*out == 1);
  *gate = 1;
}

static void fault(void) {
  launch(stream, 5000, NULL, NULL, 0);
  REQUIRE(cuStreamSynchronize(stream) == ILLEGAL_ADDRESS);
  REQUIRE(cuCtxSynchronize(NULL) == ILLEGAL_ADDRESS);
}

static void capture(void) {
  Handle graph;
  OK(cuStreamBeginCapture(stream, 0));
  launch(stream, 100, NULL, out, 1);
  OK(cuStreamEndCapture(stream, &graph));

  /* An illegal wait fails as it would have, even one on another stream. */
  launch(other_stream, 20000, NULL, out, 1);
  OK(cuStreamBeginCapture(stream, 0));
  REQUIRE(cuStreamSynchronize(other_stream) == CAPTURE_UNSUPPORTED);
  REQUIRE(cuStreamEndCapture(stream, &graph) != 0);
  loop(stream, 5);
}

static void thread_state(void) {
  int mode = 1;
  OK(prctl(PR_SET_TIMERSLACK, 12345));
  OK(cuThreadExchangeStreamCaptureMode(&mode));
  loop(stream, 20);
  OK(cuThreadExchangeStreamCaptureMode(&mode));
  REQUIRE(mode == 1 && prctl(PR_GET_TIMERSLACK) == 12345);
}

static void unknown_version(void) {
  int (*synchronize)(uint64_t, Handle);
  if (!dlsym(library, "standin_waits")) return;
  OK(get_address("cuStreamSynchronize", &synchronize, 99000, 0, NULL));
  launch(stream, 2000, NULL, out, 1);
  OK(synchronize(7, stream));
  REQUIRE(*out == 1);
}

static void own_loop(void) {
  Handle own;
  OK(cuStreamCreate(&own, NON_BLOCKING));
  loop(own, 50);
}

static void threads(void) {
  pthread_t all[THREADS];
  for (int index = 0; index < THREADS; index++) all[index] = start(own_loop);
  for (int index = 0; index < THREADS; index++) OK(pthread_join(all[index], NULL));
}

static void wait_for_stream(void) { OK(cuStreamSynchronize(other_stream)); }

static void wait_for_context(void) { OK(cuCtxSynchronize(NULL)); }

static void capture_begun_during_a_wait(void) {
  void (*const waits[])(void) = {wait_for_stream, wait_for_context};
  for (int index = 0; index < 2; index++) {
    Handle graph;
    *gate = 0;
    launch(other_stream, 0, gate, out, 1);
    pthread_t waiter = start_waiting(waits[index]);
    OK(cuStreamBeginCapture(stream, 0));
    *gate = 1;
    OK(pthread_join(waiter, NULL));
    OK(cuStreamEndCapture(stream, &graph));
  }
}

static void ignore(int signal) { (void)signal; }

static void wait_with_errno(void) {
  errno = EDOM;
  OK(cuStreamSynchronize(other_stream));
  REQUIRE(*out == 1 && (errno == EDOM || !dlsym(library, "standin_looks")));
}

/* Each signal cuts a sleep short. */
static void signals_during_a_wait(void) {
  signal(SIGUSR1, ignore);
  launch(other_stream, 0, gate, out, 1);
  pthread_t waiter = start_waiting(wait_with_errno);
  for (int index = 0; index < 50; index++) OK(usleep(1000) || pthread_kill(waiter, SIGUSR1));
  *gate = 1;
  OK(pthread_join(waiter, NULL));
}

static void wait_for_long(void) {
  launch(other_stream, 5000000, NULL, out, 1);
  cuStreamSynchronize(other_stream);
}

static void wait_at_exit(void) {
  launch(stream, 1000, NULL, out, 1);
  cuStreamSynchronize(stream);
}

static void exit_while_waiting(void) {
  loop(stream, 3);
  atexit(wait_at_exit);
  start_waiting(wait_for_long);
  usleep(10000);
}

/* The real driver refuses a forked child, so the child's results are not checked. */
static void forks(void) {
  loop(stream, 5);
  for (int index = 0; index < 3; index++) {
    int status;
    if (fork() == 0) {
      cuStreamSynchronize(stream);
      exit(0);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
  }
  loop(stream, 5);
}

int main(int count, char **arguments) {
  static const Case cases[] = {
      CASE(copies_that_do_not_block), CASE(later_legacy_work), CASE(fault), CASE(capture), CASE(thread_state),
      CASE(unknown_version), CASE(threads), CASE(exit_while_waiting), CASE(forks), CASE(signals_during_a_wait),
      CASE(capture_begun_during_a_wait), {0}};
  void (*run)(void) = chosen(cases, count > 1 ? arguments[1] : NULL);
  load_driver();
  gate = new_word(), out = new_word();
  OK(cuStreamCreate(&stream, NON_BLOCKING));
  OK(cuStreamCreate(&other_stream, NON_BLOCKING));
  run();
}
