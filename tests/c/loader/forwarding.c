// Links against the fake libcublas and blaslt, and prints who answered each kind of call.

#include <string.h>

#include "fake.h"

static int core_is_mapped(void) {
  char line[4096];
  int found = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps)) found |= strstr(line, "libblaslt-core") != NULL;
  fclose(maps);
  return found;
}

int main(void) {
  cublasLtMatrixTransformDesc_t desc = NULL;
  printf("matmul %d\n", fake_cublas_matmul());
  printf("create %d\n", fake_cublas_create(&desc));
  if (!desc) return 0;
  printf("version %d\n", fake_cublas_version());
  printf("tail call %d\n", fake_cublas_destroy(desc));
  for (int call = 0; call < 2; call++) {
    printf("private %g\n", cublasLtSSSMatmul(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20));
  }
  printf("core %d\n", core_is_mapped());
  printf("application's garbage %d\n", cublasLtMatrixTransformDescDestroy(desc));
  printf("application's create %d\n", cublasLtMatrixTransformDescCreate(&desc, CUDA_R_64F));
  printf("application's destroy %d\n", cublasLtMatrixTransformDescDestroy(desc));
  return 0;
}
