/* Prints how often a signal has arrived, each time that a second one asks. Real-time signals are never
 * merged, and the lower is delivered first. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { COUNTED = 40, ASKS = 41 };

static volatile sig_atomic_t count;

static void counts(int signal) { count += signal == COUNTED; }

int main(void) {
  sigset_t asks;
  int got;
  alarm(20);
  sigemptyset(&asks);
  sigaddset(&asks, ASKS);
  sigprocmask(SIG_BLOCK, &asks, NULL);
  signal(COUNTED, counts);
  do {
    printf("%d\n", count);
    fflush(stdout);
  } while (!sigwait(&asks, &got));
  return 1;
}
