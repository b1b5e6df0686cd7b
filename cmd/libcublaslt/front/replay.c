// A small product on a GPU takes about as long as the two trips into Go that PyTorch makes for it. But a program
// repeats its calls exactly, addresses and all. So each thread remembers what the core made of its recent ones, and
// when the same bytes come again it gives the same heuristic result, or makes the same call to NVIDIA's library.

#include <stdlib.h>
#include <string.h>

#include "front.h"
#include "shortcuts.h"
#include "table.h"

enum { LAYOUT_BYTES = 96, REMEMBERED = 256, ON_DEVICE = 2, MEMORY_TYPE = 2 };

// All that the answer depends on, except what a matmul's alpha, beta and algo point to. Those are read only
// at addresses that the core has read before, since only it can answer a wild pointer with a status.
struct key {
  uint64_t context, is_heuristic;
  char matmul[BODY_BYTES], layouts[4][LAYOUT_BYTES];
  union {
    char preference[LAYOUT_BYTES];
    struct {
      const void *a, *b, *c, *d, *workspace, *alpha, *beta, *algo;
      size_t workspace_size;
    };
  };
};

struct driver {
  int (*context_id)(void* context, uint64_t* id);
  int (*pointer_attributes)(unsigned count, const int* attributes, void** results, const void* pointer);
};

// cuda.Recipe: a call to NVIDIA's cublasLtMatmul.
struct recipe {
  struct driver driver;
  __typeof__(cublasLtMatmul)* matmul; // NULL if the call is not that simple
  cublasLtHandle_t handle;
  size_t scalar_bytes;
  void* workspace;
  size_t workspace_size;
  cublasLtMatmulAlgo_t algo;
  uint64_t operation[40], layouts[4][16], emulation[16];
};

struct memory {
  uint64_t hash; // of the call last seen here, which is remembered when it comes again
  bool known;
  struct key key;
  char alpha[16], beta[16], algo[sizeof(cublasLtMatmulAlgo_t)];
  union {
    struct recipe recipe;
    cublasLtMatmulHeuristicResult_t result;
  };
};

struct thread {
  uintptr_t epoch;
  struct driver driver; // from the first recipe
  bool asking;
  struct memory memories[REMEMBERED];
};

static pthread_key_t thread_key;
static void make_key(void) { pthread_key_create(&thread_key, free); }

// Returns NULL until the core has run a call on a GPU. A new epoch means new settings.
static struct thread* this_thread(struct table* table) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  uintptr_t epoch = table ? LOAD(table->epoch) : 0;
  if (epoch % 2 == 0) return NULL;
  pthread_once(&once, make_key);
  struct thread* thread = pthread_getspecific(thread_key);
  if (thread && thread->epoch == epoch) return thread;
  if (thread && thread->asking) return NULL;
  free(thread);
  if ((thread = calloc(1, sizeof *thread))) thread->epoch = epoch;
  pthread_setspecific(thread_key, thread);
  return thread;
}

static bool copy_body(struct table* table, enum kind kind, const void* descriptor, char* to, size_t bytes) {
  struct slot* slot = live_slot(table, kind, (uintptr_t)descriptor);
  return slot && memcpy(to, slot->body, bytes);
}

static bool describe(struct table* table, struct thread* thread, const void* handle, const void* desc, const void* const layouts[4], struct key* key) {
  bool foreign = handle && !((uintptr_t)handle >> KIND_SHIFT);
  bool whole = !thread->asking && (foreign || live_slot(table, CONTEXT, (uintptr_t)handle)) && copy_body(table, MATMUL, desc, key->matmul, BODY_BYTES);
  for (int i = 0; i < 4; i++) whole = whole && copy_body(table, LAYOUT, layouts[i], key->layouts[i], LAYOUT_BYTES);
  return whole && (!thread->driver.context_id || thread->driver.context_id(NULL, &key->context) == 0);
}

// Returns NULL for a call that was not the last one seen in its place.
static struct memory* recall(struct thread* thread, const struct key* key) {
  typedef uint64_t __attribute__((may_alias)) word;
  uint64_t hash = 0;
  for (size_t i = 0; i < sizeof *key / 8; i++) hash += ((const word*)key)[i] * (2 * i + 1);
  hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15;
  struct memory* memory = &thread->memories[(hash >> 32) % REMEMBERED];
  if (memory->hash == hash && (!memory->known || memcmp(&memory->key, key, sizeof *key) == 0)) return memory;
  memory->hash = hash;
  memory->known = false;
  return NULL;
}

