/* Another preloaded library. It wraps a function of the C library's by way of RTLD_NEXT, and one of the
 * driver's by way of the driver's handle. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int puts(const char *text) {
  int (*next)(const char *) = dlsym(RTLD_NEXT, "puts");
  fputs("wrapped ", stdout);
  return next(text);
}

#ifdef WRAPS_DRIVER
int cuEventSynchronize(void *event) {
  int (*real)(void *) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuEventSynchronize");
  fputs("+", stderr);
  return real(event);
}
#endif
