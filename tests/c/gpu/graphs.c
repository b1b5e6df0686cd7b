// A captured call makes a graph like any other.
#include <pthread.h>

#include "gpu.h"

static void launch_and_check(const layer* l, void* graph, void* stream) {
  void* instance;
  CU(cuGraphInstantiateWithFlags, &instance, graph, 0L);
  CU(cuGraphLaunch, instance, stream);
  CHECK_SAMPLES(l);
}

// CUgraphNodeParams, for an if.
struct conditional_node {
  int type, reserved[3];
  uint64_t handle;
  int kind;
  unsigned bodies;
  void **body, *context;
  char rest[208];
};

static void* in_a_conditional_body(const layer* l, void* stream) {
  enum { CONDITIONAL = 13, ASSIGN_DEFAULT = 1, THREAD_LOCAL = 1 };
  struct conditional_node node = {.type = CONDITIONAL, .bodies = 1};
  void *graph, *added, *body;
  CU(cuCtxGetCurrent, &node.context);
  CU(cuGraphCreate, &graph, 0);
  CU(cuGraphConditionalHandleCreate, &node.handle, graph, node.context, 1, ASSIGN_DEFAULT);
  CU(cuGraphAddNode_v2, &added, graph, NULL, NULL, 0L, &node);
  CU(cuStreamBeginCaptureToGraph, stream, node.body[0], NULL, NULL, 0L, THREAD_LOCAL);
  for (int i = 0; i < 2; i++) OK(run_on(l, stream));
  CU(cuStreamEndCapture, stream, &body);
  return graph;
}

static void use_in_every_way(recipe r, const char* route) {
  layer* l = new_layer(r);
  void *stream = new_stream(), *parent, *child, *clone, *instance;
  CHECK_ROUTE(l, stream, route);
  CHECK_SAMPLES(l);
  void* graph = capture(l, stream);
  CU(cuGraphCreate, &parent, 0);
  CU(cuGraphAddChildGraphNode, &child, parent, NULL, 0L, graph);
  CU(cuGraphClone, &clone, graph);
  void* const graphs[] = {graph, graph, parent, clone, in_a_conditional_body(l, stream)};
  EACH(each, graphs) launch_and_check(l, *each, stream);
  CU(cuGraphInstantiateWithFlags, &instance, graph, 0L);
  CU(cuGraphExecUpdate_v2, instance, capture(l, stream), (uint64_t[3]){0});
}

TEST(a_call_with_scratch_can_be_cloned_nested_and_updated) { use_in_every_way(large, "wgmma: realign"); }
TEST(so_can_a_deep_one) { use_in_every_way(deep, "deep"); }

static pthread_barrier_t turn;

static void* multiply_during_the_capture(void* unused) {
  layer* l = new_layer(large);
  void* stream = new_stream();
  CHECK_ROUTE(l, stream, "wgmma: realign");
  CU(cuStreamSynchronize, stream);
  pthread_barrier_wait(&turn);
  pthread_barrier_wait(&turn);
  OK(run_on(l, stream));
  nanosleep(&(struct timespec){.tv_sec = 2}, NULL); // the scratch memory goes back meanwhile
  pthread_barrier_wait(&turn);
  return unused;
}

TEST(a_capture_in_another_thread_is_not_disturbed) {
  enum { GLOBAL = 0 };
  driver_function("cuInit");
  void *memory = allocate(256), *stream = new_stream(), *graph;
  pthread_t thread;
  pthread_barrier_init(&turn, NULL, 2);
  CHECK_EQUAL(pthread_create(&thread, NULL, multiply_during_the_capture, NULL), 0);
  pthread_barrier_wait(&turn);
  CU(cuStreamBeginCapture_v2, stream, GLOBAL);
  CU(cuMemsetD8Async, memory, 0, 256L, stream);
  pthread_barrier_wait(&turn);
  pthread_barrier_wait(&turn);
  CU(cuStreamEndCapture, stream, &graph);
}

// Each has 8 or 10 SMs, and so no room for a cluster of 16. With the flag, it has room only for clusters of 2.
TEST(a_green_context_gets_kernels_that_fit) {
  enum { SMS = 1, DEFAULT_STREAM = 1, NON_BLOCKING = 1, IGNORE_COSCHEDULING = 1 };
  recipe square = large;
  square.m = square.n = square.k = 2047;
  layer* layers[] = {new_layer(deep), new_layer(square)};
  void* primary;
  CU(cuCtxGetCurrent, &primary);
  for (int flags = 0; flags <= IGNORE_COSCHEDULING; flags++) {
    uint64_t all[64] = {0}, part[64] = {0};
    void *description, *green, *context, *stream;
    CU(cuDeviceGetDevResource, 0, all, SMS);
    CU(cuDevSmResourceSplitByCount, part, &(unsigned){1}, all, NULL, flags, 8);
    CU(cuDevResourceGenerateDesc, &description, part, 1);
    CU(cuGreenCtxCreate, &green, description, 0, DEFAULT_STREAM);
    CU(cuGreenCtxStreamCreate, &stream, green, NON_BLOCKING, 0);
    CU(cuCtxFromGreenCtx, &context, green);
    void* const current[] = {primary, context};
    EACH(c, current) EACH(l, layers) {
      CU(cuCtxSetCurrent, primary);
      for (int i = 0; i < 4; i++) OK(run_on(*l, NULL)); // which the front must not repeat on the green stream
      CHECK_SAMPLES(*l);
      CU(cuCtxSetCurrent, *c);
      for (int i = 0; i < 4; i++) OK(run_on(*l, stream));
      launch_and_check(*l, capture(*l, stream), stream);
      CHECK(!strstr(route_of(*l, stream), "failed"));
      CU(cuStreamSynchronize, stream);
    }
  }
}
