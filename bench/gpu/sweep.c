// Times cublasLtMatmul in blaslt and in NVIDIA's library, both through the C ABI, so that each pays its own
// host time. It reads the plain float problems of sweep.txt from stdin.
//
//   sweep OURS NVIDIAS LIBCUDART < sweep.txt

#include <cublasLt.h>
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BUFFER = 1 << 30, WORKSPACE = 32 << 20, SAMPLE = 1 << 12, MOST_ROUNDS = 501, TO_DEVICE = 1, TO_HOST = 2 };

#define MUST(call) ((call) ? (fprintf(stderr, "failed: %s\n", #call), exit(1)) : (void)0)
#define LT(library, name) ((__typeof__(cublasLt##name)*)dlsym(library, "cublasLt" #name))

static int (*device_allocate)(char**, size_t), (*device_copy)(void*, const void*, size_t, int), (*device_wait)(void);
static char *a, *b, *d, *workspace;

struct entrant {
  void* library;
  __typeof__(cublasLtMatmul)* matmul;
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t desc;
  cublasLtMatrixLayout_t a, b, d;
  cublasLtMatmulAlgo_t algo;
  double seconds[MOST_ROUNDS], sample[SAMPLE];
};

static void prepare(struct entrant* e, const char* line, cudaDataType_t type, const char* ops, long m, long n, long k) {
  const int32_t op_a = ops[0] == 'T', op_b = ops[1] == 'T', epilogue = strstr(line, "bias") ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
  cublasLtMatmulPreference_t preference;
  cublasLtMatmulHeuristicResult_t result;
  int found;
  MUST(LT(e->library, MatmulDescCreate)(&e->desc, strstr(line, "tf32") ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F));
  MUST(LT(e->library, MatmulDescSetAttribute)(e->desc, CUBLASLT_MATMUL_DESC_TRANSA, &op_a, sizeof op_a));
  MUST(LT(e->library, MatmulDescSetAttribute)(e->desc, CUBLASLT_MATMUL_DESC_TRANSB, &op_b, sizeof op_b));
  MUST(LT(e->library, MatmulDescSetAttribute)(e->desc, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
  const void* bias = epilogue == CUBLASLT_EPILOGUE_BIAS ? b : NULL;
  MUST(LT(e->library, MatmulDescSetAttribute)(e->desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));
  MUST(LT(e->library, MatrixLayoutCreate)(&e->a, type, op_a ? k : m, op_a ? m : k, op_a ? k : m));
  MUST(LT(e->library, MatrixLayoutCreate)(&e->b, type, op_b ? n : k, op_b ? k : n, op_b ? n : k));
  MUST(LT(e->library, MatrixLayoutCreate)(&e->d, type, m, n, m));
  MUST(LT(e->library, MatmulPreferenceCreate)(&preference));
  MUST(LT(e->library, MatmulPreferenceSetAttribute)(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &(size_t){WORKSPACE}, sizeof(size_t)));
  MUST(LT(e->library, MatmulAlgoGetHeuristic)(e->handle, e->desc, e->a, e->b, e->d, e->d, preference, 1, &result, &found));
  e->algo = result.algo;
}

static double seconds_each(const struct entrant* e, int calls) {
  const float one = 1, zero = 0;
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int i = 0; i < calls; i++) {
    MUST(e->matmul(e->handle, e->desc, &one, a, e->a, b, e->b, &zero, d, e->d, d, e->d, &e->algo, workspace, WORKSPACE, NULL));
  }
  MUST(device_wait());
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec)) / calls;
}

static int ascending(const void* x, const void* y) { return (*(const double*)x > *(const double*)y) - (*(const double*)x < *(const double*)y); }

static double median(double* values, int count) {
  qsort(values, count, sizeof *values, ascending);
  return values[count / 2];
}

static double decode(cudaDataType_t type, const uint16_t* halves, long i) {
  int code = halves[type == CUDA_R_32F ? 2 * i + 1 : i], fraction_bits = type == CUDA_R_16F ? 10 : 7, bias = type == CUDA_R_16F ? 15 : 127;
  return ldexp((code >> 15 ? -1 : 1) * (1 + ldexp(code % (1 << fraction_bits), -fraction_bits)), ((code & 0x7fff) >> fraction_bits) - bias);
}

