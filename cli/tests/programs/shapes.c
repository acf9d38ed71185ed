/* Shapes of program in which the driver spins. It prints how many of the driver's waits were never put to sleep, on all
 * threads together, and how many queries the program made. */
#include <stdatomic.h>

#include "named.h"

enum { NON_BLOCKING = 1, BLOCKING_EVENT = 1, UNTIMED = 2, YIELD = 2, BLOCKING = 4, NOT_READY = 600 };
enum { ROUNDS = 12, MICROS = 5000, LARGE = 8 << 20, QUEUE = 1021 };

static Handle stream, event;
static volatile uint32_t *gate, *out;
static char *device;
static atomic_ulong spun;
static unsigned long queries;

/* Adds this thread's spins since it last did. */
static void count_spins(void) {
  static _Thread_local uint64_t counted;
  uint64_t all, now = 0;
  int (*waits)(uint64_t *, uint64_t *) = dlsym(library, "standin_waits");
  if (waits) waits(&all, &now);
  spun += now - counted;
  counted = now;
}

#define EACH_ROUND(on, wait)                          \
  for (uint32_t round = 1; round <= ROUNDS; round++) { \
    volatile uint32_t *word = new_word();             \
    launch(on, MICROS, NULL, word, round);            \
    OK(wait);                                         \
    REQUIRE(*word == round);                          \
  }

static void steps(void) { EACH_ROUND(NULL, cuStreamSynchronize(NULL)) }

static void context_waits(void) { EACH_ROUND(stream, cuCtxSynchronize(NULL)) }

static void event_waits(void) { EACH_ROUND(stream, cuEventRecord(event, stream) || cuEventSynchronize(event)) }

static void frees(void) {
  void *buffer;
  EACH_ROUND(stream, cuMemAlloc(&buffer, 64) || cuMemFree(buffer))
}

static void pageable_uploads(void) {
  static char batch[LARGE];
  EACH_ROUND(stream, cuMemcpyAsync(device, batch, LARGE, stream) || cuStreamSynchronize(stream))
}

static void long_copies(void) {
  char *pinned;
  OK(cuMemHostAlloc(&pinned, LARGE, 0));
  EACH_ROUND(NULL, cuMemcpyHtoD(device, pinned, LARGE))
}

static void peer_and_batch_copies(void) {
  int (*peer)(void *, Handle, void *, Handle, size_t) = dlsym(library, "cuMemcpyPeer");
  int (*batch)(void *, void *, size_t *, size_t, void *, void *, size_t, Handle) =
      dlsym(library, "cuMemcpyBatchAsync_v2");
  char pageable[4], *to = pageable;
  size_t bytes = sizeof pageable;
  EACH_ROUND(NULL, peer(device + 8, context, device, context, bytes))
  EACH_ROUND(stream, batch(&to, &device, &bytes, 1, NULL, NULL, 0, stream))
}

static void module_loads(void) {
  Handle module;
  EACH_ROUND(stream, cuModuleLoadData(&module, PTX))
}

static void counted_steps(void) { steps(), count_spins(); }

static void shared_stream(void) {
  pthread_t threads[] = {start(counted_steps), start(counted_steps), start(counted_steps)};
  for (int index = 0; index < 3; index++) OK(pthread_join(threads[index], NULL));
}

static void yielding_context(void) {
  unsigned flags;
  OK(cuDevicePrimaryCtxSetFlags(0, YIELD));
  steps();
  REQUIRE(cuCtxGetFlags(&flags) == 0 && flags == YIELD);
}

static void one_long_wait(void) {
  launch(stream, 500000, NULL, out, 1);
  OK(cuStreamSynchronize(stream));
}

static void abandoned_capture(void) {
  OK(cuStreamBeginCapture(stream, 2));
  cuStreamDestroy(stream);
  steps();
}

static void full_queue(void) {
  for (int index = 0; index < 2 * QUEUE; index++) launch(stream, 300, NULL, out, 1);
  OK(cuStreamSynchronize(stream));
}

/* The queue has been full before, and is now stuck on a gate that opens only after the last launch. */
static void nearly_full_queue_behind_a_gate(void) {
  full_queue();
  launch(stream, 0, gate, out, 1);
  for (int index = 0; index < QUEUE - 20; index++) launch(stream, 0, NULL, out, 2);
  *gate = 1;
  OK(cuStreamSynchronize(stream));
}

static void full_queue_beside_other_waits(void) {
  Handle side;
  OK(cuStreamCreate(&side, NON_BLOCKING));
  for (int index = 0; index < 2 * QUEUE; index++) {
    launch(stream, 300, NULL, out, 1);
    if (index % 50 == 0) OK(cuStreamSynchronize(side));
  }
}

static void full_queue_on_one_of_two_gpus(void) {
  Handle second;
  OK(cuDevicePrimaryCtxRetain(&second, 1));
  for (int index = 0; index < 4 * QUEUE; index++) {
    OK(cuCtxSetCurrent(index % 2 ? second : context));
    launch(NULL, index % 2 ? 0 : 300, NULL, out, 1);
  }
}

/* Only the first of each step's frees waits. */
static void many_frees(void) {
  for (int round = 0; round < ROUNDS; round++) {
    launch(stream, MICROS, NULL, out, 1);
    for (int index = 0; index < 1000; index++) OK(cuMemFree(device));
  }
}

static void event_waits_during_a_capture(void) {
  Handle captured, graph;
  int relaxed = 2;
  OK(cuThreadExchangeStreamCaptureMode(&relaxed) || cuStreamCreate(&captured, NON_BLOCKING));
  OK(cuStreamBeginCapture(captured, 2));
  event_waits();
  OK(cuStreamEndCapture(captured, &graph));
}

static void own_polling(void) {
  for (int round = 0; round < ROUNDS; round++) {
    launch(stream, MICROS, NULL, out, 1);
    OK(cuEventRecord(event, stream));
    while (queries++, cuEventQuery(event) == NOT_READY) continue;
  }
}

static void blocking_already(void) {
  OK(cuDevicePrimaryCtxSetFlags(0, BLOCKING));
  OK(cuEventCreate(&event, BLOCKING_EVENT | UNTIMED));
  steps();
  event_waits();
}

int main(int count, char **arguments) {
  static const Case shapes[] = {
      CASE(steps), CASE(context_waits), CASE(event_waits), CASE(frees), CASE(pageable_uploads), CASE(long_copies),
      CASE(peer_and_batch_copies), CASE(module_loads), CASE(shared_stream), CASE(yielding_context),
      CASE(one_long_wait), CASE(abandoned_capture), CASE(full_queue), CASE(nearly_full_queue_behind_a_gate),
      CASE(full_queue_beside_other_waits), CASE(full_queue_on_one_of_two_gpus), CASE(many_frees),
      CASE(event_waits_during_a_capture), CASE(own_polling), CASE(blocking_already), {0}};
  void (*run)(void) = chosen(shapes, count > 1 ? arguments[1] : NULL);
  load_driver();
  gate = new_word(), out = new_word();
  OK(cuStreamCreate(&stream, NON_BLOCKING));
  OK(cuEventCreate(&event, UNTIMED));
  OK(cuMemAlloc(&device, LARGE));
  run();
  count_spins();
  printf("%lu %lu\n", (unsigned long)spun, queries);
}
