// A warpgroup's products over the stages of a tile. It has 64 of D's columns, and D's rows lie along the instruction's n.
#pragma once
#include "../loader/stages.cuh"
#include "../scheduler/jobs.cuh"
#include "wgmma.cuh"

// A thread has this many sums in a chunk: 4 for each 8 rows, of which it holds 2 neighbours in 2 columns that are 8 apart.
constexpr int chunk_sums = chunk_rows / 2;

// FP8 tensor cores keep 14 bits of a sum. Unless the caller lets them, they sum only a stage, which is then promoted to f32.
enum Summation { CHAINED, PROMOTED, BLOCK_SCALED };

// A call that nvcc left in place would put the sums in local memory.
#define INLINED __attribute__((always_inline))

template <int Value>
struct Constant {
  static constexpr int value = Value;
};

// with_constant calls f with the value, which is from First to Last, as a type.
template <int First, int Last, class F>
__device__ __forceinline__ void with_constant(int value, F f) {
  if constexpr (First == Last) f(Constant<First>());
  else if (value <= (First + Last) / 2) with_constant<First, (First + Last) / 2>(value, f);
  else with_constant<(First + Last) / 2 + 1, Last>(value, f);
}

// A thread's block scales of one factor, at Count of its outer indices, read a stage ahead.
template <int Count>
class BlockScales {
  i64 data;
  u32 step, offsets[Count];
  float next[Count];

 public:
  float now[Count];

  __device__ BlockScales(int mode, i64 tensor, int outer, int depth, int first, int apart) : data(mode ? tensor : 0), step(mode == VEC128 ? outer : 1) {
    u32 blocks = ((u32(depth) + 127) / 128 + 3) & ~3u;
    for (int i = 0; i < Count; i++) {
      u32 o = min(first + i * apart, outer - 1);
      offsets[i] = mode == VEC128 ? o : o / 128 * blocks, next[i] = 1;
    }
    advance(depth > 0);
  }

  __device__ void advance(bool more) {
    for (int i = 0; i < Count; i++) now[i] = next[i];
    if (!data || !more) return;
    for (int i = 0; i < Count; i++) next[i] = load_global(data + 4ll * offsets[i]);
    data += 4ll * step;
  }
};

template <Type In, Summation How, class Sum, int MostChunks>
struct StageLoop {
  const WgmmaGemm& g;
  StageRing& ring;
  u32 warpgroup;
  Sum (&sums)[MostChunks * chunk_sums];

  // issue starts the products of the ring's next stage.
  template <int Form, int Chunks>
  __device__ __forceinline__ void issue(Sum* to, int adds) const {
    constexpr bool wide = In == BF16 || In == F16;
    constexpr int rows_step = wide && Form & 1 ? 128 : 2, cols_step = wide && Form & 2 ? 128 : 2;
    constexpr int block_bytes = block_runs * run_bytes;
    u64 rows = describe(ring.buffer(), block_bytes), cols = describe(ring.buffer() + u32(g.b.at) + warpgroup * block_bytes, block_bytes);
    ring.await_full();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int i = 0; i < 4; i++) wgmma<In, Form, Chunks * chunk_rows>(to, cols + i * cols_step, rows + i * rows_step, i > 0 || adds);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  template <int Chunks>
  __device__ __forceinline__ static void await_all(Sum* to) {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
    for (int i = 0; i < Chunks * chunk_sums; i++) pin(to[i]);
  }

  template <int Form, int Chunks>
  __device__ __forceinline__ void chain(int stages) {
    Barrier previous = {};
    int stage = 0;
#pragma unroll 1
    do {
      issue<Form, Chunks>(sums, stage);
      asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
      if (stage > 0) previous.arrive();
      previous = ring.empty();
      ring.turn();
    } while (++stage < stages);
    await_all<Chunks>(sums);
    previous.arrive();
  }

  // The other warpgroup has the tensor cores while this one adds.
  template <int Chunks, class Add>
  __device__ __forceinline__ void promote(int stages, Add add) {
    float part[Chunks * chunk_sums];
#pragma unroll 1
    for (int stage = 0; stage < stages; stage++, ring.turn()) {
      with_constant<0, 3>(g.form, [&](auto form) INLINED { issue<form.value, Chunks>(part, 0), await_all<Chunks>(part); });
      ring.empty().arrive();
      add(part, stage);
    }
  }

  template <int Chunks>
  __device__ __forceinline__ void promote_scaled(const TileJob& job, int stages) {
    const TileJob::Place& at = job.place;
    BlockScales<Chunks> rows(g.a.block_scales, job.arrays[ARRAY_SCALE_A].data, at.rows, at.depth, at.row + lane_id(), chunk_rows);
    BlockScales<2> cols(g.b.block_scales, job.arrays[ARRAY_SCALE_B].data, at.cols, at.depth, at.col + threadIdx.x / 32 * 16 + lane_id() / 4, 8);
    promote<Chunks>(stages, [&](const float* part, int stage) INLINED {
      rows.advance(stage + 1 < stages), cols.advance(stage + 1 < stages);
      auto add = [&](auto row_scale) INLINED {
#pragma unroll
        for (int i = 0; i < Chunks * chunk_sums; i += 4) {
          float scales[2] = {row_scale(i / chunk_sums, i % chunk_sums * 2), row_scale(i / chunk_sums, i % chunk_sums * 2 + 1)};
          for (int j = 0; j < 4; j++) sums[i + j] = fma(part[i + j], scales[j % 2] * cols.now[j / 2], sums[i + j]);
        }
      };
      if (u32(g.a.block_scales) == VEC128) add([&](int chunk, int row) INLINED { return __shfl_sync(all_lanes, rows.now[chunk], row + lane_id() % 4 * 2); });
      else add([&](int chunk, int) INLINED { return rows.now[chunk]; });
    });
  }

  __device__ __forceinline__ void multiply(const TileJob& job, int stages) {
    if constexpr (How != CHAINED) {
#pragma unroll  // or nvcc hangs
      for (int i = 0; i < MostChunks * chunk_sums; i++) sums[i] = 0;
    }
    int chunks = uniform(job.place.cols - job.place.col > int(warpgroup) * 64 ? job.place.chunks : 0);
    if (chunks == 0) {
#pragma unroll 1
      for (int stage = 0; stage < stages; stage++, ring.turn()) ring.await_full(), ring.empty().arrive();
      return;
    }
    with_constant<1, MostChunks>(chunks, [&](auto count) INLINED {
      constexpr int chunks = count.value;
      if constexpr (How == CHAINED) {
        with_constant<0, In == I8 ? 0 : 3>(g.form, [&](auto form) INLINED { chain<form.value, chunks>(stages); });
      } else if constexpr (How == PROMOTED) {
        promote<chunks>(stages, [&](const float* part, int) INLINED {
#pragma unroll
          for (int i = 0; i < chunks * chunk_sums; i++) sums[i] += part[i];
        });
      } else {
        promote_scaled<chunks>(job, stages);
      }
    });
  }
};
