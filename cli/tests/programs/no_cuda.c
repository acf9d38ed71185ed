/* Looks for things with dlsym, in a process without the driver, and prints what it finds. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

static void look(void *library, const char *name) {
  const void *found = dlsym(library, name);
  printf("%s %d %d\n", name, found != NULL, dlerror() != NULL);
}

int main(void) {
  void *libraries[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW), dlopen("libm.so.6", RTLD_NOW)};
  for (int index = 0; index < 4; index++) {
    look(libraries[index], "cuStreamSynchronize");
    look(libraries[index], "cuGetProcAddress_v2");
    look(libraries[index], "cuserid");
    look(libraries[index], "missing");
  }
  /* Seen from the program, the next `puts` is the first preloaded one. */
  int (*next_puts)(const char *) = dlsym(RTLD_NEXT, "puts");
  return next_puts("done") < 0;
}
