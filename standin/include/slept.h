/* Telling whether a thread has been put to sleep. */
#include <sys/resource.h>

/* Whether it has since `last`, which this then renews. A fault on a page that the system has taken away also gives up
 * the core, so a time with any fault does not count. */
static int has_slept(struct rusage *last) {
  const struct rusage before = *last;
  getrusage(RUSAGE_THREAD, last);
  return last->ru_nvcsw > before.ru_nvcsw && last->ru_minflt + last->ru_majflt == before.ru_minflt + before.ru_majflt;
}
