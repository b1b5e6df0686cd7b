// stress SECONDS: 64 threads create, destroy and multiply at once. It fails on a wrong bit, on a thread
// that stops making progress, and on memory that grows.
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "../harness/product.h"

enum { THREADS = 64, SAMPLES = 40, HANG_SECONDS = 120, GROWTH_ALLOWED = 16 << 20 };

// Every thread runs these through the same handle and descriptors. The large ones use the library's threads.
static const recipe shared_recipes[] = {
    {.m = 8, .n = 8, .k = 8}, {.m = 65, .n = 33, .k = 129}, {.m = 768, .n = 1, .k = 768}, {.m = 257, .n = 190, .k = 700}};
static struct {
  product product;
  void* answer;
} shared[COUNT(shared_recipes)];

static atomic_bool stopping;
static atomic_long rounds;
static _Atomic(cublasLtMatrixLayout_t) relay;

static void* result_of(product p) {
  size_t bytes = sizeof(float) * (size_t)(p.recipe.m * p.recipe.n);
  void* result = calloc(bytes, 1);
  p.d.data = uploaded(result, bytes), p.workspace = NULL, p.workspace_size = 0;
  OK(run(&p));
  download(result, p.d.data, bytes);
  release(p.d.data);
  return result;
}

static void repeat_a_shared_product(uint64_t* seed) {
  size_t which = next_random(seed) % COUNT(shared);
  void* result = result_of(shared[which].product);
  CHECK(memcmp(result, shared[which].answer, sizeof(float) * (size_t)(shared_recipes[which].m * shared_recipes[which].n)) == 0);
  free(result);
}

static void build_and_check_a_product(uint64_t* seed) {
  static const cudaDataType_t types[][2] = {
      {CUDA_R_32F, CUDA_R_32F}, {CUDA_R_16F, CUDA_R_16F}, {CUDA_R_16BF, CUDA_R_32F}, {CUDA_R_8F_E4M3, CUDA_R_16BF}, {CUDA_R_8I, CUDA_R_32I}};
  const cudaDataType_t* type = types[next_random(seed) % COUNT(types)];
  uint32_t bits = next_random(seed);
  check_recipe((recipe){.m = 1 + (bits & 31), .n = 1 + (bits >> 5 & 31), .k = 1 + (bits >> 10 & 63), .batch = 1 + (bits >> 16 & 1),
                        .input = type[0], .output = type[1], .op_a = bits >> 17 & 1, .op_b = bits >> 18 & 1,
                        .bias = bits >> 19 & 1, .beta = bits >> 20 & 1});
}

// Each layout is destroyed by whichever thread takes it from the relay, and must be dead from then on.
static void pass_layouts_on(void) {
  for (int64_t i = 1; i <= 200; i++) {
    cublasLtMatrixLayout_t layout;
    OK(cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, (uint64_t)i, 1, i));
    if (!(layout = atomic_exchange(&relay, layout))) continue;
    CHECK_EQUAL(GET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_ROWS, int64_t), GET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_LD, int64_t));
    OK(cublasLtMatrixLayoutDestroy(layout));
    INVALID(cublasLtMatrixLayoutDestroy(layout));
  }
}

static void* work(void* number) {
  for (uint64_t seed = (uintptr_t)number; !stopping; rounds++) {
    repeat_a_shared_product(&seed);
    build_and_check_a_product(&seed);
    pass_layouts_on();
    if (next_random(&seed) % 64 == 0) OK(cublasLtHeuristicsCacheSetCapacity(next_random(&seed) % 300));
  }
  return NULL;
}

// Clients start and end threads too, and each one that calls in costs the library some state.
static void* run_briefly(void* seed) {
  build_and_check_a_product(seed);
  return NULL;
}

static double mean_megabytes(const int64_t* samples, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += (double)samples[i];
  return sum / count / (1 << 20);
}

int main(int argc, char** argv) {
  double duration = argc == 2 ? atof(argv[1]) : 0;
  if (duration <= 0) fail(__FILE__, __LINE__, "usage: stress SECONDS");
  alarm((unsigned)duration + HANG_SECONDS);
  OK(cublasLtHeuristicsCacheSetCapacity(300));
  for (size_t i = 0; i < COUNT(shared); i++) {
    recipe r = shared_recipes[i];
    r.input = CUDA_R_16BF;
    shared[i].product = new_product(r);
    fill_with_inexact_bf16(&shared[i].product.a, 1);
    fill_with_inexact_bf16(&shared[i].product.b, 2);
    shared[i].answer = result_of(shared[i].product);
  }

  pthread_t threads[THREADS], brief;
  EACH(thread, threads) CHECK_EQUAL(pthread_create(thread, NULL, work, (void*)(thread - threads)), 0);
  int64_t resident[SAMPLES];
  uint64_t seed = THREADS;
  double start = seconds();
  for (int i = 0; i < SAMPLES; resident[i++] = process_bytes("VmRSS")) {
    while (seconds() < start + duration * (i + 1) / SAMPLES) {
      CHECK_EQUAL(pthread_create(&brief, NULL, run_briefly, &seed), 0);
      CHECK_EQUAL(pthread_join(brief, NULL), 0);
    }
  }
  stopping = true;
  EACH(thread, threads) CHECK_EQUAL(pthread_join(*thread, NULL), 0);

  const int quarter = SAMPLES / 4;
  double early = mean_megabytes(resident + quarter, quarter), late = mean_megabytes(resident + 3 * quarter, quarter);
  printf("%ld rounds on %d threads in %.0f s; resident %.0f MB in the second quarter and %.0f MB in the last\n", (long)rounds, THREADS,
         duration, early, late);
  // Pools and allocators take a while to reach their working size.
  if (duration >= 60) CHECK(late - early < GROWTH_ALLOWED >> 20);
  return EXIT_SUCCESS;
}
