// Programs repeat a call exactly, and the library may remember it. Whatever changes between repeats must still count.
#include "harness/product.h"

static const recipe layer = {.m = 64, .n = 32, .k = 48, .input = CUDA_R_16BF, .output = CUDA_R_16BF, .op_a = CUBLAS_OP_T, .bias = true};

static void repeat(product* p) {
  for (int i = 0; i < 6; i++) {
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    OK(heuristic(p, 1, &best, &found));
    CHECK_EQUAL(found, 1);
    p->algo = &best.algo;
    RUN_AND_CHECK(p);
  }
  p->algo = NULL;
  for (int i = 0; i < 6; i++) RUN_AND_CHECK(p);
}

TEST(a_new_beta_counts) {
  recipe r = layer;
  r.beta = 1;
  product p = new_product(r);
  const float betas[] = {0, 1, -2, 0};
  EACH(beta, betas) {
    p.recipe.beta = p.beta.f32 = *beta;
    repeat(&p);
  }
}

TEST(a_changed_attribute_counts) {
  product p = new_product(layer);
  repeat(&p);
  SET(MatmulDesc, p.desc, CUBLASLT_MATMUL_DESC_EPILOGUE, int32_t, CUBLASLT_EPILOGUE_DEFAULT);
  SET(MatmulDesc, p.desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER, void*, NULL);
  p.recipe.bias = false;
  repeat(&p);
}

TEST(arguments_need_not_be_on_the_stack) {
  static product p;
  static cublasLtMatmulHeuristicResult_t best;
  int found;
  recipe r = layer;
  r.beta = 1;
  p = new_product(r);
  OK(heuristic(&p, 1, &best, &found));
  p.algo = &best.algo;
  for (int i = 0; i < 16; i++) {
    p.recipe.beta = p.beta.f32 = i < 8 ? 1 : -2;
    RUN_AND_CHECK(&p);
  }
}

TEST(two_products_take_turns) {
  recipe other = layer;
  other.k = 64;
  product products[] = {new_product(layer), new_product(other)};
  for (int i = 0; i < 12; i++) RUN_AND_CHECK(&products[i % 2]);
}

TEST_OURS(a_destroyed_descriptor_or_handle_is_refused, "uses freed memory") {
  product p = new_product(layer), q = new_product(layer);
  repeat(&p);
  OK(cublasLtMatrixLayoutDestroy(p.b.layout));
  INVALID(run(&p));
  repeat(&q);
  OK(cublasLtDestroy(q.handle));
  INVALID(run(&q));
  CHECK(d_is_untouched(&p) && d_is_untouched(&q));
}

static int traced;

static void count(int level, const char* function, const char* message) {
  (void)message;
  traced += level == 2 && strcmp(function, "cublasLtMatmul") == 0;
}

TEST_OURS(a_log_that_starts_later_sees_every_call, "logs other things") {
  product p = new_product(layer);
  repeat(&p);
  OK(cublasLtLoggerSetFile(NULL));
  OK(cublasLtLoggerSetCallback(count));
  OK(cublasLtLoggerSetMask(2));
  repeat(&p);
  CHECK_EQUAL(traced, 12);
}
