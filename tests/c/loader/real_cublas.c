// Opens NVIDIA's libcublas, binding every import at once, and prints what it answers without a device.

#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* cublas = dlopen(argv[argc - 1], RTLD_NOW);
  if (!cublas) return puts(dlerror());
  int (*property)(int, int*) = dlsym(cublas, "cublasGetProperty");
  const char* (*status_name)(int) = dlsym(cublas, "cublasGetStatusName");
  int (*create)(void**) = dlsym(cublas, "cublasCreate_v2");
  int major = 0;
  void* handle;
  property(0, &major);
  printf("release %d, %s, create %d\n", major, status_name(15), create(&handle));

  // NVIDIA's private functions may be called only by those who know their signatures, so just look.
  Dl_info owner;
  dladdr(dlsym(cublas, "cublasLtCtxInit"), &owner);
  puts(owner.dli_fname);
  return 0;
}
