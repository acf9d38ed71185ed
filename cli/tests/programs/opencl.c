/* Reaches the OpenCL library that its argument names as a loader does, and waits four times in each of four ways. It
 * prints the number of calls that the library saw, and then for each way how many of the last three waits were never put
 * to sleep. A thread that runs code for the first time may block for that alone, above all under emulation. */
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
  long calls, before[4], after[4];
  sem_t done;
  sem_init(&done, 0, 0);
  if (count > 2) load_driver();
  REQUIRE(table[59](it, it, 9, NULL, NULL, NULL, 0, NULL, NULL) == -30);
  for (int way = 0; way < 4; way++) {
    for (int round = 0; round < 4; round++) {
      if (round == 1) seen(&calls, &before[way]);
      size_t micros = 20000, zero = 0;
      char result = 0;
      OK(table[59](it, it, 1, NULL, &micros, NULL, 0, NULL, &event));
      if (way == 0) OK(table[47](it));
      if (way == 1) OK(table[41](1, &event));
      if (way == 2) OK(table[48](it, it, 1, zero, sizeof result, &result, 0, NULL, NULL) || result != 1);
      if (way == 3) OK(table[81](event, 0, post, &done) || sem_wait(&done));
      if (count > 2) launch(NULL, 2000, NULL, new_word(), 1), OK(cuStreamSynchronize(NULL));
    }
    seen(&calls, &after[way]);
  }
  printf("%ld", calls);
  for (int way = 0; way < 4; way++) printf(" %ld", after[way] - before[way]);
}
