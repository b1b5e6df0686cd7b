#include "product.h"

#include <math.h>

enum { WORKSPACE_BYTES = 32 << 20, GUARD_BYTES = 64 };

// at is element (i, j) of op(matrix).
static float* at(const matrix* m, cublasOperation_t op, int batch, int64_t i, int64_t j) {
  int64_t r = op == CUBLAS_OP_N ? i : j, c = op == CUBLAS_OP_N ? j : i;
  return &m->values[batch * m->rows * m->cols + (m->by_rows ? r * m->cols + c : c * m->rows + r)];
}

static matrix new_matrix(cudaDataType_t type, cublasOperation_t op, int64_t rows, int64_t cols, int batch, cublasLtOrder_t order) {
  matrix m = {type, op == CUBLAS_OP_N ? rows : cols, op == CUBLAS_OP_N ? cols : rows, .by_rows = order == CUBLASLT_ORDER_ROW};
  m.bytes = (size_t)(batch * rows * cols * bits_of(type) + 7) / 8 + GUARD_BYTES;
  m.data = allocate(m.bytes);
  OK(cublasLtMatrixLayoutCreate(&m.layout, type, (uint64_t)m.rows, (uint64_t)m.cols, m.by_rows ? m.cols : m.rows));
  SET(MatrixLayout, m.layout, CUBLASLT_MATRIX_LAYOUT_ORDER, int32_t, order);
  SET(MatrixLayout, m.layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t, batch);
  SET(MatrixLayout, m.layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t, batch > 1 ? rows * cols : 0);
  return m;
}

static void fill(matrix* m, int batch, uint64_t seed, size_t offset) {
  int64_t count = batch * m->rows * m->cols;
  float step = m->type == CUDA_R_8I || m->type == CUDA_R_32I ? 1 : 0.5f;
  char* stored = calloc(m->bytes, 1);
  m->values = malloc(sizeof(float) * (size_t)count);
  for (int64_t i = 0; i < count; i++) {
    m->values[i] = step * (float)((int)(next_random(&seed) % 9) - 4);
    store(m->type, stored + offset, i, m->values[i]);
  }
  upload(m->data, stored, m->bytes);
  free(stored);
}

void fill_with_inexact_bf16(const matrix* m, uint64_t seed) {
  uint16_t* codes = malloc(m->bytes);
  for (size_t i = 0; i < m->bytes / 2; i++) codes[i] = (uint16_t)(0x3c00 | (next_random(&seed) & 0x83ff));
  upload(m->data, codes, m->bytes);
  free(codes);
}

static void clear(const matrix* m) {
  void* ones = memset(malloc(m->bytes), 0xff, m->bytes);
  upload(m->data, ones, m->bytes);
  free(ones);
}

static int64_t round_up(int64_t n, int64_t multiple) { return (n + multiple - 1) / multiple * multiple; }

// add_scales gives each of `outer` rows of op(m) a power of two for each block of its depth.
static void add_scales(matrix* m, cublasOperation_t op, int64_t outer, int64_t depth, cublasLtMatmulMatrixScale_t mode) {
  bool e4m3 = mode == CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3, e8m0 = mode == CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0;
  int64_t block = e4m3 ? 16 : e8m0 ? 32 : mode == CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F ? 128 : depth;
  int64_t blocks = round_up(depth, 4 * block) / block;
  size_t bytes = sizeof(float) * (size_t)(round_up(outer, 128) * blocks);
  uint8_t* scales = calloc(bytes, 1);
  for (int64_t o = 0; o < outer; o++) {
    for (int64_t j = 0; j < depth; j++) {
      int64_t b = j / block, tiled = o / 128 * blocks * 128 + b / 4 * 512 + o % 32 * 16 + o % 128 / 32 * 4 + b % 4;
      int power = (int)((o + 2 * b) % 3) - 1;
      *at(m, op, 0, o, j) *= ldexpf(1, power);
      if (e8m0) {
        scales[tiled] = (uint8_t)(127 + power);
      } else {
        store(e4m3 ? CUDA_R_8F_E4M3 : CUDA_R_32F, scales, e4m3 ? tiled : b * outer + o, ldexpf(1, power));
      }
    }
  }
  m->scales = uploaded(scales, bytes);
  free(scales);
}

static void describe(product* p) {
  const recipe* r = &p->recipe;
  bool integers = r->output == CUDA_R_32I;
  OK(cublasLtMatmulDescCreate(&p->desc, integers ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F, integers ? CUDA_R_32I : CUDA_R_32F));
  store(integers ? CUDA_R_32I : CUDA_R_32F, &p->alpha, 0, 1);
  store(integers ? CUDA_R_32I : CUDA_R_32F, &p->beta, 0, r->beta);
  SET(MatmulDesc, p->desc, CUBLASLT_MATMUL_DESC_TRANSA, int32_t, r->op_a);
  SET(MatmulDesc, p->desc, CUBLASLT_MATMUL_DESC_TRANSB, int32_t, r->op_b);
  if (r->bias) {
    SET(MatmulDesc, p->desc, CUBLASLT_MATMUL_DESC_EPILOGUE, int32_t, CUBLASLT_EPILOGUE_BIAS);
    SET(MatmulDesc, p->desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER, void*, (char*)p->bias.data + r->bias_offset);
  }
  if (r->scale_a) {
    if (RELEASE < 12) skip("release 11 has no scale modes");
    add_scales(&p->a, r->op_a, r->m, r->k, r->scale_a);
    add_scales(&p->b, r->op_b == CUBLAS_OP_N ? CUBLAS_OP_T : CUBLAS_OP_N, r->n, r->k, r->scale_b);
    SET(MatmulDesc, p->desc, CUBLASLT_MATMUL_DESC_A_SCALE_MODE, int32_t, r->scale_a);
    SET(MatmulDesc, p->desc, CUBLASLT_MATMUL_DESC_B_SCALE_MODE, int32_t, r->scale_b);
    SET(MatmulDesc, p->desc, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, void*, p->a.scales);
    SET(MatmulDesc, p->desc, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, void*, p->b.scales);
  }
  OK(cublasLtMatmulPreferenceCreate(&p->preference));
  SET(MatmulPreference, p->preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, p->workspace_size);
}

