// Calls that failed for users of NVIDIA's library or of ZLUDA.
#include "harness/product.h"

#define REFUSED "refuses this call on some GPUs"

static const cublasOperation_t forms[][2] = {
    {CUBLAS_OP_N, CUBLAS_OP_N}, {CUBLAS_OP_N, CUBLAS_OP_T}, {CUBLAS_OP_T, CUBLAS_OP_N}, {CUBLAS_OP_T, CUBLAS_OP_T}};

static void check_every_form(cudaDataType_t input, cublasLtMatmulMatrixScale_t scale) {
  EACH(form, forms) {
    check_recipe((recipe){.m = 144, .n = 48, .k = 160, .input = input, .output = CUDA_R_16BF, .op_a = (*form)[0],
                          .op_b = (*form)[1], .scale_a = scale, .scale_b = scale});
  }
}

TEST_OURS(int8_nn_16x17x16, REFUSED) { check_recipe((recipe){.m = 16, .n = 17, .k = 16, .input = CUDA_R_8I, .output = CUDA_R_32I}); }

static void convert(cublasLtHandle_t handle, const matrix* from, const matrix* to) {
  cublasLtMatrixTransformDescOpaque_t desc;
  OK(cublasLtMatrixTransformDescInit(&desc, CUDA_R_32F));
  OK(cublasLtMatrixTransform(handle, &desc, &(float){1}, from->data, from->layout, &(float){0}, NULL, NULL, to->data, to->layout, NULL));
}

static matrix tiled(matrix m, cublasLtOrder_t order, int64_t tile_rows) {
  int64_t ld = 32 * ((m.rows + tile_rows - 1) / tile_rows * tile_rows);
  m.data = allocate((size_t)(ld * (m.cols / 32 + 1)) * sizeof(int32_t));
  OK(cublasLtMatrixLayoutCreate(&m.layout, m.type, (uint64_t)m.rows, (uint64_t)m.cols, ld));
  SET(MatrixLayout, m.layout, CUBLASLT_MATRIX_LAYOUT_ORDER, int32_t, order);
  return m;
}

// As bitsandbytes does it: transform, multiply, and transform back.
TEST_OURS(int8_in_the_col32_orders, "refuses these orders on Hopper") {
  for (int ampere = 0; ampere <= 1; ampere++) {
    product plain = new_product((recipe){.m = 52, .n = 44, .k = 72, .input = CUDA_R_8I, .output = CUDA_R_32I, .op_b = CUBLAS_OP_T});
    product p = plain;
    p.a = tiled(plain.a, CUBLASLT_ORDER_COL32, 1);
    p.b = ampere ? tiled(plain.b, CUBLASLT_ORDER_COL32_2R_4R4, 32) : tiled(plain.b, CUBLASLT_ORDER_COL4_4R2_8C, 8);
    p.c = p.d = tiled(plain.d, CUBLASLT_ORDER_COL32, 1);
    convert(p.handle, &plain.a, &p.a);
    convert(p.handle, &plain.b, &p.b);
    OK(run(&p));
    convert(p.handle, &p.d, &plain.d);
    CHECK_D(&plain);
  }
}

TEST_OURS(fp8_in_every_form, REFUSED) { check_every_form(CUDA_R_8F_E4M3, CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F); }
TEST_OURS(fp8_with_per_row_scales, REFUSED) { check_every_form(CUDA_R_8F_E4M3, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F); }
TEST_OURS(mxfp8_in_every_form, REFUSED) { check_every_form(CUDA_R_8F_E4M3, CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0); }
TEST_OURS(nvfp4_in_every_form, REFUSED) { check_every_form(CUDA_R_4F_E2M1, CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3); }

TEST_OURS(batched_fp8_with_a_bias, REFUSED) {
  check_recipe((recipe){.m = 32, .n = 16, .k = 64, .batch = 3, .input = CUDA_R_8F_E4M3, .output = CUDA_R_16BF,
                        .op_a = CUBLAS_OP_T, .bias = true});
}

TEST_OURS(a_bias_with_a_row_major_d, "refuses this call") {
  check_recipe((recipe){.m = 40, .n = 24, .k = 32, .order_d = CUBLASLT_ORDER_ROW, .bias = true, .beta = 1});
}

