// Stands in for NVIDIA's libcublasLt.so.13. NUMBER tells the copies apart.

#include <stdlib.h>

#include "fake.h"

int cublasLtCtxInit(void) { return NUMBER; }

double cublasLtSSSMatmul(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, double k,
                         double l, double m, double n, double o, double p, double q, double r, double s, double t) {
  const double all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t};
  double sum = 0;
  for (int place = 0; place < 20; place++) sum += (place + 1) * all[place];
  return sum;
}

size_t cublasLtGetVersion(void) { return FAKE_VERSION; }

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t layoutA, const void* b, cublasLtMatrixLayout_t layoutB,
                              const void* beta, const void* c, cublasLtMatrixLayout_t layoutC, void* d,
                              cublasLtMatrixLayout_t layoutD, const cublasLtMatmulAlgo_t* algo, void* workspace,
                              size_t workspaceSize, cudaStream_t stream) {
  const void* all[] = {handle, desc,    alpha, a,       layoutA, b,         layoutB,              beta,
                       c,      layoutC, d,     layoutD, algo,    workspace, (void*)workspaceSize, stream};
  for (size_t place = 0; place < 16; place++) {
    if ((size_t)all[place] != place + 1) return CUBLAS_STATUS_INTERNAL_ERROR;
  }
  return (cublasStatus_t)FAKE_STATUS;
}

cublasStatus_t cublasLtMatrixTransformDescCreate(cublasLtMatrixTransformDesc_t* desc, cudaDataType_t scaleType) {
  *desc = calloc(1, sizeof **desc);
  (*desc)->data[0] = scaleType;
  return CUBLAS_STATUS_SUCCESS;
}

// It keeps the memory, so that a test can pass the descriptor again.
cublasStatus_t cublasLtMatrixTransformDescDestroy(cublasLtMatrixTransformDesc_t desc) {
  return desc->data[0] == CUDA_R_64F ? (cublasStatus_t)FAKE_STATUS : CUBLAS_STATUS_INTERNAL_ERROR;
}
