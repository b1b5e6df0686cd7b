// Opens the libraries that its arguments name, and prints which fake a private call then reaches.

#include <dlfcn.h>

#include "fake.h"

int main(int argc, char** argv) {
  for (int i = 1; i < argc; i++) {
    if (!dlopen(argv[i], RTLD_NOW)) return puts(dlerror());
  }
  printf("%d\n", cublasLtCtxInit());
  return 0;
}
