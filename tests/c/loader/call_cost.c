// Times the calls that surround a product. Run it with LD_LIBRARY_PATH at NVIDIA's library to compare.

#include <cublasLt.h>
#include <stdlib.h>
#include <time.h>

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

static int one_call(void) {
  size_t capacity;
  return cublasLtHeuristicsCacheGetCapacity(&capacity);
}

// What PyTorch builds and destroys for each linear layer with a bias: 19 calls.
static int descriptors_of_a_linear(void) {
  cublasLtMatmulDesc_t desc;
  cublasLtMatrixLayout_t layouts[3];
  cublasLtMatmulPreference_t preference;
  const int32_t operation = CUBLAS_OP_T, epilogue = CUBLASLT_EPILOGUE_BIAS, alignment = 256;
  const size_t workspace = 1 << 20;
  const void* bias = &workspace;

  int failed = cublasLtMatmulDescCreate(&desc, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  failed |= cublasLtMatmulDescSetAttribute(desc, CUBLASLT_MATMUL_DESC_TRANSA, &operation, sizeof operation);
  failed |= cublasLtMatmulDescSetAttribute(desc, CUBLASLT_MATMUL_DESC_TRANSB, &operation, sizeof operation);
  failed |= cublasLtMatmulDescSetAttribute(desc, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue);
  failed |= cublasLtMatmulDescSetAttribute(desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias);
  for (int i = 0; i < 3; i++) failed |= cublasLtMatrixLayoutCreate(&layouts[i], CUDA_R_16BF, 64, 64, 64);
  failed |= cublasLtMatmulPreferenceCreate(&preference);
  failed |= cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace, 8);
  for (int i = 0; i < 4; i++) {
    failed |= cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i, &alignment, 4);
  }
  failed |= cublasLtMatmulPreferenceDestroy(preference);
  for (int i = 0; i < 3; i++) failed |= cublasLtMatrixLayoutDestroy(layouts[i]);
  return failed | cublasLtMatmulDescDestroy(desc);
}

static void report(const char* what, int (*run)(void)) {
  enum { ROUNDS = 200, REPEATS = 2000 };
  double best = 1e18;
  for (int round = 0; round < ROUNDS; round++) {
    double start = nanoseconds();
    for (int i = 0; i < REPEATS; i++) {
      if (run() != 0) exit(1);
    }
    double each = (nanoseconds() - start) / REPEATS;
    if (each < best) best = each;
  }
  printf("%-28s %8.0f ns\n", what, best);
}

int main(void) {
  double start = nanoseconds();
  if (one_call() != 0) return 1;
  printf("%-28s %8.0f us\n", "the first call", (nanoseconds() - start) / 1000);
  report("one call", one_call);
  report("the descriptors of a linear", descriptors_of_a_linear);
  return 0;
}
