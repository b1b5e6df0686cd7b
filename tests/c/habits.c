// What real clients do. The comment on each test names who.
#include <sys/mman.h>

#include "harness/product.h"

static const recipe usual = {.m = 48, .n = 32, .k = 64, .input = CUDA_R_16F, .output = CUDA_R_16F, .op_a = CUBLAS_OP_T, .bias = true};

// PyTorch, bitsandbytes, apex, flash-attention. The page is read-only, so a write to it would fail the call.
TEST_OURS(a_cublas_handle_serves_as_the_lt_handle, "reads the handle, so it needs a real one") {
  product p = new_product(usual);
  p.handle = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  cublasLtMatmulHeuristicResult_t best;
  int found;
  OK(heuristic(&p, 1, &best, &found));
  p.algo = &best.algo;
  RUN_AND_CHECK(&p);
}

// apex, flash-attention, TransformerEngine, NVIDIA's samples
TEST(descriptors_on_the_stack_survive_memcpy) {
  product p = new_product((recipe){.m = 40, .n = 24, .k = 56, .op_b = CUBLAS_OP_T});
  struct {
    cublasLtMatmulDescOpaque_t desc;
    cublasLtMatrixLayoutOpaque_t a, b, d;
    cublasLtMatmulPreferenceOpaque_t preference;
  } original, moved;
  OK(cublasLtMatmulDescInit(&original.desc, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  SET(MatmulDesc, &original.desc, CUBLASLT_MATMUL_DESC_TRANSB, int32_t, CUBLAS_OP_T);
  OK(cublasLtMatrixLayoutInit(&original.a, CUDA_R_32F, 40, 56, 40));
  OK(cublasLtMatrixLayoutInit(&original.b, CUDA_R_32F, 24, 56, 24));
  OK(cublasLtMatrixLayoutInit(&original.d, CUDA_R_32F, 40, 24, 40));
  OK(cublasLtMatmulPreferenceInit(&original.preference));
  memcpy(&moved, &original, sizeof moved);
  OK(cublasLtMatrixLayoutInit(&original.a, CUDA_R_8I, 1, 1, 1));
  explicit_bzero(&original, sizeof original);

  p.desc = &moved.desc, p.preference = &moved.preference;
  p.a.layout = &moved.a, p.b.layout = &moved.b, p.c.layout = p.d.layout = &moved.d;
  cublasLtMatmulHeuristicResult_t best;
  int found;
  OK(heuristic(&p, 1, &best, &found));
  p.algo = &best.algo;
  RUN_AND_CHECK(&p);
}

// most clients
TEST(null_algo_and_null_workspace) {
  product p = new_product(usual);
  p.workspace = NULL, p.workspace_size = 0;
  RUN_AND_CHECK(&p);
}

TEST(null_c_when_beta_is_zero) {
  product p = new_product(usual);
  p.c.data = NULL;
  RUN_AND_CHECK(&p);
}

TEST(c_is_d) {
  product p = new_product((recipe){.m = 70, .n = 33, .k = 600, .beta = 2});
  char before[70 * 33 * sizeof(float)];
  download(before, p.c.data, sizeof before);
  upload(p.d.data, before, sizeof before);
  p.c.data = p.d.data, p.c.layout = p.d.layout;
  RUN_AND_CHECK(&p);
}

// flash-attention
TEST_OURS(any_of_five_results_is_used_without_a_look_at_the_count, "refuses a zeroed algo") {
  product p = new_product(usual);
  cublasLtMatmulHeuristicResult_t results[5] = {0};
  int found;
  OK(heuristic(&p, COUNT(results), results, &found));
  EACH(result, results) {
    p.algo = &result->algo;
    RUN_AND_CHECK(&p);
  }
}

// cudarc
TEST(the_state_of_uninitialised_results_is_read) {
  product p = new_product(usual);
  cublasLtMatmulHeuristicResult_t results[3];
  memset(results, 0x5a, sizeof results);
  int found;
  OK(heuristic(&p, COUNT(results), results, &found));
  CHECK(found >= 1 && found <= (int)COUNT(results));
  for (int i = 0; i < found; i++) {
    OK(results[i].state);
    CHECK(results[i].workspaceSize <= p.workspace_size);
  }
}

// llm.c looks only at the count.
TEST_OURS(a_failed_heuristic_still_sets_the_count, "does not promise it") {
  product p = new_product(usual);
  SET(MatrixLayout, p.a.layout, CUBLASLT_MATRIX_LAYOUT_LD, int64_t, 1);
  cublasLtMatmulHeuristicResult_t result;
  int found = 99;
  INVALID(heuristic(&p, 1, &result, &found));
  CHECK_EQUAL(found, 0);
}

// XLA
TEST(the_heuristic_reads_no_scale_or_bias) {
  product p = new_product((recipe){
      .m = 64, .n = 32, .k = 64, .input = CUDA_R_8F_E4M3, .output = CUDA_R_16BF, .op_a = CUBLAS_OP_T, .bias = true});
  const cublasLtMatmulDescAttributes_t pointers[] = {
      CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, CUBLASLT_MATMUL_DESC_BIAS_POINTER};
  EACH(pointer, pointers) SET(MatmulDesc, p.desc, *pointer, uintptr_t, 0xdeadbe00);
  cublasLtMatmulHeuristicResult_t best;
  int found;
  OK(heuristic(&p, 1, &best, &found));
  CHECK_EQUAL(found, 1);

  void* one = uploaded(&(float){1}, sizeof(float));
  EACH(pointer, pointers) SET(MatmulDesc, p.desc, *pointer, void*, *pointer == CUBLASLT_MATMUL_DESC_BIAS_POINTER ? p.bias.data : one);
  p.algo = &best.algo;
  RUN_AND_CHECK(&p);
}

// PyTorch, llm.c, onnxruntime
TEST(every_descriptor_and_the_handle_are_rebuilt_for_each_product) {
  for (int i = 0; i < 60; i++) check_recipe((recipe){.m = 8 + 8 * (i % 3), .n = 1 + i % 5, .k = 16, .bias = i % 2});
}

// TransformerEngine, nvmath-python: what the version promises must run.
TEST_OURS(features_gated_on_the_version_run, "has them only on some GPUs") {
  recipe r = {.m = 128, .n = 128, .k = 256, .input = CUDA_R_8F_E4M3, .output = CUDA_R_16BF, .op_a = CUBLAS_OP_T};
  if (cublasLtGetVersion() < 120900) skip("this version promises no block scales");
  r.scale_a = r.scale_b = CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0;
  check_recipe(r);
  r.scale_a = r.scale_b = CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F;
  check_recipe(r);
}

#if RELEASE >= 13
#pragma weak cublasLtGroupedMatrixLayoutCreate  // NVIDIA's 13.0 lacks it

static cublasLtMatrixLayout_t grouped_layout(const matrix* first, const matrix* second) {
  int32_t rows[] = {(int32_t)first->rows, (int32_t)second->rows}, cols[] = {(int32_t)first->cols, (int32_t)second->cols};
  void* ld = uploaded(rows, sizeof rows);
  cublasLtMatrixLayout_t layout;
  OK(cublasLtGroupedMatrixLayoutCreate(&layout, first->type, 2, ld, uploaded(cols, sizeof cols), ld));
  return layout;
}

TEST_OURS(grouped_products_gated_on_the_version_run, "has them only on some GPUs") {
  product first = new_product((recipe){.m = 17, .n = 5, .k = 40, .beta = 1});
  product second = new_product((recipe){.m = 3, .n = 64, .k = 9, .beta = 1}), both = first;
  matrix* operands[][3] = {
      {&both.a, &first.a, &second.a}, {&both.b, &first.b, &second.b}, {&both.c, &first.c, &second.c}, {&both.d, &first.d, &second.d}};
  EACH(operand, operands) {
    void* pointers[] = {(*operand)[1]->data, (*operand)[2]->data};
    (*operand)[0]->data = uploaded(pointers, sizeof pointers);
    (*operand)[0]->layout = grouped_layout((*operand)[1], (*operand)[2]);
  }
  OK(run(&both));
  CHECK_D(&first);
  CHECK_D(&second);
}
#endif