TEST_OURS(f16_with_a_bias_that_is_only_2_byte_aligned, "faults on the device") {
  check_recipe((recipe){.m = 256, .n = 128, .k = 64, .input = CUDA_R_16F, .output = CUDA_R_16F, .op_a = CUBLAS_OP_T,
                        .bias = true, .bias_offset = 2});
}

TEST_OURS(a_bias_at_10x655360x10, "fails to launch in some releases") {
  check_recipe((recipe){.m = 10, .n = 655360, .k = 10, .op_a = CUBLAS_OP_T, .bias = true});
}

TEST_OURS(an_f32_a_that_spans_2_to_the_31_elements, "fails to launch") {
  enum { M = 16, K = 33, LD = 1 << 26 };
  product p = new_product((recipe){.m = M, .n = 8, .k = K});
  float* far = p.a.data = allocate(sizeof(float) * ((size_t)LD * (K - 1) + M));
  for (size_t column = 0; column < K; column++) upload(far + column * LD, p.a.values + column * M, sizeof(float) * M);
  SET(MatrixLayout, p.a.layout, CUBLASLT_MATRIX_LAYOUT_LD, int64_t, LD);
  RUN_AND_CHECK(&p);
}

// The shape invites split-K, and then the algo asks for it. D must still be rounded once.
TEST_OURS(a_bf16_bias_under_split_k, "rounds before it adds the bias") {
  recipe r = {.m = 64, .n = 16, .k = 16384, .input = CUDA_R_16BF, .output = CUDA_R_16BF, .op_a = CUBLAS_OP_T, .bias = true};
  check_recipe(r);
  product p = new_product(r);
  cublasLtMatmulHeuristicResult_t best;
  int found;
  OK(heuristic(&p, 1, &best, &found));
  SET(MatmulAlgoConfig, &best.algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, int32_t, 8);
  SET(MatmulAlgoConfig, &best.algo, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, int32_t, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  p.algo = &best.algo;
  RUN_AND_CHECK(&p);
}

// An f32 D shows a change in the order of the sums that rounding to bf16 would mostly hide.
TEST_OURS(the_first_column_does_not_change_with_n, "picks a kernel by n") {
  enum { SIDE = 2048 };
  const char* backend = getenv("BLASLT_BACKEND") ?: "";
  if (on_device() && strcmp(backend, "ptx") != 0 && strcmp(backend, "cpu") != 0) skip("on a GPU, only BLASLT_BACKEND=ptx promises this");
  const cudaDataType_t outputs[] = {CUDA_R_16BF, CUDA_R_32F};
  const uint64_t widths[] = {128, 1, 2, 17};
  EACH(output, outputs) {
    product p = new_product((recipe){.m = SIDE, .n = 128, .k = SIDE, .input = CUDA_R_16BF, .output = *output, .op_a = CUBLAS_OP_T});
    fill_with_inexact_bf16(&p.a, 1);
    fill_with_inexact_bf16(&p.b, 2);
    p.c.layout = p.d.layout;
    float first[SIDE] = {0}, column[SIDE] = {0};
    EACH(n, widths) {
      SET(MatrixLayout, p.b.layout, CUBLASLT_MATRIX_LAYOUT_COLS, uint64_t, *n);
      SET(MatrixLayout, p.d.layout, CUBLASLT_MATRIX_LAYOUT_COLS, uint64_t, *n);
      upload(p.d.data, memset(column, 0, sizeof column), sizeof column);
      OK(run(&p));
      download(n == widths ? first : column, p.d.data, SIDE * (size_t)bits_of(*output) / 8);
      if (n != widths && memcmp(first, column, sizeof first) != 0) {
        fail(__FILE__, __LINE__, "into type %d, n = %d gives other bits than n = 128", *output, (int)*n);
      }
    }
  }
}

// NVIDIA's library gets it right but takes 26 times too long. Its speed is a matter for the benchmarks.
TEST(bf16_100x3x100000) {
  check_recipe((recipe){.m = 100, .n = 3, .k = 100000, .input = CUDA_R_16BF, .output = CUDA_R_16BF});
}
