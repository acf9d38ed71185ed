/* Reads freed memory, which AddressSanitizer reports. With OWN_DEFAULTS it sets options of its own. */
#include <stdlib.h>

#ifdef OWN_DEFAULTS
const char *__asan_default_options(void) { return "exitcode=5"; }
#endif

int main(void) {
  volatile char *block = malloc(1);
  free((void *)block);
  /* cppcheck-suppress [deallocuse, deallocret, uninitdata] */
  return *block;
}
