// Arguments and outputs that a call may leave out or ask for.
#include "harness/product.h"

#define UNCONFIRMED "has not been asked on a GPU"

TEST_OURS(a_transform_needs_no_a_when_alpha_is_zero, UNCONFIRMED) {
  const float b[] = {1, 2, 3, 4, 5, 6}, twice_transposed[] = {2, 8, 4, 10, 6, 12}, zeros[6] = {0}, zero = 0, two = 2;
  float c[6];
  void *at_b = uploaded(b, sizeof b), *at_c = uploaded(memset(c, 0xff, sizeof c), sizeof c);
  cublasLtHandle_t handle = new_handle();
  cublasLtMatrixTransformDescOpaque_t desc;
  cublasLtMatrixLayoutOpaque_t tall, wide;
  OK(cublasLtMatrixTransformDescInit(&desc, CUDA_R_32F));
  SET(MatrixTransformDesc, &desc, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB, int32_t, CUBLAS_OP_T);
  OK(cublasLtMatrixLayoutInit(&tall, CUDA_R_32F, 3, 2, 3));
  OK(cublasLtMatrixLayoutInit(&wide, CUDA_R_32F, 2, 3, 2));
  INVALID(cublasLtMatrixTransform(handle, &desc, &two, NULL, &wide, &two, at_b, &tall, at_c, &wide, NULL));

  OK(cublasLtMatrixTransform(handle, &desc, &zero, NULL, NULL, &zero, NULL, NULL, at_c, &wide, NULL));
  download(c, at_c, sizeof c);
  CHECK(memcmp(c, zeros, sizeof c) == 0);

  OK(cublasLtMatrixTransform(handle, &desc, &zero, NULL, NULL, &two, at_b, &tall, at_c, &wide, NULL));
  download(c, at_c, sizeof c);
  CHECK(memcmp(c, twice_transposed, sizeof c) == 0);
}

#if RELEASE >= 13
TEST_OURS(the_mantissa_bit_count_says_that_nothing_was_emulated, UNCONFIRMED) {
  product p = new_product((recipe){.m = 8, .n = 8, .k = 8});
  int32_t bits = 0, *count = uploaded(&bits, sizeof bits);
  cublasLtEmulationDesc_t emulation;
  OK(cublasLtEmulationDescCreate(&emulation));
  SET(EmulationDesc, emulation, CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_BIT_COUNT_POINTER, int32_t*, count);
  SET(MatmulDesc, p.desc, CUBLASLT_MATMUL_DESC_EMULATION_DESCRIPTOR, cublasLtEmulationDesc_t, emulation);
  RUN_AND_CHECK(&p);
  download(&bits, count, sizeof bits);
  CHECK_EQUAL(bits, -1);
}
#endif
