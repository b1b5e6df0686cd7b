#include <dlfcn.h>

#include "harness.h"

enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2 };

static const char* runtime_path(void) { return getenv("HARNESS_CUDART"); }

bool on_device(void) { return runtime_path() && *runtime_path(); }

static void* runtime(const char* function) {
  void* library = dlopen(runtime_path(), RTLD_NOW);
  void* address = library ? dlsym(library, function) : NULL;
  if (!address) fail(__FILE__, __LINE__, "HARNESS_CUDART: %s", dlerror());
  return address;
}

void* allocate(size_t bytes) {
  void* buffer;
  int (*cudaMalloc)(void**, size_t) = on_device() ? runtime("cudaMalloc") : NULL;
  CHECK_EQUAL(cudaMalloc ? cudaMalloc(&buffer, bytes) : posix_memalign(&buffer, 256, bytes), 0);
  return buffer;
}

void release(void* buffer) {
  if (on_device()) {
    int (*cudaFree)(void*) = runtime("cudaFree");
    CHECK_EQUAL(cudaFree(buffer), 0);
  } else {
    free(buffer);
  }
}

static void copy(void* to, const void* from, size_t bytes, int direction) {
  if (on_device()) {
    int (*cudaMemcpy)(void*, const void*, size_t, int) = runtime("cudaMemcpy");
    CHECK_EQUAL(cudaMemcpy(to, from, bytes, direction), 0);
  } else {
    memcpy(to, from, bytes);
  }
}

void upload(void* to, const void* from, size_t bytes) { copy(to, from, bytes, HOST_TO_DEVICE); }
void download(void* to, const void* from, size_t bytes) { copy(to, from, bytes, DEVICE_TO_HOST); }

void* uploaded(const void* from, size_t bytes) {
  void* buffer = allocate(bytes);
  upload(buffer, from, bytes);
  return buffer;
}

int64_t process_bytes(const char* field) {
  FILE* status = fopen("/proc/self/status", "r");
  CHECK(status);
  char line[256];
  do {
    CHECK(fgets(line, sizeof line, status));
  } while (strncmp(line, field, strlen(field)) != 0);
  fclose(status);
  return 1024 * atoll(line + strlen(field) + 1);
}
