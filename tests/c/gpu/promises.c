// What a caller may rely on in NVIDIA's library, it may rely on in ours.
#include <unistd.h>

#include "gpu.h"

// An algo that was chosen with split-K forbidden gives the columns that calls share the same bits.
TEST(an_unsplit_algo_keeps_its_bits_for_every_n) {
  recipe r = large;
  r.m = 2001, r.n = 2048, r.k = 4097;
  layer* l = new_layer(r);
  product* p = &l->product;
  fill_with_inexact_bf16(&p->a, 1), fill_with_inexact_bf16(&p->b, 2);
  SET(MatmulPreference, p->preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t, 0);
  ask_heuristic(l, 0);
  p->c.layout = p->d.layout;
  const uint64_t widths[] = {2048, 64, 16, 5};
  void *whole = malloc(p->d.bytes), *part = malloc(p->d.bytes);
  EACH(n, widths) {
    SET(MatrixLayout, p->b.layout, CUBLASLT_MATRIX_LAYOUT_COLS, uint64_t, *n);
    SET(MatrixLayout, p->d.layout, CUBLASLT_MATRIX_LAYOUT_COLS, uint64_t, *n);
    CHECK_ROUTE(l, NULL, "direct");
    download(n == widths ? whole : part, p->d.data, 2 * (size_t)r.m * *n);
    CHECK(n == widths || memcmp(whole, part, 2 * (size_t)r.m * *n) == 0);
  }
}

TEST(streams_may_share_a_workspace_that_no_algo_asked_for) {
  recipe other = large;
  other.op_a = CUBLAS_OP_N;
  layer* layers[] = {new_layer(large), new_layer(other)};
  void *streams[] = {new_stream(), new_stream()}, *workspace = allocate(128 * MIB);
  EACH(l, layers) {
    ask_heuristic(*l, 0);
    (*l)->product.workspace = workspace, (*l)->product.workspace_size = 128 * MIB;
  }
  for (int i = 0; i < 40; i++) OK(run_on(layers[i % 2], streams[i % 2]));
  EACH(l, layers) CHECK_SAMPLES(*l);
}

TEST(nvidias_kernel_runs_when_the_driver_compiles_no_ptx) {
  setenv("CUDA_DISABLE_PTX_JIT", "1", true), setenv("CUDA_CACHE_DISABLE", "1", true);
  layer* l = new_layer(large);
  CHECK_ROUTE(l, NULL, "direct (after wgmma failed");
  CHECK_SAMPLES(l);
}

static void fill_a_late(void* l) {
  const matrix* a = &((layer*)l)->product.a;
  usleep(400000);
  for (int64_t i = 0; i < a->rows * a->cols; i++) store(a->type, a->data, i, a->values[i]);
}

TEST(plain_host_memory_keeps_stream_order_where_the_gpu_reads_it) {
  enum { PAGEABLE_MEMORY_ACCESS = 88 };
  recipe r = large;
  r.m = r.n = r.k = 64;
  layer* l = new_layer(r);
  int reachable;
  CU(cuDeviceGetAttribute, &reachable, PAGEABLE_MEMORY_ACCESS, 0);
  if (!reachable) skip("needs a GPU that reads pageable memory");
  matrix* operands[] = {&l->product.a, &l->product.b, &l->product.d};
  EACH(m, operands) {
    void* host = aligned_alloc(4096, 4 * 4096);
    download(host, (*m)->data, (*m)->bytes);
    (*m)->data = host;
  }
  memset(l->product.a.data, 0, l->product.a.bytes);
  void* stream = new_stream();
  CU(cuLaunchHostFunc, stream, fill_a_late, l);
  CHECK_ROUTE(l, stream, "cuda");
  CHECK_SAMPLES(l);
}

