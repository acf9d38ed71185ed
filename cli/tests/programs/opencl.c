/* Reaches the OpenCL library that its argument names as a loader does, and waits three times in each of four ways. It
 * prints the number of calls that the library saw, and then for each way how many waits were never put to sleep. */
#include <semaphore.h>

#include "driver.h"

static void post(void *event, int status, void *semaphore) {
  if (!event && !status) sem_post(semaphore);
}

int main(int count, char **arguments) {
  void *vendor = count > 1 ? dlopen(arguments[1], RTLD_NOW) : NULL, *it, *event;
  REQUIRE(vendor);
  void *(*find)(const char *) = dlsym(vendor, "clGetExtensionFunctionAddress");
  void (*seen)(long *, long *) = dlsym(vendor, "standin_seen");
  int (*list)(unsigned, void **, unsigned *) = find("clIcdGetPlatformIDsKHR");
  unsigned platforms;
  REQUIRE(!find("clNothing") && !list(0, NULL, &platforms) && !list(platforms, &it, NULL));
  int (**table)() = *(int (***)())it;
  long calls, spun[5] = {0};
  sem_t done;
  sem_init(&done, 0, 0);
  if (count > 2) load_driver();
  REQUIRE(table[59](it, it, 9, NULL, NULL, NULL, 0, NULL, NULL) == -30);
  for (int way = 0; way < 4; way++) {
    for (int round = 0; round < 3; round++) {
      size_t micros = 20000, zero = 0;
      char result = 0;
      OK(table[59](it, it, 1, NULL, &micros, NULL, 0, NULL, &event));
      if (way == 0) OK(table[47](it));
      if (way == 1) OK(table[41](1, &event));
      if (way == 2) OK(table[48](it, it, 1, zero, sizeof result, &result, 0, NULL, NULL) || result != 1);
      if (way == 3) OK(table[81](event, 0, post, &done) || sem_wait(&done));
      if (count > 2) launch(NULL, 2000, NULL, new_word(), 1), OK(cuStreamSynchronize(NULL));
    }
    seen(&calls, &spun[way + 1]);
  }
  printf("%ld %ld %ld %ld %ld\n", calls, spun[1], spun[2] - spun[1], spun[3] - spun[2], spun[4] - spun[3]);
}
