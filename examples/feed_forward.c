// A transformer's feed-forward block at GPT-2's sizes, in bf16: y = W2 gelu(W1 x + b1) + b2.
// Each layer is one cublasLtMatmul with its bias and GELU fused. The operands are in ordinary memory.
#include <cublasLt.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { TOKENS = 1024, WIDTH = 768, HIDDEN = 4 * WIDTH, RUNS = 10 };

#define CHECK(call)                                                      \
  do {                                                                   \
    cublasStatus_t status = (call);                                      \
    if (status != CUBLAS_STATUS_SUCCESS) {                               \
      fprintf(stderr, "%s: %s\n", #call, cublasLtGetStatusName(status)); \
      exit(EXIT_FAILURE);                                                \
    }                                                                    \
  } while (0)

typedef uint16_t bf16;

static float widen(bf16 value) {
  uint32_t bits = (uint32_t)value << 16;
  float wide;
  memcpy(&wide, &bits, sizeof wide);
  return wide;
}

static bf16* random_array(size_t count, double reach) {
  bf16* array = malloc(count * sizeof *array);
  for (size_t i = 0; i < count; i++) {
    float value = (float)(reach * (2 * drand48() - 1));
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    array[i] = (bf16)(bits >> 16);
  }
  return array;
}

// Matrices are in column order, with one column for each token. The weights have one for each output.
typedef struct {
  int inputs, outputs;
  bool gelu;
  const bf16 *weights, *bias, *x;
  bf16* y;
  cublasLtMatmulDescOpaque_t desc;
  cublasLtMatrixLayoutOpaque_t weights_layout, x_layout, y_layout;
} layer;

static layer new_layer(const bf16* x, int inputs, int outputs, bool gelu) {
  layer l = {.inputs = inputs, .outputs = outputs, .gelu = gelu, .x = x};
  l.weights = random_array((size_t)inputs * outputs, 3 / sqrt(inputs));
  l.bias = random_array(outputs, 1);
  l.y = calloc((size_t)outputs * TOKENS, sizeof *l.y);

  cublasOperation_t transpose = CUBLAS_OP_T;
  cublasLtEpilogue_t epilogue = gelu ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
  CHECK(cublasLtMatmulDescInit(&l.desc, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  CHECK(cublasLtMatmulDescSetAttribute(&l.desc, CUBLASLT_MATMUL_DESC_TRANSA, &transpose, sizeof transpose));
  CHECK(cublasLtMatmulDescSetAttribute(&l.desc, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
  CHECK(cublasLtMatmulDescSetAttribute(&l.desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &l.bias, sizeof l.bias));
  CHECK(cublasLtMatrixLayoutInit(&l.weights_layout, CUDA_R_16BF, inputs, outputs, inputs));
  CHECK(cublasLtMatrixLayoutInit(&l.x_layout, CUDA_R_16BF, inputs, TOKENS, inputs));
  CHECK(cublasLtMatrixLayoutInit(&l.y_layout, CUDA_R_16BF, outputs, TOKENS, outputs));
  return l;
}

static void forward(cublasLtHandle_t handle, layer* l) {
  float alpha = 1, beta = 0;
  CHECK(cublasLtMatmul(handle, &l->desc, &alpha, l->weights, &l->weights_layout, l->x, &l->x_layout, &beta, l->y, &l->y_layout,
                       l->y, &l->y_layout, NULL, NULL, 0, NULL));
}

// count_wrong recomputes some tokens in double precision. An output may be off by its one rounding to bf16.
static int count_wrong(const layer* l, int* checked) {
  int wrong = 0;
  for (size_t token = 0; token < TOKENS; token += 31) {
    for (size_t i = 0; i < (size_t)l->outputs; i++, ++*checked) {
      double y = widen(l->bias[i]);
      for (int j = 0; j < l->inputs; j++) y += (double)widen(l->weights[i * l->inputs + j]) * widen(l->x[token * l->inputs + j]);
      if (l->gelu) y *= (1 + tanh(sqrt(2 / M_PI) * (y + 0.044715 * y * y * y))) / 2;
      wrong += !(fabs(widen(l->y[token * l->outputs + i]) - y) <= fabs(y) / 256 + 1e-4);
    }
  }
  return wrong;
}

static void print_message(int level, const char* function, const char* message) {
  (void)level, (void)function;
  printf("  %s\n", message);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

int main(void) {
  cublasLtHandle_t handle;
  CHECK(cublasLtCreate(&handle));
  layer up = new_layer(random_array(WIDTH * TOKENS, 1), WIDTH, HIDDEN, true), down = new_layer(up.y, HIDDEN, WIDTH, false);

  // At log level 2, each product reports itself, its backend and its kernel.
  printf("GPT-2's feed-forward block on %d tokens (problem -> backend and kernel):\n", TOKENS);
  CHECK(cublasLtLoggerSetFile(NULL));
  CHECK(cublasLtLoggerSetCallback(print_message));
  CHECK(cublasLtLoggerSetLevel(2));
  forward(handle, &up);
  forward(handle, &down);
  CHECK(cublasLtLoggerSetLevel(1));

  double best = INFINITY;
  for (int run = 0; run < RUNS; run++) {
    double start = seconds();
    forward(handle, &up);
    forward(handle, &down);
    best = fmin(best, seconds() - start);
  }
  printf("%.1f ms, %.0f GFLOP/s (best of %d runs)\n", 1e3 * best, 4e-9 * TOKENS * WIDTH * HIDDEN / best, RUNS);

  int checked = 0, wrong = count_wrong(&up, &checked) + count_wrong(&down, &checked);
  printf("%d outputs checked against double precision: %d wrong\n", checked, wrong);
  CHECK(cublasLtDestroy(handle));
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
