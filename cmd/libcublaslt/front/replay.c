// A small product on a GPU takes about as long as the two trips into Go that PyTorch makes for it. But a program
// repeats its calls, with other operands. So each thread remembers what the core made of its recent ones, and when
// one comes again it gives the same heuristic result, or makes the same launch or call to NVIDIA's library.

#include "front.h"
#include "recall.h"

enum { ON_DEVICE = 2, MEMORY_TYPE = 2 };

// A recipe that has not fitted this many calls in a row is made anew.
enum { PATIENCE = 64 };

bool replay_heuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                      cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d, cublasLtMatmulPreference_t preference, int requested,
                      cublasLtMatmulHeuristicResult_t* result, int* found) {
  struct table* table = open_table();
  struct thread* thread = requested == 1 ? this_thread(table) : NULL;
  struct slot* preferred = thread ? live_slot(table, PREFERENCE, (uintptr_t)preference) : NULL;
  if (!preferred || preferred->body[place_of(table, PREFERENCE, CUBLASLT_MATMUL_PREF_SEARCH_MODE).offset] != CUBLASLT_SEARCH_BEST_FIT ||
      !in_a_callers_frame(result, sizeof *result) || !in_a_callers_frame(found, sizeof *found)) {
    return false;
  }
  struct memory* memory = recall(table, thread, handle, &(struct call){{desc, a, b, c, d}, preferred->body, LAYOUT_BYTES, 0});
  if (memory && !memory->known) {
    thread->asking = true;
    memory->known = cublasLtMatmulAlgoGetHeuristic(handle, desc, a, b, c, d, preference, 1, &memory->result, found) == CUBLAS_STATUS_SUCCESS;
    thread->asking = false;
  }
  if (!memory || !memory->known) return false;
  *result = memory->result;
  *found = 1;
  return true;
}

static bool is_simple(const struct recipe* recipe) { return recipe->direct.matmul || recipe->ragged.launch; }

static void learn(struct memory* memory, const struct situation* situation, const void* const* arguments) {
  struct recipe* recipe = memset(&memory->recipe, 0, sizeof *recipe);
  void (*ask)(int, struct recipe*, const void* const*) = core_functions[RECIPE].core;
  float_state caller = enter_default_float_state();
  ask(RELEASE, recipe, arguments);
  restore_float_state(caller);
  memory->known = true, memory->misses = 0;
  if (!is_simple(recipe)) return;
  memcpy(memory->alpha, situation->alpha, recipe->alpha_bytes);
  if (situation->beta) memcpy(memory->beta, situation->beta, recipe->beta_bytes);
  if (situation->algo) memcpy(memory->algo, situation->algo, sizeof memory->algo);
}

static bool same_scalar(const char* known, const void* scalar, size_t bytes) {
  return !scalar || (bytes == sizeof(float) ? memcmp(known, scalar, sizeof(float)) : memcmp(known, scalar, bytes)) == 0;
}

static bool is_on_device(const struct driver* driver, const void* pointer) {
  int type = 0;
  return driver->pointer_attributes(1, (const int[]){MEMORY_TYPE}, (void*[]){&type}, pointer) == 0 && type == ON_DEVICE;
}

static inline bool has_the_same_values(const struct memory* memory, const struct situation* situation) {
  return same_scalar(memory->alpha, situation->alpha, memory->recipe.alpha_bytes) && same_scalar(memory->beta, situation->beta, memory->recipe.beta_bytes) &&
         (!situation->algo || same_pairs(memory->algo, situation->algo, sizeof memory->algo));
}

