// An algo is a hint: however a client comes by one, the product is right.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/product.h"

#define F32_TYPES CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F

static const recipe usual = {.m = 64, .n = 48, .k = 512, .beta = 1};

static cublasLtMatmulAlgo_t best_algo(const product* p) {
  cublasLtMatmulHeuristicResult_t best;
  int found;
  OK(heuristic(p, 1, &best, &found));
  CHECK_EQUAL(found, 1);
  return best.algo;
}

static cublasStatus_t check_algo(const product* p, cublasLtMatmulHeuristicResult_t* result) {
  return cublasLtMatmulAlgoCheck(p->handle, p->desc, p->a.layout, p->b.layout, p->c.layout, p->d.layout, p->algo, result);
}

TEST(every_result_of_the_heuristic_runs) {
  product p = new_product(usual);
  cublasLtMatmulHeuristicResult_t results[8], checked;
  int found;
  OK(heuristic(&p, COUNT(results), results, &found));
  CHECK(found >= 1);
  for (int i = 0; i < found; i++) {
    p.algo = &results[i].algo;
    OK(check_algo(&p, &checked));
    CHECK(checked.workspaceSize <= p.workspace_size);
    RUN_AND_CHECK(&p);
  }
}

TEST(the_heuristic_keeps_to_a_workspace_of_zero) {
  product p = new_product((recipe){.m = 16, .n = 16, .k = 8192});
  SET(MatmulPreference, p.preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, 0);
  cublasLtMatmulHeuristicResult_t best;
  int found;
  OK(heuristic(&p, 1, &best, &found));
  CHECK_EQUAL(best.workspaceSize, 0);
  p.algo = &best.algo, p.workspace = NULL, p.workspace_size = 0;
  RUN_AND_CHECK(&p);
}

TEST(the_heuristic_can_be_limited_to_one_id) {
  product p = new_product(usual);
  cublasLtMatmulHeuristicResult_t result = {.algo = best_algo(&p)};
  int id = GET(MatmulAlgoConfig, &result.algo, CUBLASLT_ALGO_CONFIG_ID, int32_t), found;
  OK(cublasLtMatmulAlgoInit(p.handle, F32_TYPES, id, &result.algo));
  SET(MatmulPreference, p.preference, CUBLASLT_MATMUL_PREF_SEARCH_MODE, int32_t, CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID);
  OK(heuristic(&p, 1, &result, &found));
  CHECK_EQUAL(found, 1);
  CHECK_EQUAL(GET(MatmulAlgoConfig, &result.algo, CUBLASLT_ALGO_CONFIG_ID, int32_t), id);
}

// XLA
TEST(an_algo_is_rebuilt_from_its_config) {
  product p = new_product(usual);
  cublasLtMatmulAlgo_t original = best_algo(&p), rebuilt;
  OK(cublasLtMatmulAlgoInit(p.handle, F32_TYPES, GET(MatmulAlgoConfig, &original, CUBLASLT_ALGO_CONFIG_ID, int32_t), &rebuilt));
  for (int field = CUBLASLT_ALGO_CONFIG_TILE_ID; field <= CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID; field++) {
    uint64_t saved = 0, read_back = 0;
    size_t size;
    OK(cublasLtMatmulAlgoConfigGetAttribute(&original, field, NULL, 0, &size));
    CHECK_EQUAL(size, field >= CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID ? 2 : 4);
    OK(cublasLtMatmulAlgoConfigGetAttribute(&original, field, &saved, size, &size));
    OK(cublasLtMatmulAlgoConfigSetAttribute(&rebuilt, field, &saved, size));
    OK(cublasLtMatmulAlgoConfigGetAttribute(&rebuilt, field, &read_back, size, &size));
    CHECK_EQUAL(read_back, saved);
  }
  cublasLtMatmulHeuristicResult_t checked;
  p.algo = &rebuilt;
  OK(check_algo(&p, &checked));
  RUN_AND_CHECK(&p);
}

