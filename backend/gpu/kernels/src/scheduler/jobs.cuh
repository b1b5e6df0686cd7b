// The scheduler of the wgmma GEMM. One warp runs ahead of the others, and hands them each tile with its sizes and addresses. So only
// it knows of batches, groups and arrays of pointers, and nobody else waits for what it reads.
#pragma once
#include "../arguments_wgmma.cuh"
#include "../sync.cuh"
#include "tiles.cuh"

// A TileJob with no stages is the last.
struct TileJob {
  struct Place {
    int rows, cols, depth, row, col, batch, chunks, stages;
  } place;
  struct {
    i64 data;
    union {
      i64 pitch;
      float value;
    };
  } arrays[ARRAY_COUNT];
};

using JobRing = Ring<5, sizeof(TileJob)>;

// uniform tells the compiler that all lanes agree.
__device__ inline int uniform(int x) { return __shfl_sync(all_lanes, x, 0); }

// each_job is a warp's loop over the jobs.
template <class Work>
__device__ __forceinline__ void each_job(JobRing jobs, Work work) {
  for (;; jobs.turn()) {
    jobs.await_full();
    const TileJob& job = shared_at<TileJob>(jobs.buffer());
    int stages = uniform(job.place.stages);
    if (stages == 0) return;
    work(job, stages);
    jobs.empty().arrive();
  }
}

__device__ inline i64 address_in(const Integers& list, u32 group) { return list.data + (i64(group) << 2 + u32(list.wide)); }

__device__ inline i64 integer_of(const Integers& list, u32 group) {
  return u32(list.wide) ? read_at<i64>(address_in(list, group)) : read_at<int>(address_in(list, group));
}

// Groups finds tiles in rising order. Each lane has one group of a window of 32.
class Groups {
  const WgmmaGemm& g;
  int first = -32, rows = 0, cols = 0, depth = 0;
  u32 tiles = 0, end = 0;  // the group's tiles, and those of all groups up to it

  // The host could not check a group's sizes. One whose sizes disagree has no tiles.
  __device__ void advance() {
    u32 before = __shfl_sync(all_lanes, end, 31), group = (first += 32) + lane_id();
    bool agree = group < g.groups;
    group = min(group, u32(g.groups) - 1);
    for (const Integers& list : g.sizes) asm volatile("prefetch.global.L1 [%0];" ::"l"(address_in(list, group)));
#pragma unroll 1
    for (int i = 0; i < 8; i++) {
      i64 size = integer_of(g.sizes[i], group);
      rows = i == 0 ? size : rows, cols = i == 3 ? size : cols, depth = i == 6 ? size : depth;
      agree &= size >= 0 && size == (i < 3 ? rows : i < 6 ? cols : depth);
    }
    end = tiles = agree ? (u32(rows) + u32(g.tile_rows) - 1) / u32(g.tile_rows) * ((u32(cols) + wgmma_cols - 1) / wgmma_cols) : 0;
    for (int apart = 1; apart < 32; apart *= 2) {
      u32 earlier = __shfl_up_sync(all_lanes, end, apart);
      if (lane_id() >= apart) end += earlier;
    }
    end += before;
  }

 public:
  __device__ Groups(const WgmmaGemm& g) : g(g) {}

  __device__ bool find(u32 index, TileJob::Place& to) {
    while (!__any_sync(all_lanes, index < end)) {
      if (first + 32 >= g.groups) return false;
      advance();
    }
    int lane = __ffs(__ballot_sync(all_lanes, index < end)) - 1;
    auto its = [&](int x) { return __shfl_sync(all_lanes, x, lane); };
    to.rows = its(rows), to.cols = its(cols), to.depth = its(depth), to.batch = first + lane;
    index -= its(end - tiles);
    u32 across = (u32(to.cols) + wgmma_cols - 1) / wgmma_cols, per_band = its(tiles) / across * tile_band;
    u32 band = index / per_band * tile_band, width = min(across - band, tile_band);
    to.row = index % per_band / width * u32(g.tile_rows), to.col = (band + index % per_band % width) * wgmma_cols;
    return true;
  }
};

__device__ inline bool find_tile(const WgmmaGemm& g, u32 index, TileJob::Place& to) {
  Tile tile(g.order, index, g.tile_rows, wgmma_cols);
  to = {int(g.rows), int(g.cols), int(g.depth), int(tile.row), int(tile.col), int(tile.batch)};
  return index < u32(g.tiles);
}

// own_array is the one that a lane locates. The constant cache would serve one lane at a time.
__device__ inline Array own_array(const WgmmaGemm& g) {
  Array array;
  for (int i = 0; i < sizeof array / 8; i++) {
    asm("ld.b64 %0, [%1];" : "=l"(reinterpret_cast<i64*>(&array)[i]) : "l"(reinterpret_cast<const i64*>(&g.arrays[min(lane_id(), ARRAY_COUNT - 1)]) + i));
  }
  return array;
}

template <int StageDepth>
__device__ inline void schedule(const WgmmaGemm& g, const Array& array, JobRing jobs) {
  Groups groups(g);
  await_earlier_kernels();
  admit_next_kernel();
  for (u32 index = blockIdx.x;; index += gridDim.x, jobs.turn()) {
    TileJob::Place place = {};
    bool found = u32(g.groups) ? groups.find(index, place) : find_tile(g, index, place);
    place.chunks = (min(place.rows - place.row, int(g.tile_rows)) + chunk_rows - 1) / chunk_rows;
    place.stages = found ? max((u32(place.depth) + StageDepth - 1) / StageDepth, 1u) : 0;
    jobs.await_empty();
    TileJob& job = shared_at<TileJob>(jobs.buffer());
    job.place = place;
    if (found && lane_id() < ARRAY_COUNT) {
      auto& to = job.arrays[lane_id()];
      to.pitch = array.lds.data ? array.pitch * integer_of(array.lds, place.batch) : array.pitch;
      to.data = matrix_at(array, place.batch);
      if (lane_id() >= ARRAY_ALPHA) to.value = array.is_scalar ? load_global(to.data) : float(array.value);
    }
    jobs.full().arrive();
    if (!found) return;
  }
}