bool replay_heuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                      cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d, cublasLtMatmulPreference_t preference, int requested,
                      cublasLtMatmulHeuristicResult_t* result, int* found) {
  struct table* table = open_table();
  struct thread* thread = requested == 1 ? this_thread(table) : NULL;
  struct key key;
  memset(&key, 0, sizeof key);
  key.is_heuristic = true;
  if (!thread || !in_a_callers_frame(result, sizeof *result) || !in_a_callers_frame(found, sizeof *found) ||
      !describe(table, thread, handle, desc, (const void*[]){a, b, c, d}, &key) ||
      !copy_body(table, PREFERENCE, preference, key.preference, LAYOUT_BYTES) ||
      key.preference[place_of(table, PREFERENCE, CUBLASLT_MATMUL_PREF_SEARCH_MODE).offset] != CUBLASLT_SEARCH_BEST_FIT) {
    return false;
  }
  struct memory* memory = recall(thread, &key);
  if (memory && !memory->known) {
    thread->asking = true;
    memory->key = key;
    memory->known = cublasLtMatmulAlgoGetHeuristic(handle, desc, a, b, c, d, preference, 1, &memory->result, found) == CUBLAS_STATUS_SUCCESS;
    thread->asking = false;
  }
  if (!memory || !memory->known) return false;
  *result = memory->result;
  *found = 1;
  return true;
}

static bool is_on_device(const struct driver* driver, const void* pointer) {
  int type = 0;
  return driver->pointer_attributes(1, (const int[]){MEMORY_TYPE}, (void*[]){&type}, pointer) == 0 && type == ON_DEVICE;
}

bool replay_matmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, const void* alpha, const void* a, cublasLtMatrixLayout_t layout_a,
                   const void* b, cublasLtMatrixLayout_t layout_b, const void* beta, const void* c, cublasLtMatrixLayout_t layout_c, void* d,
                   cublasLtMatrixLayout_t layout_d, const cublasLtMatmulAlgo_t* algo, void* workspace, size_t workspace_size, cudaStream_t stream) {
  struct table* table = open_table();
  struct thread* thread = this_thread(table);
  if (!thread) return false;
  struct key key;
  memset(&key, 0, sizeof key);
  key.a = a, key.b = b, key.c = c, key.d = d, key.alpha = alpha, key.beta = beta, key.algo = algo;
  key.workspace = workspace, key.workspace_size = workspace_size;
  if (!describe(table, thread, handle, desc, (const void*[]){layout_a, layout_b, layout_c, layout_d}, &key)) return false;
  struct memory* memory = recall(thread, &key);
  if (!memory) return false;

  struct recipe* recipe = &memory->recipe;
  if (!memory->known && core_ready()) {
    void (*ask)(int, struct recipe*, const void* const*) = core_functions[RECIPE].core;
    recipe->matmul = NULL;
    float_state caller = enter_default_float_state();
    ask(RELEASE, recipe, (const void*[]){handle, desc, alpha, a, layout_a, b, layout_b, beta, c, layout_c, d, layout_d, algo, workspace, (void*)workspace_size, stream});
    restore_float_state(caller);
    memory->key = key;
    memory->known = true;
    if (!recipe->matmul) return false;
    memcpy(memory->alpha, alpha, recipe->scalar_bytes);
    memcpy(memory->beta, beta, recipe->scalar_bytes);
    if (algo) memcpy(memory->algo, algo, sizeof *algo);
    thread->driver = recipe->driver;
  }
  // A key from before the thread knew the driver has no context, and never matches again.
  if (!memory->known || !recipe->matmul || memcmp(memory->alpha, alpha, recipe->scalar_bytes) != 0 ||
      memcmp(memory->beta, beta, recipe->scalar_bytes) != 0 || (algo && memcmp(memory->algo, algo, sizeof *algo) != 0) ||
      !is_on_device(&recipe->driver, d)) {
    return false;
  }
  void* layouts[] = {recipe->layouts[0], recipe->layouts[1], recipe->layouts[2], recipe->layouts[3]};
  if (recipe->matmul(recipe->handle, (void*)recipe->operation, alpha, a, layouts[0], b, layouts[1], beta, c, layouts[2], d, layouts[3], &recipe->algo,
                     recipe->workspace, recipe->workspace_size, stream) == CUBLAS_STATUS_SUCCESS) {
    return true;
  }
  recipe->matmul = NULL; // the core has other routes, and logs
  return false;
}
