/* Waits in every way that blocks. For each it prints how many of the driver's own waits there were,
 * and how many of those were never put to sleep. */
#include "driver.h"

enum { ROUNDS = 3, MICROS = 20000, DEVICE = 2, HOST = 1 };

static uint64_t all, slept;

static void tell(const char *name) {
  int (*waits)(uint64_t *, uint64_t *) = dlsym(library, "standin_waits");
  int (*sleeps)(uint64_t *) = dlsym(library, "standin_sleeps");
  uint64_t all_before = all, slept_before = slept, spun;
  if (waits && sleeps) waits(&all, &spun), sleeps(&slept);
  if (name) printf("%s %lu %lu\n", name, all - all_before, all - all_before - (slept - slept_before));
}

#define EACH(name, stream, wait)                   \
  for (uint32_t round = 1; round <= ROUNDS; round++) { \
    *out = seen = 0;                               \
    launch(stream, MICROS, NULL, out, round);      \
    OK(wait);                                      \
    REQUIRE(*out == round);                        \
  }                                                \
  tell(name)

int main(void) {
  load_driver();
  volatile uint32_t *out = new_word();
  uint32_t seen, sent = 42, *device;
  Handle stream, event;
  OK(cuMemAlloc(&device, sizeof *device));
  OK(cuStreamCreate(&stream, 1));
  OK(cuEventCreate(&event, 2));
  const Copy2d row = {.from_type = DEVICE, .from_device = device, .from_pitch = 4,
                      .to_type = HOST, .to_host = &seen, .to_pitch = 4, .width = 4, .height = 1};
  tell(NULL);

  EACH("default-stream", NULL, cuStreamSynchronize(NULL));
  EACH("stream", stream, cuStreamSynchronize(stream));
  EACH("event", stream, cuEventRecord(event, stream) || cuEventSynchronize(event));
  EACH("context", stream, cuCtxSynchronize(NULL));
  EACH("HtoD", NULL, cuMemcpyHtoD(device, &sent, 4));
  EACH("DtoH", NULL, cuMemcpyDtoH(&seen, device, 4) || seen != sent);
  EACH("any", NULL, cuMemcpy(&seen, device, 4) || seen != sent);
  EACH("2D", NULL, cuMemcpy2D(&row) || seen != sent);
  EACH("DtoH-async", stream, cuMemcpyDtoHAsync(&seen, device, 4, stream) || seen != sent);
  EACH("any-async", NULL, cuMemcpyAsync(&seen, device, 4, NULL) || seen != sent);
  EACH("2D-async", stream, cuMemcpy2DAsync(&row, stream) || seen != sent);
  return 0;
}