// The arguments are those of cublasLtMatmul.
__attribute__((noinline)) static struct memory* find_recipe(struct table* table, struct thread* thread, struct call* call, const void* const* arguments) {
  enum { HANDLE = 0, A = 3, B = 5, D = 10 };
  struct memory* memory = recall(table, thread, arguments[HANDLE], call);
  thread->last.handle = NULL;
  if (!memory || (!memory->known && !core_ready())) return NULL;
  const struct recipe* recipe = &memory->recipe;
  if (!memory->known) {
    learn(memory, call->rest, arguments);
    memory->a = arguments[A], memory->b = arguments[B];
    if (is_simple(recipe)) thread->driver = recipe->driver; // a call from before this has no context, and never matches again
  }
  if (!is_simple(recipe) || !has_the_same_values(memory, call->rest) || !is_on_device(&recipe->driver, arguments[D]) ||
      (arguments[A] != memory->a && !is_on_device(&recipe->driver, arguments[A])) ||
      (arguments[B] != memory->b && !is_on_device(&recipe->driver, arguments[B]))) {
    memory->known = ++memory->misses < PATIENCE;
    return NULL;
  }
  memory->misses = 0, memory->a = arguments[A], memory->b = arguments[B];
  thread->last.handle = arguments[HANDLE], thread->last.d = arguments[D];
  return memory;
}

// The core tells an address by whether it is NULL, and by how far it lies past a multiple of this size.
static uint16_t alignment(const void* pointer, uintptr_t size) { return pointer ? (uintptr_t)pointer % size : size; }

static bool launch_ragged(struct ragged* ragged, const void* const operands[4], cudaStream_t stream) {
  for (int i = 0; i < 4; i++) ragged->argument[ragged->places[i]] = operands[i];
  ragged->config.stream = stream, ragged->config.attributes = ragged->attributes;
  return ragged->launch(&ragged->config, ragged->kernel, (void*[]){ragged->argument}, NULL) == 0;
}

bool replay_matmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, const void* alpha, const void* a, cublasLtMatrixLayout_t layout_a,
                   const void* b, cublasLtMatrixLayout_t layout_b, const void* beta, const void* c, cublasLtMatrixLayout_t layout_c, void* d,
                   cublasLtMatrixLayout_t layout_d, const cublasLtMatmulAlgo_t* algo, void* workspace, size_t workspace_size, cudaStream_t stream,
                   cublasStatus_t* status) {
  struct table* table = open_table();
  struct thread* thread = this_thread(table);
  if (!thread) return false;
  const struct situation situation = {
      alpha, beta, algo, workspace_size, {alignment(a, 16), alignment(b, 16), alignment(c, 16), alignment(d, 16), alignment(workspace, 256)}, a == d, c == d, 0};
  struct call call = {{desc, layout_a, layout_b, layout_c, layout_d}, &situation, sizeof situation, 0};
  // A direct call that comes again at once, with the same addresses and a handle of ours, asks the driver nothing.
  // Each question costs 1 or 2% of a small product, and NVIDIA's rules tie a handle to one context.
  struct memory* memory = handle == thread->last.handle && live_slot(table, CONTEXT, (uintptr_t)handle) ? same_as_last(thread, &call) : NULL;
  if (!memory || a != memory->a || b != memory->b || d != thread->last.d || !memory->recipe.direct.matmul || !has_the_same_values(memory, &situation)) {
    memory = find_recipe(table, thread, &call, (const void*[]){handle, desc, alpha, a, layout_a, b, layout_b, beta, c, layout_c, d, layout_d, algo,
                                                               workspace, (void*)workspace_size, stream});
    if (!memory) return false;
  }
  *status = CUBLAS_STATUS_SUCCESS;
  struct direct* direct = &memory->recipe.direct;
  if (!direct->matmul) return launch_ragged(&memory->recipe.ragged, (const void*[]){a, b, c, d}, stream);

  if (workspace) workspace = (char*)workspace + (workspace_size - direct->workspace_size);
  void* layouts[] = {direct->layouts[0], direct->layouts[1], direct->layouts[2], direct->layouts[3]};
  *status = direct->matmul(direct->handle, (void*)direct->operation, alpha, a, layouts[0], b, layouts[1], beta, c, layouts[2], d, layouts[3],
                           &direct->algo, workspace, direct->workspace_size, stream);
  if (*status == CUBLAS_STATUS_SUCCESS) return true;
  // As mayRetry in backend/cuda has it, the core may try its other routes unless an input may be half overwritten.
  if (!direct->overwrites_input || *status == CUBLAS_STATUS_NOT_SUPPORTED || *status == CUBLAS_STATUS_INVALID_VALUE) return false;
  log_refusal("cublasLtMatmul", *status, "NVIDIA's cublasLtMatmul failed", "D is an input too, so no other route was tried");
  return true;
}
