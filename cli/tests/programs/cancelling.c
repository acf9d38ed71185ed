/* A driver's wait in which the thread is cancelled, as it can be in one that blocks. */
#include <pthread.h>

int cuStreamSynchronize(void *stream) {
  pthread_cancel(pthread_self());
  pthread_testcancel();
  return stream != NULL;
}
