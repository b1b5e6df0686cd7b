// Stands in for NVIDIA's libcublas.so.13. Storing to `result` keeps a call from being a tail call.

#include "fake.h"

static volatile int result;

int fake_cublas_version(void) { return result = cublasLtGetVersion(); }

int fake_cublas_matmul(void) {
  return result = cublasLtMatmul((void*)1, (void*)2, (void*)3, (void*)4, (void*)5, (void*)6, (void*)7, (void*)8, (void*)9,
                                 (void*)10, (void*)11, (void*)12, (void*)13, (void*)14, 15, (void*)16);
}

int fake_cublas_create(cublasLtMatrixTransformDesc_t* desc) {
  return result = cublasLtMatrixTransformDescCreate(desc, CUDA_R_64F);
}

cublasStatus_t fake_cublas_destroy(cublasLtMatrixTransformDesc_t desc) { return cublasLtMatrixTransformDescDestroy(desc); }
