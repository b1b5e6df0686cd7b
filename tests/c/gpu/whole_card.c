// These watch or fill the whole card, so nothing else may use it meanwhile.
#include <dlfcn.h>
#include <unistd.h>

#include "gpu.h"

enum { SLACK_MIB = 32 }; // half of what the large product takes as scratch memory

typedef struct {
  void* blocks[512];
  int count;
} hoard;

static hoard take_all(void) {
  hoard h = {0};
  for (size_t mib = 65536; mib >= 2; mib /= 2) {
    while (h.count < (int)COUNT(h.blocks) && (mib < 1024 || (int64_t)mib < free_mib()) && TRY(cuMemAlloc_v2, &h.blocks[h.count], mib * MIB) == 0) h.count++;
  }
  return h;
}

static void give_back(const hoard* h) {
  for (int i = 0; i < h->count; i++) CU(cuMemFree_v2, h->blocks[i]);
}

TEST(scratch_memory_goes_back_within_two_seconds) {
  layer* l = new_layer(large);
  CHECK_ROUTE(l, NULL, "wgmma: realign");
  CHECK_SAMPLES(l);
  sleep(2);
  int64_t idle = free_mib();
  OK(run_on(l, NULL));
  CU(cuCtxSynchronize, 0);
  CHECK(free_mib() < idle - SLACK_MIB || !is_ours());
  sleep(2);
  CHECK_EQUAL(free_mib(), idle);
}

TEST(nothing_outlives_a_reset) {
  driver_function("cuInit");
  int (*reset)(void) = dlsym(dlopen(getenv("HARNESS_CUDART"), RTLD_NOW), "cudaDeviceReset");
  release(NULL); // which makes the context
  new_handle();
  int64_t before = free_mib();
  for (int cycle = 0; cycle < 2; cycle++) {
    layer* layers[] = {new_layer(deep), new_layer(large)};
    EACH(l, layers) {
      for (int i = 0; i < 4; i++) OK(run_on(*l, NULL));
      CHECK_SAMPLES(*l);
    }
    CHECK_EQUAL(reset(), 0);
    release(NULL);
    new_handle();
    CHECK(free_mib() > before - SLACK_MIB);
  }
}

// A caching allocator takes the rest of the card between a capture and its launch.
TEST(a_graph_runs_on_a_full_card) {
  layer* l = new_layer(large);
  void *stream = new_stream(), *instance, *slack = allocate(16 * MIB);
  CU(cuGraphInstantiateWithFlags, &instance, capture(l, stream), 0L);
  take_all();
  release(slack);
  CU(cuGraphLaunch, instance, stream);
  CHECK_SAMPLES(l);
}

TEST(a_failure_on_a_full_card_is_not_kept) {
  recipe aligned = large;
  aligned.m = aligned.n = aligned.k = 2048;
  driver_function("cuInit");
  layer l = {.product = new_product(aligned)};
  hoard h = take_all();
  run_on(&l, NULL); // which may fail
  TRY(cuCtxSynchronize, 0);
  give_back(&h);
  CHECK_ROUTE(&l, NULL, "cuda direct");
  CHECK_SAMPLES(&l);
}
