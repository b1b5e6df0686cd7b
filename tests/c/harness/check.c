#include <stdarg.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

void fail(const char* file, int line, const char* format, ...) {
  va_list args;
  va_start(args, format);
  printf("    %s:%d: ", file, line);
  vprintf(format, args);
  va_end(args);
  printf("\n");
  if (logged.count > 0) printf("    last logged: %s\n", logged.message);
  fflush(stdout);
  _exit(EXIT_FAILURE);
}

void skip(const char* reason) {
  printf("    %s\n", reason);
  fflush(stdout);
  _exit(EXIT_SKIPPED);
}

void check_equal(const char* file, int line, const char* expression, int64_t got, int64_t want) {
  if (got != want) fail(file, line, "%s is %lld, want %lld", expression, (long long)got, (long long)want);
}

bool is_ours(void) {
  cublasLtMatrixTransformDescOpaque_t desc = {{0}};
  cublasLtMatrixTransformDescInit(&desc, CUDA_R_32F);
  return memcmp(&desc, "bLt", 3) == 0;
}

cublasLtHandle_t new_handle(void) {
  if (on_device()) {
    release(allocate(1));  // makes a context current, as a client's first allocation does
  } else if (!is_ours()) {
    skip("NVIDIA's library needs a GPU, and HARNESS_CUDART is not set");
  }
  cublasLtHandle_t handle;
  OK(cublasLtCreate(&handle));
  return handle;
}

log_record logged;

static void record(int level, const char* function, const char* message) {
  logged.count++;
  logged.level = level;
  snprintf(logged.function, sizeof logged.function, "%s", function);
  snprintf(logged.message, sizeof logged.message, "%s", message);
}

void capture_log(int mask) {
  OK(cublasLtLoggerOpenFile("/dev/null"));
  OK(cublasLtLoggerSetCallback(record));
  OK(cublasLtLoggerSetMask(mask));
}

double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
