// The front serves a descriptor call itself when its pointers lead into the stack, and the core serves the rest.
// Random calls go either way, on one table and from several threads, and must all agree with a plain model.
#include <pthread.h>

#include "harness/product.h"

enum { KINDS = 3, ATTRIBUTES = 66, HELD = 8, THREADS = 4, STEPS = 20000, API_LOG = 16 };

typedef struct {
  uint64_t values[ATTRIBUTES];
  size_t sizes[ATTRIBUTES];  // 0 where there is no attribute
} contents;

typedef struct {
  void* handle;
  int kind;
  bool live;
  contents model;
} held;

#define BY_KIND(kind, verb, ...)                                 \
  ((kind) == 0   ? cublasLtMatrixLayout##verb(__VA_ARGS__)       \
   : (kind) == 1 ? cublasLtMatmulDesc##verb(__VA_ARGS__)         \
                 : cublasLtMatmulPreference##verb(__VA_ARGS__))

// Only the core serves Get.
static contents contents_of(int kind, void* descriptor) {
  contents read = {{0}, {0}};
  for (int i = 0; i < ATTRIBUTES; i++) {
    if (BY_KIND(kind, GetAttribute, descriptor, i, NULL, 0, &read.sizes[i]) != CUBLAS_STATUS_SUCCESS) continue;
    OK(BY_KIND(kind, GetAttribute, descriptor, i, &read.values[i], read.sizes[i], NULL));
  }
  return read;
}

static contents defaults[KINDS];

// Only the core serves Init too.
static void read_defaults(void) {
  uint64_t room[KINDS][32];
  OK(cublasLtMatrixLayoutInit_internal((void*)room[0], sizeof *room, 0, 0, 0, 0));
  OK(cublasLtMatmulDescInit_internal((void*)room[1], sizeof *room, 0, 0));
  OK(cublasLtMatmulPreferenceInit_internal((void*)room[2], sizeof *room));
  for (int kind = 0; kind < KINDS; kind++) defaults[kind] = contents_of(kind, room[kind]);
}

static uint64_t random_word(uint64_t* seed) { return next_random(seed) * 0x9e3779b97f4a7c15; }

static void create(held* h, void* result, uint64_t* seed) {
  *h = (held){.kind = next_random(seed) % KINDS, .live = true};
  h->model = defaults[h->kind];
  uint64_t* v = h->model.values;
  if (h->kind == 0) {
    v[0] = (uint32_t)random_word(seed), v[2] = random_word(seed), v[3] = random_word(seed), v[4] = random_word(seed);
    OK(cublasLtMatrixLayoutCreate(result, v[0], v[2], v[3], v[4]));
  } else if (h->kind == 1) {
    v[0] = (uint32_t)random_word(seed), v[1] = (uint32_t)random_word(seed);
    OK(cublasLtMatmulDescCreate(result, v[0], v[1]));
  } else {
    OK(cublasLtMatmulPreferenceCreate(result));
  }
  memcpy(&h->handle, result, sizeof h->handle);
}

static void set(held* h, int kind, uint64_t* value, uint64_t* seed) {
  int attribute = next_random(seed) % (next_random(seed) % 2 ? 16 : ATTRIBUTES);
  size_t right = h->model.sizes[attribute], size = next_random(seed) % 4 ? right : next_random(seed) % 9;
  bool valid = h->live && kind == h->kind && size == right && size > 0;
  *value = random_word(seed);
  CHECK_EQUAL(BY_KIND(kind, SetAttribute, h->handle, attribute, value, size), valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE);
  if (valid) memcpy(&h->model.values[attribute], value, size);
}

static void destroy(held* h, int kind) {
  bool valid = h->live && kind == h->kind;
  if (valid) {
    contents read = contents_of(kind, h->handle);
    CHECK(memcmp(&read, &h->model, sizeof read) == 0);
    h->live = false;
  }
  CHECK_EQUAL(BY_KIND(kind, Destroy, h->handle), valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE);
}

static void* call_at_random(void* number) {
  uint64_t seed = (uintptr_t)number, on_stack, *on_heap = malloc(sizeof *on_heap);
  held all[HELD];
  EACH(h, all) create(h, &on_stack, &seed);
  for (int step = 0; step < STEPS; step++) {
    held* h = &all[next_random(&seed) % HELD];
    uint64_t* argument = next_random(&seed) % 2 ? &on_stack : on_heap;
    int kind = next_random(&seed) % 8 ? h->kind : (int)(next_random(&seed) % KINDS), action = next_random(&seed) % 8;
    if (action < 2 && !h->live) create(h, argument, &seed);
    else if (action == 2) destroy(h, kind);
    else set(h, kind, argument, &seed);
    // A log of every call closes the shortcuts, which is how Destroy reaches the core.
    if (step % 500 == 0) OK(cublasLtLoggerSetMask(next_random(&seed) % 4 ? 0 : API_LOG));
  }
  EACH(h, all) destroy(h, h->kind);
  return NULL;
}

TEST_OURS(random_descriptor_calls_agree_with_a_model, "does not check its handles") {
  OK(cublasLtLoggerSetFile(NULL));
  read_defaults();
  pthread_t threads[THREADS];
  EACH(thread, threads) CHECK_EQUAL(pthread_create(thread, NULL, call_at_random, (void*)(thread - threads + 1)), 0);
  EACH(thread, threads) CHECK_EQUAL(pthread_join(*thread, NULL), 0);
}

// Half of the threads take slots in the front and half in the core, as fast as they can.
static void* churn(void* number) {
  cublasLtMatrixLayout_t on_stack[HELD], *layouts = (uintptr_t)number % 2 ? on_stack : malloc(sizeof on_stack);
  for (int step = 0; step < STEPS; step++) {
    for (int i = 0; i < HELD; i++) OK(cublasLtMatrixLayoutCreate(&layouts[i], CUDA_R_32F, (uintptr_t)&layouts[i], 1, 1));
    int i = step % HELD;
    CHECK_EQUAL(GET(MatrixLayout, layouts[i], CUBLASLT_MATRIX_LAYOUT_ROWS, uint64_t), &layouts[i]);
    for (int i = 0; i < HELD; i++) OK(cublasLtMatrixLayoutDestroy(layouts[i]));
  }
  return NULL;
}

TEST(the_front_and_the_core_never_share_a_slot) {
  pthread_t threads[THREADS];
  EACH(thread, threads) CHECK_EQUAL(pthread_create(thread, NULL, churn, (void*)(thread - threads)), 0);
  EACH(thread, threads) CHECK_EQUAL(pthread_join(*thread, NULL), 0);
}
