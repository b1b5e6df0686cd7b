// A refused call changes no output byte, logs the argument at fault, and leaves the library usable.
#include <sys/resource.h>

#include "harness/absurd.h"

#define OWN_WORDS "gives other reasons, and crashes on some of these"

static const recipe usual = {.m = 32, .n = 16, .k = 8, .batch = 2, .bias = true, .beta = 1};

static void check_refusal(int line, const product* p, const void* d, cublasStatus_t status, const char* reason) {
  logged.count = 0;
  check_equal(__FILE__, line, "the status", run(p), status);
  if (logged.count != 1 || !strstr(logged.message, reason)) fail(__FILE__, line, "the log does not say \"%s\" once", reason);
  product intact = *p;
  intact.d.data = (void*)d;
  if (!d_is_untouched(&intact)) fail(__FILE__, line, "D was written");
}

// Applies the change to a fresh product p.
#define REFUSED(status, reason, change)                               \
  do {                                                                \
    product p = new_product(usual);                                   \
    const void* d = p.d.data;                                         \
    change;                                                           \
    check_refusal(__LINE__, &p, d, CUBLAS_STATUS_##status, reason);   \
  } while (0)
#define LAYOUT(matrix, attribute, type, value) SET(MatrixLayout, p.matrix.layout, CUBLASLT_MATRIX_LAYOUT_##attribute, type, value)
#define DESC(attribute, type, value) SET(MatmulDesc, p.desc, CUBLASLT_MATMUL_DESC_##attribute, type, value)

TEST_OURS(null_arguments, OWN_WORDS) {
  capture_log(1);
  REFUSED(NOT_INITIALIZED, "handle is NULL", p.handle = NULL);
  REFUSED(INVALID_VALUE, "descriptor is NULL", p.desc = NULL);
  REFUSED(INVALID_VALUE, "B: the layout is NULL", p.b.layout = NULL);
  REFUSED(INVALID_VALUE, "A is NULL", p.a.data = NULL);
  REFUSED(INVALID_VALUE, "C is NULL", p.c.data = NULL);
  REFUSED(INVALID_VALUE, "D is NULL", p.d.data = NULL);
  REFUSED(INVALID_VALUE, "bias is NULL", DESC(BIAS_POINTER, void*, NULL));
  check_recipe(usual);
}

TEST_OURS(layouts_that_disagree, OWN_WORDS) {
  capture_log(1);
  REFUSED(INVALID_VALUE, "A: ld 24 is less than its 32 rows", LAYOUT(a, LD, int64_t, 24));
  REFUSED(INVALID_VALUE, "D: ld -32", LAYOUT(d, LD, int64_t, -32));
  REFUSED(INVALID_VALUE, "B: op(B) has 7 rows", LAYOUT(b, ROWS, uint64_t, 7));
  REFUSED(INVALID_VALUE, "C: it is 32×15", LAYOUT(c, COLS, uint64_t, 15));
  REFUSED(INVALID_VALUE, "A: its batch count is 3", LAYOUT(a, BATCH_COUNT, int32_t, 3));
  REFUSED(INVALID_VALUE, "A: op(A) has 8 rows", DESC(TRANSA, int32_t, CUBLAS_OP_T));
  check_recipe(usual);
}

TEST_OURS(outputs_that_overlap, OWN_WORDS) {
  capture_log(1);
  REFUSED(INVALID_VALUE, "overlap", LAYOUT(d, STRIDED_BATCH_OFFSET, int64_t, 0));
  REFUSED(INVALID_VALUE, "overlap", LAYOUT(d, STRIDED_BATCH_OFFSET, int64_t, 32 * 16 - 1));
  REFUSED(INVALID_VALUE, "D: ld 0", LAYOUT(d, LD, int64_t, 0));
  REFUSED(INVALID_VALUE, "same memory", (p.c.data = p.d.data, LAYOUT(c, ORDER, int32_t, CUBLASLT_ORDER_ROW)));
  check_recipe(usual);
}

TEST_OURS(unknown_and_unsupported_settings, OWN_WORDS) {
  capture_log(1);
  REFUSED(INVALID_VALUE, "epilogue 3", DESC(EPILOGUE, int32_t, 3));
  REFUSED(INVALID_VALUE, "pointer mode 9", DESC(POINTER_MODE, int32_t, 9));
  REFUSED(INVALID_VALUE, "compute type 1", DESC(COMPUTE_TYPE, int32_t, 1));
  REFUSED(INVALID_VALUE, "B: order 7", LAYOUT(b, ORDER, int32_t, 7));
  REFUSED(INVALID_VALUE, "scale type f64", DESC(SCALE_TYPE, int32_t, CUDA_R_64F));
  REFUSED(NOT_SUPPORTED, "A: data type", LAYOUT(a, TYPE, int32_t, CUDA_R_16U));
  REFUSED(NOT_SUPPORTED, "A: type c32", LAYOUT(a, TYPE, int32_t, CUDA_C_32F));
  REFUSED(NOT_SUPPORTED, "C: operation T", DESC(TRANSC, int32_t, CUBLAS_OP_T));
  if (RELEASE == 12) REFUSED(NOT_SUPPORTED, "atomic", SET(MatmulDesc, p.desc, 27, int32_t, 2));
  check_recipe(usual);
}

TEST_OURS(a_transform_of_the_wrong_shape, OWN_WORDS) {
  capture_log(1);
  product p = new_product(usual);
  cublasLtMatrixTransformDescOpaque_t desc;
  OK(cublasLtMatrixTransformDescInit(&desc, CUDA_R_32F));
  INVALID(cublasLtMatrixTransform(p.handle, &desc, &p.alpha, p.a.data, p.a.layout, &p.beta, p.c.data, p.c.layout, p.d.data, p.d.layout, NULL));
  CHECK(strstr(logged.message, "A: op(A) is 32×8") && d_is_untouched(&p));
}

// Past either cap the process is killed, or the call fails with another status.
TEST_OURS(absurd_sizes_under_caps_on_memory_and_time, OWN_WORDS) {
  capture_log(1);
  check_recipe(usual);
  if (!on_device()) {  // the driver maps address space freely
    rlim_t room = (rlim_t)process_bytes("VmSize") + (256 << 20);
    CHECK_EQUAL(setrlimit(RLIMIT_AS, &(struct rlimit){room, room}), 0);
  }
  CHECK_EQUAL(setrlimit(RLIMIT_CPU, &(struct rlimit){10, 10}), 0);
  EACH(sizes, absurd_sizes) {
    product p = new_product(usual);
    make_absurd(&p, sizes);
    check_refusal(__LINE__, &p, p.d.data, CUBLAS_STATUS_INVALID_VALUE, sizes->reason);
    cublasLtMatmulHeuristicResult_t result;
    int found;
    INVALID(heuristic(&p, 1, &result, &found));
  }
  check_recipe(usual);
}