// The first elements of both results must agree to a sixteenth of the largest: NVIDIA's split-K is coarse.
static void compare(struct entrant entrants[2], cudaDataType_t type, long count) {
  static uint16_t halves[2 * SAMPLE];
  double largest = 0, difference = 0;
  for (struct entrant* e = entrants; e < entrants + 2; e++) {
    MUST(device_copy(d, memset(halves, 0, sizeof halves), sizeof halves, TO_DEVICE));
    seconds_each(e, 1);
    MUST(device_copy(halves, d, sizeof halves, TO_HOST));
    for (long i = 0; i < count; i++) e->sample[i] = decode(type, halves, i);
  }
  for (long i = 0; i < count; i++) {
    largest = fmax(largest, fabs(entrants[1].sample[i]));
    difference = fmax(difference, fabs(entrants[0].sample[i] - entrants[1].sample[i]));
  }
  MUST(largest < 1 || difference > largest / 16);
}

// These codes are between ½ and 2 in size as bf16, as f16, and as the top of an f32.
static void fill_at_random(char* buffer) {
  static uint16_t codes[1 << 22];
  for (size_t i = 0; i < sizeof codes / 2; i++) codes[i] = 0x3f00 | (random() & 0x80ff);
  for (size_t at = 0; at < BUFFER; at += sizeof codes) MUST(device_copy(buffer + at, codes, sizeof codes, TO_DEVICE));
}

int main(int argc, char** argv) {
  static struct entrant entrants[2];
  void* runtime = argc == 4 ? dlopen(argv[3], RTLD_NOW) : NULL;
  MUST(!runtime);
  device_allocate = dlsym(runtime, "cudaMalloc"), device_copy = dlsym(runtime, "cudaMemcpy"), device_wait = dlsym(runtime, "cudaDeviceSynchronize");
  MUST(device_allocate(&a, BUFFER) || device_allocate(&b, BUFFER) || device_allocate(&d, BUFFER) || device_allocate(&workspace, WORKSPACE));
  fill_at_random(a);
  fill_at_random(b);
  for (int i = 0; i < 2; i++) {
    MUST(!(entrants[i].library = dlopen(argv[1 + i], RTLD_NOW)) || LT(entrants[i].library, Create)(&entrants[i].handle));
    entrants[i].matmul = LT(entrants[i].library, Matmul);
  }

  double logs = 0, least = INFINITY;
  int problems = 0, slower = 0;
  for (char line[256], name[8], ops[4]; fgets(line, sizeof line, stdin);) {
    long m, n, k;
    if (sscanf(line, "%7s %3s %ldx%ldx%ld", name, ops, &m, &n, &k) != 5) continue;
    cudaDataType_t type = !strcmp(name, "bf16") ? CUDA_R_16BF : !strcmp(name, "f16") ? CUDA_R_16F : CUDA_R_32F;
    for (int i = 0; i < 2; i++) prepare(&entrants[i], line, type, ops, m, n, k);
    compare(entrants, type, m * n < SAMPLE ? m * n : SAMPLE);
    // The host's speed drifts by a third. So neighbouring turns are compared, and products that it bounds get more.
    double estimate = seconds_each(&entrants[1], 16), ratios[MOST_ROUNDS];
    int calls = 4 + 3e-4 / estimate, rounds = estimate < 20e-6 ? MOST_ROUNDS : 31;
    for (int round = 0; round < rounds; round++) {
      for (int i = round; i < round + 2; i++) entrants[i % 2].seconds[round] = seconds_each(&entrants[i % 2], calls);
      ratios[round] = entrants[1].seconds[round] / entrants[0].seconds[round];
    }
    double ratio = median(ratios, rounds);
    printf("%6.3f %9.1f us %9.1f us  %s", ratio, 1e6 * median(entrants[0].seconds, rounds), 1e6 * median(entrants[1].seconds, rounds), line);
    logs += log(ratio), least = fmin(least, ratio), problems++, slower += ratio < 0.97;
  }
  printf("%d problems: geometric mean %.3f, least %.3f, %d under 0.97\n", problems, exp(logs / problems), least, slower);
}
