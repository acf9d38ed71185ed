/* For a program of several cases, of which its argument names one. Without one, it lists them. A case that goes wrong
 * exits with a message, or hangs until the alarm. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

typedef struct {
  const char *name;
  void (*run)(void);
} Case;

#define CASE(name) {#name, name}

/* The list ends with an empty case. */
static inline void (*chosen(const Case *cases, const char *name))(void) {
  alarm(60);
  for (; cases->name; cases++) {
    if (!name) puts(cases->name);
    if (name && !strcmp(name, cases->name)) return cases->run;
  }
  exit(name ? 98 : 0);
}

/* One of the stand-in's counts, or zero with a real driver. */
static inline uint64_t ask(const char *question) {
  uint64_t count = 0;
  int (*answer)(uint64_t *) = dlsym(library, question);
  if (answer) OK(answer(&count));
  return count;
}

/* Returns once the stand-in has seen a wait begin since it had this count. */
static inline void await_a_wait(uint64_t looks) {
  if (!dlsym(library, "standin_looks")) usleep(200000);
  else while (ask("standin_looks") == looks) usleep(200);
}

static inline void *in_context(void *body) {
  OK(cuCtxSetCurrent(context));
  ((void (*)(void))body)();
  return NULL;
}

static inline pthread_t start(void (*body)(void)) {
  pthread_t thread;
  OK(pthread_create(&thread, NULL, in_context, (void *)body));
  return thread;
}

/* Starts a thread, and returns once that is in a wait. */
static inline pthread_t start_waiting(void (*body)(void)) {
  uint64_t looks = ask("standin_looks");
  pthread_t thread = start(body);
  await_a_wait(looks);
  return thread;
}
