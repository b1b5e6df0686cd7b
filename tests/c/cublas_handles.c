// Plain cuBLAS: handles, their settings, and what the library says of itself.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/blas.h"

TEST(the_version_and_the_statuses) {
  int major, minor, patch, version;
  OK(cublasGetProperty(MAJOR_VERSION, &major));
  OK(cublasGetProperty(MINOR_VERSION, &minor));
  OK(cublasGetProperty(PATCH_LEVEL, &patch));
  CHECK_EQUAL(major, RELEASE);
  CHECK_EQUAL(cublasGetCudartVersion() / 1000, RELEASE);
  INVALID(cublasGetProperty(99, &major));
  CHECK(strcmp(cublasGetStatusName(CUBLAS_STATUS_NOT_SUPPORTED), "CUBLAS_STATUS_NOT_SUPPORTED") == 0);
  CHECK(strcmp(cublasGetStatusString(CUBLAS_STATUS_NOT_SUPPORTED), cublasGetStatusString(CUBLAS_STATUS_SUCCESS)) != 0);
  OK(cublasGetVersion(NULL, &version));
  CHECK_EQUAL(version, 10000 * major + 100 * minor + patch);
}

TEST(each_handle_keeps_its_own_settings) {
  const struct {
    const char* name;
    word good, bad;
  } settings[] = {
      {"PointerMode_v2", CUBLAS_POINTER_MODE_DEVICE, 2},
      {"AtomicsMode", CUBLAS_ATOMICS_ALLOWED, 2},
      {"MathMode", CUBLAS_TF32_TENSOR_OP_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 7},
      {"SmCountTarget", 2, -1},
  };
  cublasHandle_t changed = new_cublas(), other = new_cublas();
  EACH(setting, settings) {
    any_function *set = cublas_function("cublasSet%s", setting->name), *get = cublas_function("cublasGet%s", setting->name);
    int value[2] = {-1, -1};
    OK(set((word)changed, setting->good));
    if (!on_device()) INVALID(set((word)changed, setting->bad)); // NVIDIA's library takes some
    OK(get((word)changed, value));
    CHECK(value[0] == setting->good && value[1] == -1);
    OK(get((word)other, value));
    CHECK_EQUAL(value[0], 0);
    CHECK_EQUAL(set(0, setting->good), CUBLAS_STATUS_NOT_INITIALIZED);
  }
  cudaStream_t per_thread = (cudaStream_t)2, stream = (cudaStream_t)-1;
  OK(cublasGetStream(changed, &stream));
  CHECK(stream == NULL);
  OK(cublasSetStream(changed, per_thread));
  OK(cublasGetStream(changed, &stream));
  CHECK(stream == per_thread);
  if (!on_device()) INVALID(cublasSetWorkspace(changed, (char*)allocate(1024) + 8, 512)); // NVIDIA's library takes it
  OK(cublasDestroy(changed));
  OK(cublasDestroy(other));
  CHECK_EQUAL(cublasDestroy(NULL), CUBLAS_STATUS_NOT_INITIALIZED);
}

TEST(a_cublas_handle_does_for_cublaslt) {
  product p = new_product((recipe){.m = 8, .n = 8, .k = 8});
  p.handle = (cublasLtHandle_t)new_cublas();
  RUN_AND_CHECK(&p);
}

// On a GPU the handles may be NVIDIA's, even through our front.
static cublasHandle_t own_handle(void) {
  if (on_device()) skip("this needs blaslt's own handles, which a GPU may not give");
  setenv("BLASLT_VENDOR_LIBRARY", "/dev/null/none", true);
  return new_cublas();
}

TEST_OURS(many_handles_come_and_go, "takes megabytes for each") {
  static cublasHandle_t handles[5000];
  cublasHandle_t first = own_handle();
  for (int round = 0; round < 2; round++) {
    EACH(handle, handles) OK(cublasCreate(handle)), OK(cublasSetSmCountTarget(*handle, handle - handles));
    EACH(handle, handles) {
      int count;
      OK(cublasGetSmCountTarget(*handle, &count));
      CHECK_EQUAL(count, handle - handles);
      OK(cublasDestroy(*handle));
      CHECK_EQUAL(cublasGetSmCountTarget(*handle, &count), CUBLAS_STATUS_NOT_INITIALIZED);
    }
  }
  OK(cublasDestroy(first));
  CHECK_EQUAL(cublasDestroy(first), CUBLAS_STATUS_NOT_INITIALIZED);
}

