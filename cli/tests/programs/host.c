/* A program that knows nothing of CUDA, and runs the `main` of a library that it loads for itself, as
 * Python does with an extension. With DEEPBIND, that library passes by whatever is preloaded. */
#include <dlfcn.h>

#ifdef DEEPBIND
#define BINDING RTLD_DEEPBIND
#else
#define BINDING 0
#endif

int main(int count, char **arguments) {
  void *library = count > 1 ? dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL | BINDING) : 0;
  int (*run)(void) = library ? dlsym(library, "main") : 0;
  return run ? run() : 98;
}