product new_product(recipe r) {
  r.batch = r.batch ?: 1;
  product p = {.recipe = r, .handle = new_handle(), .workspace_size = on_device() ? WORKSPACE_BYTES : 4096};
  p.workspace = allocate(p.workspace_size);
  p.a = new_matrix(r.input, r.op_a, r.m, r.k, r.batch, CUBLASLT_ORDER_COL);
  p.b = new_matrix(r.input, r.op_b, r.k, r.n, r.batch, CUBLASLT_ORDER_COL);
  p.c = new_matrix(r.output, CUBLAS_OP_N, r.m, r.n, r.batch, r.order_d);
  p.d = new_matrix(r.output, CUBLAS_OP_N, r.m, r.n, r.batch, r.order_d);
  p.bias = new_matrix(r.output, CUBLAS_OP_N, r.m, 1, 1, CUBLASLT_ORDER_COL);
  fill(&p.a, r.batch, 1, 0);
  fill(&p.b, r.batch, 2, 0);
  fill(&p.bias, 1, 3, r.bias_offset);
  r.beta != 0 ? fill(&p.c, r.batch, 4, 0) : clear(&p.c);
  clear(&p.d);
  describe(&p);
  return p;
}

void free_product(product* p) {
  matrix* matrices[] = {&p->a, &p->b, &p->c, &p->d, &p->bias};
  EACH(m, matrices) {
    OK(cublasLtMatrixLayoutDestroy((*m)->layout));
    release((*m)->data);
    release((*m)->scales);
    free((*m)->values);
  }
  release(p->workspace);
  OK(cublasLtMatmulPreferenceDestroy(p->preference));
  OK(cublasLtMatmulDescDestroy(p->desc));
  OK(cublasLtDestroy(p->handle));
}

cublasStatus_t run(const product* p) {
  return cublasLtMatmul(p->handle, p->desc, &p->alpha, p->a.data, p->a.layout, p->b.data, p->b.layout, &p->beta, p->c.data,
                        p->c.layout, p->d.data, p->d.layout, p->algo, p->workspace, p->workspace_size, NULL);
}

cublasStatus_t heuristic(const product* p, int requested, cublasLtMatmulHeuristicResult_t* results, int* found) {
  return cublasLtMatmulAlgoGetHeuristic(p->handle, p->desc, p->a.layout, p->b.layout, p->c.layout, p->d.layout, p->preference,
                                        requested, results, found);
}

double exact_element(const product* p, int batch, int64_t i, int64_t j) {
  const recipe* r = &p->recipe;
  double sum = r->bias ? p->bias.values[i] : 0;
  for (int64_t l = 0; l < r->k; l++) sum += *at(&p->a, r->op_a, batch, i, l) * *at(&p->b, r->op_b, batch, l, j);
  return r->beta != 0 ? sum + r->beta * *at(&p->c, CUBLAS_OP_N, batch, i, j) : sum;
}

// ones_from reports whether D's buffer has only ones bits from this byte on.
static bool ones_from(const matrix* d, size_t start) {
  uint8_t* bytes = malloc(d->bytes - start);
  download(bytes, (char*)d->data + start, d->bytes - start);
  bool ones = bytes[0] == 0xff && memcmp(bytes, bytes + 1, d->bytes - start - 1) == 0;
  free(bytes);
  return ones;
}

bool d_is_untouched(const product* p) { return ones_from(&p->d, 0); }

void check_d(const char* file, int line, const product* p) {
  const recipe* r = &p->recipe;
  void* d = malloc(p->d.bytes);
  download(d, p->d.data, p->d.bytes);
  int precision = r->output == CUDA_R_16BF ? 8 : r->output == CUDA_R_16F ? 11 : 53;
  // NVIDIA's split-K rounds partial sums, which can be larger than the whole.
  double partial = is_ours() ? 0 : ldexp(8 * sqrt((double)r->k), -precision);
  for (int64_t e = 0; e < r->batch * r->m * r->n; e++) {
    int batch = (int)(e / (r->m * r->n));
    int64_t i = p->d.by_rows ? e / r->n % r->m : e % r->m, j = p->d.by_rows ? e % r->n : e / r->m % r->n;
    double got = load(r->output, d, e), want = exact_element(p, batch, i, j);
    if (got != want && !(fabs(got - want) <= ldexp(1, ilogb(fabs(want) + 0x1p-100) - precision) + partial)) {
      fail(file, line, "%lldx%lldx%lld of type %d: D(%lld, %lld) of batch %d is %g, want %g", (long long)r->m, (long long)r->n,
           (long long)r->k, r->input, (long long)i, (long long)j, batch, got, want);
    }
  }
  free(d);
  if (!ones_from(&p->d, p->d.bytes - GUARD_BYTES)) fail(file, line, "bytes past the end of D were written");
  clear(&p->d);
}

void check_recipe(recipe r) {
  product p = new_product(r);
  RUN_AND_CHECK(&p);
  cublasLtMatmulHeuristicResult_t best;
  int found;
  OK(heuristic(&p, 1, &best, &found));
  CHECK_EQUAL(found, 1);
  p.algo = &best.algo;
  RUN_AND_CHECK(&p);
  free_product(&p);
}
