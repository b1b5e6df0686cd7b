// A CUDA driver with memory and events, and no kernels. Device addresses have a high bit set, so the host
// faults if it touches one. Stream 7 is always being captured.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DEVICE ((uintptr_t)1 << 55)
#define STUB(name) int name(void) { return 0; }

enum { INVALID_HANDLE = 400, CAPTURED = 7, CAPTURE_UNSUPPORTED = 900 };

STUB(cuCtxGetDevice) STUB(cuDeviceGetAttribute) STUB(cuDeviceTotalMem_v2) STUB(cuThreadExchangeStreamCaptureMode)
STUB(cuGetErrorName) STUB(cuEventQuery) STUB(cuEventSynchronize)

int cuCtxGetId(void* context, uint64_t* id) { return *id = 1, 0; }
int cuDeviceGetName(char* name) { return strcpy(name, "fake"), 0; }
int cuStreamIsCapturing(uintptr_t stream, int* status) { return *status = stream == CAPTURED, 0; }
int cuStreamSynchronize(uintptr_t stream) { return stream == CAPTURED ? CAPTURE_UNSUPPORTED : 0; }

static void* host(uintptr_t address) { return (void*)(address & ~DEVICE); }

int cuMemAlloc_v2(uintptr_t* address, size_t size) { return *address = (uintptr_t)malloc(size) | DEVICE, 0; }
int cuMemFree_v2(uintptr_t address) { return free(host(address)), 0; }
int cuMemcpyAsync(uintptr_t to, uintptr_t from, size_t size) { return memmove(host(to), host(from), size), 0; }

struct side {
  uintptr_t x, y, type, host, device, array, pitch;
};
struct copy {
  struct side from, to;
  size_t width, height;
};

static char* row(const struct side* side, size_t y) {
  enum { HOST_MEMORY = 1 };
  return (char*)host((int)side->type == HOST_MEMORY ? side->host : side->device) + (side->y + y) * side->pitch + side->x;
}

int cuMemcpy2DAsync_v2(const struct copy* copy) {
  for (size_t y = 0; y < copy->height; y++) memmove(row(&copy->to, y), row(&copy->from, y), copy->width);
  return 0;
}

int cuPointerGetAttributes(unsigned count, int* attributes, int** results, uintptr_t address) {
  *results[0] = address & DEVICE ? 2 : 0;
  *results[1] = 0;
  return 0;
}

int cuEventCreate(double** event) { return *event = calloc(1, sizeof **event), 0; }
int cuEventElapsedTime(float* result, double* start, double* end) { return *result = *end - *start, *start && *end ? 0 : INVALID_HANDLE; }

int cuEventRecord(double* event) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  *event = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
  return 0;
}
