// The tensor-core GEMM for Hopper. A block stays on its SM and takes tile after tile of 128 columns.
// One thread feeds a ring of stages through the copy engine, and two groups of four warps each
// multiply 64 columns. Shorter tiles keep more SMs busy on a small product, and give the same bits.
#pragma once
#include "bulk_store.cuh"
#include "wgmma.cuh"

struct alignas(64) TensorMap {
  u64 opaque[16];
};

struct MappedGemm {
  TensorMap a, b;
  Gemm gemm;
};

constexpr int tile_cols = 128, stage_bytes = 128, consumers = 256, shared_bytes = 226 << 10;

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

// Shared memory holds the ring of stages, their barriers, and the results on their way out. Both
// sides count turns: a stage is full, and then empty, once a lap.
template <int Rows>
struct Ring {
  static constexpr int a_bytes = Rows * stage_bytes, bytes = a_bytes + tile_cols * stage_bytes, barrier_bytes = 256;
  static constexpr int stages = (shared_bytes - 1024 - barrier_bytes - tile_cols * column_bytes<Rows>) / bytes;
  u32 base, index = 0, lap = 0;

  __device__ u32 stage() const { return base + index * bytes; }
  __device__ u32 full(u32 i) const { return base + stages * bytes + i * 16; }
  __device__ u32 empty(u32 i) const { return full(i) + 8; }
  __device__ u8* staging() const { return static_cast<u8*>(__cvta_shared_to_generic(full(0) + barrier_bytes)); }

  __device__ void turn() {
    if (++index == stages) index = 0, lap ^= 1;
  }

  __device__ void release_previous() const {
    if (threadIdx.x % 32 == 0) asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(empty(index ? index - 1 : stages - 1)) : "memory");
  }
};

template <int Rows>
__device__ inline void produce(const MappedGemm& m, Ring<Rows>& ring, Tile tile, int batch, int count) {
  for (int s = 0; s < count; s++, ring.turn()) {
    u32 full = ring.full(ring.index);
    await(ring.empty(ring.index), ring.lap ^ 1);
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full), "n"(Ring<Rows>::bytes) : "memory");
    fetch(ring.stage(), m.a, full, s * stage_bytes, tile.row, m.gemm.a.stride ? batch : 0);
    fetch(ring.stage() + ring.a_bytes, m.b, full, s * stage_bytes, tile.col, m.gemm.b.stride ? batch : 0);
  }
}

template <Type In, class Sum, class Narrow, int Rows>
__device__ inline void consume(const Gemm& g, Ring<Rows>& ring, Tile tile, int batch, int count) {
  Sum sums[Rows / 2] = {};
  for (Sum& sum : sums) pin(sum);
#pragma unroll 1
  for (int s = 0; s < count; s++, ring.turn()) {
    u64 rows = describe(ring.stage()), cols = describe(ring.stage() + ring.a_bytes + threadIdx.x / 128 * 64 * stage_bytes);
    await(ring.full(ring.index), ring.lap);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int at = 0; at < stage_bytes / 16; at += 2) wgmma<In, Rows>(sums, cols + at, rows + at);
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
    if (s > 0) ring.release_previous();
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  for (Sum& sum : sums) pin(sum);
  ring.release_previous();
  int col = threadIdx.x / 32 * 16;
  if constexpr (In != I8) {
    if (g.d_type != F32) return bulk_store<Narrow, Rows>(g, batch, tile.row, tile.col + col, sums, ring.staging() + col * column_bytes<Rows>);
  }
  store_as<SumOut<Sum>, Rows / 8>(g, batch, tile.row, tile.col + col, sums);
}

template <Type In, class Sum, class Narrow, int Rows>
__device__ inline void multiply(const MappedGemm& m) {
  extern __shared__ u8 shared[];
  const Gemm& g = m.gemm;
  Ring<Rows> ring = {(shared_address(shared) + 1023) & ~1023u};
  if (threadIdx.x < ring.stages) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(ring.full(threadIdx.x)) : "memory");
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(ring.empty(threadIdx.x)), "n"(consumers / 32) : "memory");
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  __syncthreads();
  if (threadIdx.x > consumers) return;
  int count = (g.depth * (In == I8 ? 1 : 2) + stage_bytes - 1) / stage_bytes;
  u32 tiles = (g.a.count + Rows - 1) / Rows * ((g.b.count + tile_cols - 1) / tile_cols);
  auto each_tile = [&](auto work) {
    for (u32 job = blockIdx.x; job < tiles * u32(g.batches); job += gridDim.x) work(Tile(g, job % tiles, Rows, tile_cols), job / tiles);
  };
  if (threadIdx.x == consumers) return each_tile([&](Tile tile, int batch) { produce(m, ring, tile, batch, count); });
  each_tile([&](Tile tile, int batch) {
    __syncwarp();
    consume<In, Sum, Narrow>(g, ring, tile, batch, count);
  });
  await_bulk_stores();
}

#define KERNEL(name, rows, ...)                                                                                             \
  extern "C" __global__ void __launch_bounds__(consumers + 32, 1) name##_##rows(const __grid_constant__ MappedGemm m) { \
    multiply<__VA_ARGS__, rows>(m);                                                                                         \
  }
#define KERNELS(name, ...) KERNEL(name, 64, __VA_ARGS__) KERNEL(name, 128, __VA_ARGS__) KERNEL(name, 256, __VA_ARGS__)
