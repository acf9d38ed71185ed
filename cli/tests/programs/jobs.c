/* A process that waits ten times, and then does what its argument says. A second is its title. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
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

static void say_id(void) {
  printf("%d\n", getpid());
  fflush(stdout);
}

static void *serve(void *unused) {
  OK(cuCtxSetCurrent(context));
  while (say_id(), getchar() != EOF) steps(10);
  return unused;
}

static void *outlive(void *first) {
  pthread_join(*(pthread_t *)first, NULL);
  serve(NULL);
  exit(0);
}

int main(int count, char **arguments) {
  char then[16] = "", title[32] = "";
  snprintf(then, sizeof then, "%s", count > 1 ? arguments[1] : "");
  snprintf(title, sizeof title, "%s", count > 2 ? arguments[2] : "");
  if (*title) snprintf(arguments[0], strlen(arguments[0]), "%s", title);
  load_driver();
  if (!strcmp(then, "forks") && fork() == 0) {
    steps(3);
    _exit(0);
  }
  wait(NULL);
  steps(10);
  if (!strcmp(then, "serves")) serve(NULL);
  if (!strcmp(then, "hands-over")) {
    static pthread_t first, second;
    first = pthread_self();
    OK(pthread_create(&second, NULL, outlive, &first));
    pthread_exit(NULL);
  }
  if (!strcmp(then, "writes")) REQUIRE(write(creat("data", 0600), "data", 4) == 4);
  if (!strcmp(then, "loops")) {
    say_id();
    while (!poll(&(struct pollfd){.events = POLLIN}, 1, 0)) steps(1);
  }
  if (!strcmp(then, "leaves")) _exit(3);
  if (!strcmp(then, "dies")) raise(SIGKILL);
  return 0;
}
