/* A process that waits ten times, and then does what its argument says. */
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

static void steps(int count) {
  volatile uint32_t *out = new_word();
  for (int step = 0; step < count; step++) {
    launch(NULL, 10000, NULL, out, 1);
    OK(cuStreamSynchronize(NULL));
  }
}

int main(int count, char **arguments) {
  const char *then = count > 1 ? arguments[1] : "";
  load_driver();
  if (!strcmp(then, "forks") && fork() == 0) {
    steps(3);
    _exit(0);
  }
  wait(NULL);
  steps(10);
  if (!strcmp(then, "serves")) {
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF) continue;
  }
  if (!strcmp(then, "leaves")) _exit(3);
  if (!strcmp(then, "dies")) raise(SIGKILL);
  return 0;
}
