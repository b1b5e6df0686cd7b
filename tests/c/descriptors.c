// The lifetimes and sizes of descriptors, and the attribute numbers that differ between releases.
#include "harness/product.h"

#define UNDEFINED "does not check its handles"

static cublasStatus_t rows_of(cublasLtMatrixLayout_t layout) {
  return cublasLtMatrixLayoutGetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_ROWS, &(uint64_t){0}, sizeof(uint64_t), NULL);
}

// Attribute 0 of every kind has 4 bytes.
#define CHECK_LIFETIME(kind, ...)                                             \
  do {                                                                        \
    cublasLt##kind##_t stale, fresh;                                          \
    int32_t value = 0;                                                        \
    OK(cublasLt##kind##Create(&stale, ##__VA_ARGS__));                        \
    OK(cublasLt##kind##Destroy(stale));                                       \
    OK(cublasLt##kind##Create(&fresh, ##__VA_ARGS__)); /* may reuse its slot */ \
    INVALID(cublasLt##kind##GetAttribute(stale, 0, &value, 4, NULL));         \
    INVALID(cublasLt##kind##SetAttribute(stale, 0, &value, 4));               \
    INVALID(cublasLt##kind##Destroy(stale));                                  \
    OK(cublasLt##kind##GetAttribute(fresh, 0, &value, 4, NULL));              \
    INVALID(cublasLt##kind##Create(NULL, ##__VA_ARGS__));                     \
  } while (0)

TEST_OURS(stale_and_doubly_destroyed_handles, UNDEFINED) {
  CHECK_LIFETIME(MatrixLayout, CUDA_R_32F, 2, 2, 2);
  CHECK_LIFETIME(MatmulDesc, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  CHECK_LIFETIME(MatmulPreference);
  CHECK_LIFETIME(MatrixTransformDesc, CUDA_R_32F);
#if RELEASE >= 13
  CHECK_LIFETIME(EmulationDesc);
#endif
  product p = new_product((recipe){.m = 4, .n = 4, .k = 4});
  OK(cublasLtDestroy(p.handle));
  INVALID(cublasLtDestroy(p.handle));
  INVALID(run(&p));
  p.handle = new_handle();
  OK(cublasLtMatrixLayoutDestroy(p.b.layout));
  INVALID(run(&p));
  CHECK(d_is_untouched(&p));
}

TEST_OURS(handles_of_the_wrong_kind, UNDEFINED) {
  product p = new_product((recipe){.m = 4, .n = 4, .k = 4});
  cublasLtMatmulDescOpaque_t on_stack, zeroed = {{0}};
  OK(cublasLtMatmulDescInit(&on_stack, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  void* others[] = {p.desc, p.preference, p.handle, &on_stack, &zeroed};
  EACH(other, others) {
    product wrong = p;
    wrong.a.layout = *other;
    INVALID(rows_of(*other));
    INVALID(cublasLtMatrixLayoutDestroy(*other));
    INVALID(run(&wrong));
  }
  CHECK(d_is_untouched(&p));
  RUN_AND_CHECK(&p);
}

TEST(live_descriptors_keep_their_own_values) {
  static cublasLtMatrixLayout_t layouts[20000];
  for (size_t round = 0; round < 2; round++) {
    for (size_t i = 0; i < COUNT(layouts); i += 1 + round) {
      if (round > 0) OK(cublasLtMatrixLayoutDestroy(layouts[i]));
      OK(cublasLtMatrixLayoutCreate(&layouts[i], CUDA_R_16F, i, 1, 1 << 20));
    }
  }
  for (size_t i = 0; i < COUNT(layouts); i++) CHECK_EQUAL(GET(MatrixLayout, layouts[i], CUBLASLT_MATRIX_LAYOUT_ROWS, uint64_t), i);
}

static uint64_t room[64];

// Writes every attribute that takes a value, and wants the bytes past `size` left alone.
#define CHECK_INIT_WITHIN(kind, size, ...)                                                                 \
  do {                                                                                                     \
    void* object = memset(room, 0x5a, sizeof room);                                                        \
    OK(cublasLt##kind##Init_internal(object, size, ##__VA_ARGS__));                                        \
    int settable = 0;                                                                                      \
    for (int attribute = 0; attribute < 64; attribute++) {                                                 \
      uint64_t value = 1, read_back = 0;                                                                   \
      size_t bytes;                                                                                        \
      if (cublasLt##kind##GetAttribute(object, attribute, NULL, 0, &bytes) != CUBLAS_STATUS_SUCCESS) continue; \
      if (cublasLt##kind##SetAttribute(object, attribute, &value, bytes) != CUBLAS_STATUS_SUCCESS) continue;   \
      OK(cublasLt##kind##GetAttribute(object, attribute, &read_back, bytes, &bytes));                      \
      settable += read_back == value;                                                                      \
    }                                                                                                      \
    CHECK(settable >= 4);                                                                                  \
    for (size_t i = (size) / 8; i < COUNT(room); i++) CHECK_EQUAL(room[i], 0x5a5a5a5a5a5a5a5a);            \
  } while (0)

static void check_init_within(size_t layout, size_t matmul, size_t preference) {
  CHECK_INIT_WITHIN(MatrixLayout, layout, CUDA_R_32F, 2, 2, 2);
  CHECK_INIT_WITHIN(MatmulDesc, matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  CHECK_INIT_WITHIN(MatmulPreference, preference);
  CHECK_INIT_WITHIN(MatrixTransformDesc, 64, CUDA_R_32F);
}

TEST(init_stays_within_the_sizes_of_its_release) {
  RELEASE == 11 ? check_init_within(64, 184, 80) : RELEASE == 12 ? check_init_within(64, 256, 64) : check_init_within(112, 256, 96);
}

TEST_OURS(init_stays_within_the_sizes_of_every_release, "knows only the sizes of its own") {
  check_init_within(64, 184, 80);
  check_init_within(64, 256, 64);
  check_init_within(112, 256, 96);
}

// The headers before 11.8 give a matmul descriptor 88 or 96 bytes, and NVIDIA's library takes as few as 56.
TEST(init_takes_the_matmul_descriptors_of_older_headers) {
  const struct {
    size_t bytes;
    int last_attribute;
  } headers[] = {{56, CUBLASLT_MATMUL_DESC_BIAS_POINTER},
                 {88, CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE},
                 {96, CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET}};
  EACH(header, headers) {
    void* desc = memset(room, 0x5a, sizeof room);
    OK(cublasLtMatmulDescInit_internal(desc, header->bytes, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    for (int attribute = 0; attribute <= header->last_attribute; attribute++) {
      size_t bytes;
      if (attribute == 9) continue;  // no release has it
      OK(cublasLtMatmulDescGetAttribute(desc, attribute, NULL, 0, &bytes));
      OK(cublasLtMatmulDescSetAttribute(desc, attribute, &(uint64_t){1}, bytes));
    }
    for (size_t i = header->bytes / 8; i < COUNT(room); i++) CHECK_EQUAL(room[i], 0x5a5a5a5a5a5a5a5a);
  }
}

TEST(a_product_runs_on_the_matmul_descriptor_of_an_older_header) {
  product p = new_product((recipe){.m = 16, .n = 8, .k = 24, .bias = true});
  p.desc = memset(room, 0x5a, sizeof room);
  OK(cublasLtMatmulDescInit_internal(p.desc, 88, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  SET(MatmulDesc, p.desc, CUBLASLT_MATMUL_DESC_EPILOGUE, int32_t, CUBLASLT_EPILOGUE_BIAS);
  SET(MatmulDesc, p.desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER, void*, p.bias.data);
  RUN_AND_CHECK(&p);
}

TEST(init_refuses_too_little_room) {
  CHECK_EQUAL(cublasLtMatrixLayoutInit_internal((void*)room, 8, CUDA_R_32F, 2, 2, 2), CUBLAS_STATUS_ALLOC_FAILED);
  CHECK_EQUAL(cublasLtMatmulDescInit_internal((void*)room, 8, CUBLAS_COMPUTE_32F, CUDA_R_32F), CUBLAS_STATUS_ALLOC_FAILED);
  EACH(word, room) CHECK_EQUAL(*word, 0);
}

static void make_and_drop_descriptors(int count) {
  for (int i = 0; i < count; i++) {
    cublasLtMatmulDescOpaque_t never_destroyed;
    cublasLtMatrixLayout_t layout;
    OK(cublasLtMatmulDescInit(&never_destroyed, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    OK(cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, (uint64_t)i, 1, i));
    OK(cublasLtMatrixLayoutDestroy(layout));
  }
}

TEST(descriptors_leak_nothing) {
  make_and_drop_descriptors(100000);
  int64_t before = process_bytes("VmRSS");
  make_and_drop_descriptors(500000);
  CHECK(process_bytes("VmRSS") - before < 4 << 20);  // 8 bytes a round would show
}

// size_of is 0 for an attribute that the release lacks.
#define SIZE_OF(kind, object, attribute) \
  ({ size_t size_ = 0; cublasLt##kind##GetAttribute(object, attribute, NULL, 0, &size_) == CUBLAS_STATUS_SUCCESS ? size_ : 0; })

TEST(preference_attributes_follow_the_release) {
  const int math_mode_mask = 2, gaussian_mode_mask = 4, pointer_mode_mask = 10, epilogue_mask = 11, sm_count_target = 13;
  cublasLtMatmulPreference_t preference;
  OK(cublasLtMatmulPreferenceCreate(&preference));
  const int only_in_11[] = {math_mode_mask, gaussian_mode_mask, pointer_mode_mask, epilogue_mask};
  EACH(attribute, only_in_11) CHECK_EQUAL(SIZE_OF(MatmulPreference, preference, *attribute), RELEASE == 11 ? 4 : 0);
  if (RELEASE == 11) {
    SET(MatmulPreference, preference, sm_count_target, int32_t, 40);
    CHECK_EQUAL(GET(MatmulPreference, preference, sm_count_target, int32_t), 40);
  } else if (cublasLtGetVersion() >= 130300) {
    CHECK_EQUAL(SIZE_OF(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_GROUPED_AVERAGE_REDUCTION_DIM), 8);
  }
}

TEST(atomic_synchronisation_attributes_belong_to_release_12) {
  cublasLtMatmulDesc_t desc;
  OK(cublasLtMatmulDescCreate(&desc, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  for (int attribute = 27; attribute <= 30; attribute++) {
    CHECK_EQUAL(SIZE_OF(MatmulDesc, desc, attribute), RELEASE != 12 ? 0 : attribute < 29 ? 4 : 8);
  }
}

TEST(capabilities_8_and_9_belong_to_release_11) {
  product p = new_product((recipe){.m = 8, .n = 8, .k = 8});
  cublasLtMatmulHeuristicResult_t best;
  int found;
  OK(heuristic(&p, 1, &best, &found));
  for (int capability = 8; capability <= 9; capability++) {
    CHECK_EQUAL(SIZE_OF(MatmulAlgoCap, &best.algo, capability), RELEASE == 11 ? 4 : 0);
  }
}