static void square(cublasHandle_t handle, float x) {
  float one = 1, zero = 0, result = 0;
  OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, &x, 1, &x, 1, &zero, &result, 1));
  CHECK(result == x * x);
}

static void* churn(void* unused) {
  for (int i = 0; i < 3000; i++) {
    cublasHandle_t handle;
    OK(cublasCreate(&handle));
    square(handle, i % 100);
    OK(cublasDestroy(handle));
  }
  return unused;
}

TEST_OURS(handles_work_in_threads_and_in_a_forked_child, "cannot be used after a fork") {
  if (getenv("HARNESS_UNDER_QEMU")) skip("QEMU aborts in a child that was forked while other threads ran");
#ifdef __SANITIZE_ADDRESS__
  skip("AddressSanitizer hangs in a child that was forked while other threads allocated");
#endif
  cublasHandle_t handle = own_handle();
  pthread_t threads[4];
  EACH(thread, threads) CHECK(pthread_create(thread, NULL, churn, NULL) == 0);
  pid_t child = fork();
  square(handle, 3);
  if (child == 0) churn(NULL), _exit(0);
  EACH(thread, threads) pthread_join(*thread, NULL);
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

TEST_OURS(what_is_not_served_says_why, "serves everything") {
  cublasHandle_t handle = own_handle();
  capture_log(1);
  CHECK_EQUAL(cublas_function("cublasStrsm_v2")((word)handle), CUBLAS_STATUS_NOT_SUPPORTED);
  CHECK(strcmp(logged.function, "cublasStrsm_v2") == 0 && strstr(logged.message, "only NVIDIA's library"));
}

TEST_OURS(wild_pointers_and_absurd_sizes_get_a_status, "crashes") {
  cublasHandle_t handle = own_handle();
  float one = 1, x[4] = {0}, *wild = (float*)0x10000;
  INVALID(cublasCreate(NULL));
  INVALID(cublasCreate((cublasHandle_t*)wild));
  INVALID(cublasGetStream(handle, (cudaStream_t*)wild));
  INVALID(cublasSaxpy(handle, 4, &one, wild, 1, x, 1));
  INVALID(cublasSetVector(4, 4, wild, 1, x, 1));
  CHECK_EQUAL(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, wild, 1, x, 1, &one, x + 1, 1), CUBLAS_STATUS_EXECUTION_FAILED);
  CHECK_EQUAL(cublasSetStream((cublasHandle_t)wild, NULL), CUBLAS_STATUS_NOT_INITIALIZED);
#if RELEASE >= 12
  INVALID(cublasScopy_64(handle, 4, x, INT64_MIN, x, 1));
  INVALID(cublasSetMatrix_64(2, INT64_MAX, 4, x, 2, x, 2));
  INVALID(cublasSetVector_64(2, INT64_MAX, x, 2, x, 2));
  INVALID(cublasSgemv_64(handle, CUBLAS_OP_N, 2, 2, &one, x, 2, x, INT64_MIN, &one, x, 1));
  CHECK_EQUAL(cublasSgemm_64(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1ll << 40, 1, &one, x, 1, x, 1, &one, x, 1), CUBLAS_STATUS_NOT_SUPPORTED);
#endif
  OK(cublasSaxpy(handle, 4, &one, x, 1, x, 1));
}

TEST_OURS(the_math_mode_reaches_the_problem, "has another log") {
  cublasHandle_t handle = own_handle();
  const struct {
    cublasMath_t mode;
    const char* text;
  } modes[] = {{CUBLAS_TF32_TENSOR_OP_MATH, "fast_tf32"}, {CUBLAS_PEDANTIC_MATH, "32f_pedantic"}, {CUBLAS_TENSOR_OP_MATH, "fast_16f"}};
  float one = 1, x[8] = {0};
  capture_log(2);
  EACH(m, modes) {
    OK(cublasSetMathMode(handle, m->mode));
    OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, x, 2, x, 2, &one, x + 4, 2));
    CHECK(strcmp(logged.function, "cublasSgemm_v2") == 0 && strstr(logged.message, m->text) && strstr(logged.message, "-> cpu"));
  }
}