// mapped_alone returns memory with nothing mapped on either side.
static char* mapped_alone(size_t bytes) {
  enum { PINNED = 1, DEVICE = 1, READ_WRITE = 3 };
  const int properties[8] = {PINNED, 0, DEVICE}, access[3] = {DEVICE, 0, READ_WRITE};
  char* base;
  uint64_t memory;
  CU(cuMemAddressReserve, &base, 3 * bytes, 0L, 0L, 0L);
  CU(cuMemCreate, &memory, bytes, properties, 0L);
  CU(cuMemMap, base + bytes, bytes, 0L, memory, 0L);
  CU(cuMemSetAccess, base + bytes, bytes, access, 1L);
  return base + bytes;
}

TEST(operands_may_touch_the_edges_of_their_mappings) {
  const size_t span = 16 * MIB;
  const int shapes[][3] = {{203, 5, 1001}, {3, 203, 1001}, {2047, 2047, 2047}};
  void* const per_thread_stream = (void*)2;
  new_layer(deep); // for its context
  char* mappings[] = {mapped_alone(span), mapped_alone(span), mapped_alone(span)};
  EACH(shape, shapes) for (int form = 0; form < 5; form++) {
    recipe r = large;
    r.m = (*shape)[0], r.n = (*shape)[1], r.k = (*shape)[2], r.op_a = form & 1, r.op_b = form >> 1 & 1;
    layer* l = new_layer(r);
    matrix* operands[] = {&l->product.a, &l->product.b, &l->product.d};
    for (int i = 0; i < 3; i++) {
      size_t bytes = (size_t)(2 * operands[i]->rows * operands[i]->cols);
      char* moved = mappings[i] + (form < 4 ? span - bytes : 0);
      CU(cuMemcpy, moved, operands[i]->data, bytes);
      operands[i]->data = moved;
      uint32_t address = (uint32_t)(uintptr_t)moved | 256;
      SET(MatmulPreference, l->product.preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + (i < 2 ? i : 3), uint32_t, address & -address);
    }
    ask_heuristic(l, 0);
    for (int i = 0; i < 4; i++) OK(run_on(l, per_thread_stream));
    CHECK_SAMPLES(l);
  }
}

// Every sum is 32, which is 0x60 in E4M3.
TEST(an_fp8_aux_has_one_byte_an_element) {
  enum { M = 128, N = 64, K = 32, ONE = 0x38, THIRTY_TWO = 0x60, GUARD = 0xa5 };
  driver_function("cuInit");
  product p = new_product((recipe){.m = M, .n = N, .k = K, .input = CUDA_R_8F_E4M3, .output = CUDA_R_16F, .op_a = CUBLAS_OP_T, .bias = true});
  static uint8_t bytes[4 * M * N];
  upload(p.a.data, memset(bytes, ONE, M * K), M * K), upload(p.b.data, bytes, N * K), upload(p.bias.data, memset(bytes, 0, 2 * M), 2 * M);
  void *aux = allocate(sizeof bytes), *one = uploaded(&(float){1}, 4);
  SET(MatrixLayout, p.d.layout, CUBLASLT_MATRIX_LAYOUT_TYPE, int32_t, CUDA_R_8F_E4M3);
  SET(MatmulDesc, p.desc, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_GELU_AUX_BIAS);
  SET(MatmulDesc, p.desc, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, void*, aux);
  SET(MatmulDesc, p.desc, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t, M);
  SET(MatmulDesc, p.desc, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, int32_t, CUDA_R_8F_E4M3);
  SET(MatmulDesc, p.desc, CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, void*, allocate(4));
  const int pointers[] = {CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER};
  EACH(pointer, pointers) {
    SET(MatmulDesc, p.desc, *pointer, void*, pointer < pointers + 2 ? one : allocate(4));
    upload(aux, memset(bytes, GUARD, sizeof bytes), sizeof bytes);
    OK(run(&p));
    download(bytes, aux, sizeof bytes);
    for (size_t i = 0; i < sizeof bytes; i++) CHECK_EQUAL(bytes[i], i < M * N ? THIRTY_TWO : GUARD);
  }
}
