// A whole cuBLASLt program, in the part of C that is also C++. It prints "19 43 22 50".
// With AS_CONSTRUCTOR it is a library that does so before main, and before the constructor of blaslt.

#include <cublasLt.h>
#include <cublas_v2.h>
#include <library_types.h>

static int print_product(void) {
  const float a[] = {1, 3, 2, 4}, b[] = {5, 7, 6, 8}, one = 1, zero = 0;
  float d[4];
  cublasLtHandle_t handle;
  cublasLtMatmulDescOpaque_t desc;
  cublasLtMatrixLayout_t layout;
  const cudaDataType type = CUDA_R_32F;
  if (cublasLtCreate(&handle) || cublasLtMatmulDescInit(&desc, CUBLAS_COMPUTE_32F, type) ||
      cublasLtMatrixLayoutCreate(&layout, type, 2, 2, 2) ||
      cublasLtMatmul(handle, &desc, &one, a, layout, b, layout, &zero, d, layout, d, layout, NULL, NULL, 0, NULL)) {
    return 1;
  }
  printf("%g %g %g %g\n", d[0], d[1], d[2], d[3]);
  return fflush(stdout) || cublasLtMatrixLayoutDestroy(layout) || cublasLtDestroy(handle);
}

#ifdef AS_CONSTRUCTOR
__attribute__((constructor)) static void construct(void) { print_product(); }
#else
int main(void) { return print_product(); }
#endif
