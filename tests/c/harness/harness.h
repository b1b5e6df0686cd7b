// The C harness. Its tests see only the C ABI, so they link against blaslt or NVIDIA's library alike.
// docs/testing.md shows how to run them.
#pragma once

#include <cublasLt.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define EACH(item, array) for (__typeof__(&(array)[0]) item = (array); item < (array) + COUNT(array); item++)

// Each test runs in a process of its own that has not yet called the library, and need free nothing.
#define TEST(name) TEST_OURS(name, NULL)

// A test that NVIDIA's library cannot pass is skipped there, with the reason.
#define TEST_OURS(name, reason)                                                                  \
  static void name(void);                                                                        \
  __attribute__((constructor)) static void add_##name(void) { add_test(__FILE__, #name, name, reason); } \
  static void name(void)

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, "%s is false", #condition))
#define CHECK_EQUAL(got, want) check_equal(__FILE__, __LINE__, #got, (int64_t)(got), (int64_t)(want))
#define OK(call) CHECK_EQUAL(call, CUBLAS_STATUS_SUCCESS)
#define INVALID(call) CHECK_EQUAL(call, CUBLAS_STATUS_INVALID_VALUE)

// SET(MatmulDesc, desc, CUBLASLT_MATMUL_DESC_TRANSA, int32_t, CUBLAS_OP_T), and GET without the value.
#define SET(kind, object, attribute, type, value) \
  OK(cublasLt##kind##SetAttribute(object, attribute, &(type){value}, sizeof(type)))
#define GET(kind, object, attribute, type) \
  ({ type value_; size_t written_; OK(cublasLt##kind##GetAttribute(object, attribute, &value_, sizeof value_, &written_)); value_; })

void add_test(const char* file, const char* name, void (*run)(void), const char* not_on_nvidia);

// check.c: both end the process.
enum { EXIT_SKIPPED = 77 };
__attribute__((noreturn, format(printf, 3, 4))) void fail(const char* file, int line, const char* format, ...);
__attribute__((noreturn)) void skip(const char* reason);
void check_equal(const char* file, int line, const char* expression, int64_t got, int64_t want);

// is_ours tells blaslt from NVIDIA's library. It calls the library.
bool is_ours(void);
// new_handle skips the test when the library is NVIDIA's and there is no CUDA runtime.
cublasLtHandle_t new_handle(void);

// After capture_log, the last message at those levels lands in `logged` and nothing is printed.
typedef struct {
  int count, level;
  char function[128], message[1024];
} log_record;
extern log_record logged;
void capture_log(int mask);

// memory.c: operands are in device memory when HARNESS_CUDART names a CUDA runtime, and else on the host.
bool on_device(void);
void* allocate(size_t bytes);  // aligned to 256 bytes; on the host, untouched pages take no room
void release(void* buffer);
void upload(void* to, const void* from, size_t bytes);
void download(void* to, const void* from, size_t bytes);  // waits for the default stream
void* uploaded(const void* from, size_t bytes);
// process_bytes reads a line of /proc/self/status, such as "VmRSS".
int64_t process_bytes(const char* field);
double seconds(void);