// nvmath-python pickles the bytes.
TEST(an_algo_from_another_process_runs) {
  cublasLtMatmulAlgo_t* stored = mmap(NULL, sizeof *stored, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (fork() == 0) {
    product theirs = new_product(usual);
    *stored = best_algo(&theirs);
    _exit(EXIT_SUCCESS);
  }
  int status;
  CHECK(wait(&status) > 0 && WIFEXITED(status));
  if (status != 0) _exit(WEXITSTATUS(status));
  product p = new_product(usual);
  cublasLtMatmulHeuristicResult_t checked;
  p.algo = stored;
  OK(check_algo(&p, &checked));
  RUN_AND_CHECK(&p);
}

// NVIDIA's samples
TEST_OURS(algo_10_with_a_16x16_tile_and_split_k_256, "has that algo only for some types and GPUs") {
  product p = new_product((recipe){.m = 4, .n = 4, .k = 16384});
  cublasLtMatmulAlgo_t algo;
  OK(cublasLtMatmulAlgoInit(p.handle, F32_TYPES, 10, &algo));
  SET(MatmulAlgoConfig, &algo, CUBLASLT_ALGO_CONFIG_TILE_ID, int32_t, CUBLASLT_MATMUL_TILE_16x16);
  SET(MatmulAlgoConfig, &algo, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, int32_t, CUBLASLT_REDUCTION_SCHEME_INPLACE);
  SET(MatmulAlgoConfig, &algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, int32_t, 256);
  CHECK_EQUAL(GET(MatmulAlgoConfig, &algo, CUBLASLT_ALGO_CONFIG_ID, int32_t), 10);
  CHECK_EQUAL(GET(MatmulAlgoConfig, &algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, int32_t), 256);
  p.algo = &algo;
  RUN_AND_CHECK(&p);
}

// NVIDIA's samples
TEST(ids_and_capabilities_are_enumerated) {
  product p = new_product(usual);
  int ids[100], found, usable = 0;
  OK(cublasLtMatmulAlgoGetIds(p.handle, F32_TYPES, COUNT(ids), ids, &found));
  for (int i = 0; i < found; i++) {
    cublasLtMatmulAlgo_t algo;
    if (cublasLtMatmulAlgoInit(p.handle, F32_TYPES, ids[i], &algo) != CUBLAS_STATUS_SUCCESS) continue;
    CHECK(GET(MatmulAlgoCap, &algo, CUBLASLT_ALGO_CAP_SPLITK_SUPPORT, uint32_t) <= 1);
    CHECK(GET(MatmulAlgoCap, &algo, CUBLASLT_ALGO_CAP_POINTER_MODE_MASK, uint32_t) & CUBLASLT_POINTER_MODE_MASK_HOST);
    const int lists[][2] = {{CUBLASLT_ALGO_CAP_TILE_IDS, CUBLASLT_ALGO_CONFIG_TILE_ID},
                            {CUBLASLT_ALGO_CAP_STAGES_IDS, CUBLASLT_ALGO_CONFIG_STAGES_ID}};
    EACH(list, lists) {
      uint32_t choices[1024] = {0};
      size_t size;
      OK(cublasLtMatmulAlgoCapGetAttribute(&algo, (*list)[0], NULL, 0, &size));
      CHECK(size % sizeof *choices == 0 && size <= sizeof choices);
      if (size > 0) OK(cublasLtMatmulAlgoCapGetAttribute(&algo, (*list)[0], choices, size, &size));
      SET(MatmulAlgoConfig, &algo, (*list)[1], uint32_t, choices[0]);
    }
    cublasLtMatmulHeuristicResult_t checked;
    p.algo = &algo;
    if (check_algo(&p, &checked) != CUBLAS_STATUS_SUCCESS) continue;
    RUN_AND_CHECK(&p);
    usable++;
  }
  CHECK(usable >= 1);
}

TEST_OURS(zeroed_foreign_and_mismatched_algos_run, "refuses them") {
  product p = new_product(usual);
  product other = new_product((recipe){.m = 8, .n = 8, .k = 16, .input = CUDA_R_8I, .output = CUDA_R_32I, .op_a = CUBLAS_OP_T});
  cublasLtMatmulAlgo_t algos[] = {{{0}}, best_algo(&other), {{0x0000000f00000015, 1, 0, 0, 0x100000001, 0x44, 0, 0}}, {{0}}};
  memset(&algos[3], 0xff, sizeof *algos);
  EACH(algo, algos) {
    p.algo = algo;
    RUN_AND_CHECK(&p);
  }
}

TEST_OURS(misuse_is_refused, "lets some of it pass") {
  product p = new_product(usual);
  cublasLtMatmulAlgo_t algo = best_algo(&p), before = algo;
  cublasLtMatmulHeuristicResult_t result;
  int found, id;
  size_t size;
  INVALID(heuristic(&p, 0, &result, &found));
  INVALID(heuristic(&p, 1, NULL, &found));
  INVALID(heuristic(&p, 1, &result, NULL));
  INVALID(check_algo(&p, &result));
  INVALID(cublasLtMatmulAlgoGetIds(p.handle, F32_TYPES, -1, &id, &found));
  INVALID(cublasLtMatmulAlgoInit(p.handle, F32_TYPES, 0, NULL));
  INVALID(cublasLtMatmulAlgoConfigSetAttribute(&algo, CUBLASLT_ALGO_CONFIG_ID, &(int32_t){3}, 4));
  INVALID(cublasLtMatmulAlgoConfigSetAttribute(&algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &(int64_t){3}, 8));
  INVALID(cublasLtMatmulAlgoConfigGetAttribute(&algo, 999, &id, sizeof id, &size));
  INVALID(cublasLtMatmulAlgoCapGetAttribute(&algo, 999, &id, sizeof id, &size));
  INVALID(cublasLtMatmulAlgoCapGetAttribute(NULL, CUBLASLT_ALGO_CAP_SPLITK_SUPPORT, &id, sizeof id, &size));
  CHECK(memcmp(&algo, &before, sizeof algo) == 0);
}

TEST(products_are_right_at_any_cache_capacity) {
  size_t capacity, capacities[] = {0, 64, 4096};
  OK(cublasLtHeuristicsCacheGetCapacity(&capacity));
  CHECK(capacity > 0);
  EACH(wanted, capacities) {
    OK(cublasLtHeuristicsCacheSetCapacity(*wanted));
    OK(cublasLtHeuristicsCacheGetCapacity(&capacity));
    CHECK_EQUAL(capacity, *wanted);
    for (int i = 0; i < 80; i++) check_recipe((recipe){.m = 8, .n = 1 + i % 70, .k = 8});
  }
}

TEST(the_cache_capacity_comes_from_the_environment) {
  setenv("CUBLASLT_HEURISTICS_CACHE_CAPACITY", "320", true);
  size_t capacity;
  OK(cublasLtHeuristicsCacheGetCapacity(&capacity));
  CHECK_EQUAL(capacity, 320);
}
