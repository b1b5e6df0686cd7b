// The tensor-core GEMM for Hopper. A block stays on its SM and takes tile after tile of 256 rows by
// 128 columns. One thread feeds a ring of stages through the copy engine, and two groups of four
// warps each multiply 64 columns.
#include "fragment.cuh"

struct alignas(64) TensorMap {
  u64 opaque[16];
};

struct MappedGemm {
  TensorMap a, b;
  Gemm gemm;
};

constexpr int tile_rows = 256, tile_cols = 128, stage_bytes = 128, stages = 4, consumers = 256;
constexpr int a_bytes = tile_rows * stage_bytes, b_bytes = tile_cols * stage_bytes;

#define SUMS8(c, i) c(d[i]), c(d[i + 1]), c(d[i + 2]), c(d[i + 3]), c(d[i + 4]), c(d[i + 5]), c(d[i + 6]), c(d[i + 7])
#define WGMMA(shape_and_types, options, c)                                                                     \
  asm volatile("wgmma.mma_async.sync.aligned." shape_and_types                                                 \
               " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"                       \
               " %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31,"              \
               " %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47,"              \
               " %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63},"             \
               " %64, %65, 1" options ";"                                                                      \
               : SUMS8(c, 0), SUMS8(c, 8), SUMS8(c, 16), SUMS8(c, 24), SUMS8(c, 32), SUMS8(c, 40), SUMS8(c, 48), SUMS8(c, 56) \
               : "l"(cols), "l"(rows) : "memory")

// One instruction adds 128 rows by 64 columns over 32 bytes of depth.
template <Type In, class Sum>
__device__ inline void wgmma(Sum* d, u64 cols, u64 rows) {
  if constexpr (In == BF16) WGMMA("m64n128k16.f32.bf16.bf16", ", 1, 1, 0, 0", "+f");
  else if constexpr (In == F16) WGMMA("m64n128k16.f32.f16.f16", ", 1, 1, 0, 0", "+f");
  else WGMMA("m64n128k32.s32.s8.s8", "", "+r");
}

// The compiler must not move a use of the sums across the wait for the instructions that write them.
__device__ inline void pin(float& sum) { asm volatile("" : "+f"(sum)::"memory"); }
__device__ inline void pin(int& sum) { asm volatile("" : "+r"(sum)::"memory"); }

// describe is a shared-memory operand with the 128-byte swizzle, whose groups of 8 rows are 1024 bytes apart.
__device__ inline u64 describe(u32 address) { return (address & 0x3ffff) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62; }

__device__ inline void await(u32 barrier, u32 parity) {
  u32 done;
  do {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(barrier), "r"(parity) : "memory");
  } while (!done);
}

__device__ inline void fetch(u32 to, const TensorMap& map, u32 barrier, int at, int row, int batch) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], [%2];"
               :: "r"(to), "l"(&map), "r"(barrier), "r"(at), "r"(row), "r"(batch) : "memory");
}

// The ring of stages. Both sides count turns; a stage is full, and then empty, once a lap.
struct Ring {
  u32 base, turn = 0;

  __device__ u32 stage() const { return base + turn % stages * (a_bytes + b_bytes); }
  __device__ u32 lap() const { return turn / stages % 2; }
  __device__ u32 full(u32 t) const { return base + stages * (a_bytes + b_bytes) + t % stages * 16; }
  __device__ u32 empty(u32 t) const { return full(t) + 8; }

  __device__ void release(u32 t) const {
    if (threadIdx.x % 32 == 0) asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(empty(t)) : "memory");
  }
};

__device__ inline void produce(const MappedGemm& m, Ring& ring, Tile tile, int batch, int count) {
  for (int s = 0; s < count; s++, ring.turn++) {
    u32 full = ring.full(ring.turn);
    await(ring.empty(ring.turn), ring.lap() ^ 1);
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full), "n"(a_bytes + b_bytes) : "memory");
    fetch(ring.stage(), m.a, full, s * stage_bytes, tile.row, m.gemm.a.stride ? batch : 0);
    fetch(ring.stage() + a_bytes, m.b, full, s * stage_bytes, tile.col, m.gemm.b.stride ? batch : 0);
  }
}

template <Type In, class Sum, class Narrow>
__device__ inline void consume(const Gemm& g, Ring& ring, Tile tile, int batch, int count) {
  Sum sums[128] = {};
  for (Sum& sum : sums) pin(sum);
#pragma unroll 1
  for (int s = 0; s < count; s++, ring.turn++) {
    u64 rows = describe(ring.stage()), cols = describe(ring.stage() + a_bytes + threadIdx.x / 128 * (b_bytes / 2));
    await(ring.full(ring.turn), ring.lap());
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int at = 0; at < stage_bytes / 16; at += 2) {
      wgmma<In>(sums, cols + at, rows + at);
      wgmma<In>(sums + 64, cols + at, rows + at + a_bytes / 32);
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
    if (s > 0) ring.release(ring.turn - 1);
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  for (Sum& sum : sums) pin(sum);
  ring.release(ring.turn - 1);
  store_fragments<Narrow, 32>(g, batch, tile.row, tile.col + threadIdx.x / 32 * 16, sums);
}

template <Type In, class Sum, class Narrow>
__device__ inline void multiply(const MappedGemm& m) {
  extern __shared__ u8 shared[];
  const Gemm& g = m.gemm;
  Ring ring = {(shared_address(shared) + 1023) & ~1023u};
  if (threadIdx.x < stages) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(ring.full(threadIdx.x)) : "memory");
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(ring.empty(threadIdx.x)), "n"(consumers / 32) : "memory");
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  __syncthreads();
  if (threadIdx.x > consumers) return;
  int count = (g.depth * (In == I8 ? 1 : 2) + stage_bytes - 1) / stage_bytes;
  u32 tiles = (g.a.count + tile_rows - 1) / tile_rows * ((g.b.count + tile_cols - 1) / tile_cols);
  auto each_tile = [&](auto work) {
    for (u32 job = blockIdx.x; job < tiles * u32(g.batches); job += gridDim.x) work(Tile(g, job % tiles, tile_rows, tile_cols), job / tiles);
  };
  if (threadIdx.x == consumers) each_tile([&](Tile tile, int batch) { produce(m, ring, tile, batch, count); });
  else each_tile([&](Tile tile, int batch) { consume<In, Sum, Narrow>(g, ring, tile, batch, count); });
}

#define KERNEL(name) extern "C" __global__ void __launch_bounds__(consumers + 32, 1) name(const __grid_constant__ MappedGemm m)
KERNEL(wgmma_bf16) { multiply<BF16, float, Bf16Out>(m); }
KERNEL(wgmma_f16) { multiply<F16, float, F16Out>(m); }
KERNEL(wgmma_i8) { multiply<I8, int, SumOut<int>>(m); }
