/* Programs in which another thread meets a wait. A call that was put off, or one that was not the program's, would
 * change their data, end a wait early or hang them. */
#include "named.h"

static Handle first, second, event;
static volatile uint32_t *gate, *early_gate, *out;
static uint32_t *on_device, copied;

static void read_back(void) { OK(cuMemcpyDtoHAsync(&copied, on_device, sizeof copied, first)); }

/* The copy of a 1 is under way when something comes that is ordered behind it. */
static pthread_t start_reading(void) {
  launch(first, 0, gate, on_device, 1);
  return start_waiting(read_back);
}

static void source_overwritten_behind_a_copy(void) {
  int (*follow)(Handle, Handle, unsigned) = dlsym(library, "cuStreamWaitEvent");
  pthread_t reader = start_reading();
  OK(cuEventRecord(event, first) || follow(second, event, 0));
  launch(second, 0, NULL, on_device, 2);
  *gate = 1;
  REQUIRE(pthread_join(reader, NULL) == 0 && copied == 1);
}

static void free_the_source(void) { OK(cuMemFree(on_device)); }

static void source_freed_behind_a_copy(void) {
  pthread_t reader = start_reading(), freer = start_waiting(free_the_source);
  *gate = 1;
  REQUIRE(pthread_join(reader, NULL) == 0 && pthread_join(freer, NULL) == 0 && copied == 1);
}

/* A copy that is made only after the capture has begun fails, and spoils the capture. */
static void capture_during_a_copy(void) {
  Handle graph;
  pthread_t reader = start_reading();
  OK(cuStreamBeginCapture(first, 2));
  *gate = 1;
  OK(pthread_join(reader, NULL) || cuStreamEndCapture(first, &graph));
}

static void wait_for_the_event(void) { REQUIRE(cuEventSynchronize(event) == 0 && *out == 1); }

static pthread_t start_event_wait(void) {
  launch(first, 0, early_gate, out, 1);
  OK(cuEventRecord(event, first));
  return start_waiting(wait_for_the_event);
}

static void event_recorded_again_by_a_graph(void) {
  int (*launch_graph)(Handle, Handle) = dlsym(library, "cuGraphLaunch");
  pthread_t waiter = start_event_wait();
  OK(launch_graph(event, second) || usleep(200000));
  *early_gate = 1;
  OK(pthread_join(waiter, NULL));
}

static void event_recorded_again_behind_a_gate(void) {
  int (*record_all)(Handle, Handle) = dlsym(library, "cuCtxRecordEvent");
  pthread_t waiter = start_event_wait();
  launch(second, 0, gate, out, 2);
  OK(record_all(context, event));
  *early_gate = 1;
  OK(pthread_join(waiter, NULL));
}

static void cancelled_in_a_blocking_wait(void) {
  OK(cuEventCreate(&event, 1));
  pthread_t waiter = start_event_wait();
  OK(pthread_cancel(waiter) || pthread_join(waiter, NULL));
}

/* The other thread's call cannot end until this one's waits have. */
static void waits_beside(void (*call)(void)) {
  launch(second, 0, gate, out, 1);
  launch(first, 60000, NULL, out, 1);
  pthread_t other = start_waiting(call);
  OK(cuStreamSynchronize(first));
  *gate = 1;
  OK(pthread_join(other, NULL));
}

static void waits_beside_a_free(void) { waits_beside(free_the_source); }

static void load_a_module(void) {
  Handle module;
  OK(cuModuleLoadData(&module, PTX));
}

static void waits_beside_a_module_load(void) { waits_beside(load_a_module); }

static char pageable[1 << 20];

static void upload(void) { OK(cuMemcpyAsync(on_device, pageable, sizeof pageable, second)); }

static void waits_beside_an_upload(void) { waits_beside(upload); }

static void wait_for_the_legacy_stream(void) { OK(cuStreamSynchronize(NULL)); }

/* An event on the legacy stream would come between two kernels that wait for each other. */
static void peers_beside_a_legacy_wait(void) {
  launch(NULL, 0, early_gate, out, 1);
  launch(first, 0, gate, out, 1);
  pthread_t waiter = start_waiting(wait_for_the_legacy_stream);
  launch(second, 0, NULL, gate, 1);
  *early_gate = 1;
  OK(pthread_join(waiter, NULL) || cuStreamSynchronize(first));
}

/* The program's own event ties whatever follows it on the first stream to the second. */
static void event_on_the_legacy_stream(void) {
  launch(second, 0, gate, out, 1);
  launch(first, 50000, NULL, out, 1);
  OK(cuEventRecord(event, NULL) || cuStreamSynchronize(first));
}

static void wait_for_the_first(void) { OK(cuStreamSynchronize(first)); }

static void wait_for_the_context(void) { OK(cuCtxSynchronize(NULL)); }

/* During each kind of wait comes work that ends only after that wait. */
static void later_gated_work(void) {
  void (*const waits[])(void) = {wait_for_the_first, wait_for_the_context, read_back, wait_for_the_event};
  for (int way = 0; way < 4; way++) {
    *gate = *early_gate = 0;
    launch(first, 0, early_gate, out, 1);
    OK(cuEventRecord(event, first));
    pthread_t waiter = start_waiting(waits[way]);
    launch(first, 0, gate, out, 2);
    OK(cuEventRecord(event, first));
    *early_gate = 1;
    REQUIRE(pthread_join(waiter, NULL) == 0 && *out == 1);
    *gate = 1;
    wait_for_the_first();
  }
}

int main(int count, char **arguments) {
  static const Case cases[] = {
      CASE(source_overwritten_behind_a_copy), CASE(source_freed_behind_a_copy), CASE(capture_during_a_copy),
      CASE(event_recorded_again_by_a_graph), CASE(event_recorded_again_behind_a_gate),
      CASE(cancelled_in_a_blocking_wait), CASE(waits_beside_a_free), CASE(waits_beside_a_module_load),
      CASE(waits_beside_an_upload), CASE(peers_beside_a_legacy_wait), CASE(event_on_the_legacy_stream),
      CASE(later_gated_work), {0}};
  void (*run)(void) = chosen(cases, count > 1 ? arguments[1] : NULL);
  load_driver();
  gate = new_word(), early_gate = new_word(), out = new_word();
  OK(cuStreamCreate(&first, 0) || cuStreamCreate(&second, 0) || cuEventCreate(&event, 2));
  OK(cuMemAlloc(&on_device, sizeof pageable));
  run();
}
