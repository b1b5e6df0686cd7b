// The GEMM for weights by a few columns, on Hopper. Each warp of a block, and each block of a cluster, has a share of a tile's
// depth, and they add their sums in f32, in a fixed order, through shared memory.
#include <type_traits>

#include "arguments_decoding.cuh"
#include "epilogue/row.cuh"
#include "loader/decoding.cuh"
#include "mainloop/mma.cuh"
#include "scheduler/reduction.cuh"

// FP8 becomes f16 in one instruction, but a block scale or a bf16 factor needs bf16's range.
constexpr Type core = B_TYPE == BF16 || A_SCALE != SCALE_NONE ? BF16 : F16;

template <int Rows, int Cols>
class Block {
  static constexpr int high = Rows / 16, wide = Cols / 8, quads = Rows * Cols / 4;
  // A lane has 16 bytes of a row of weights in a step, and loads some steps before it multiplies them.
  static constexpr int per_lane = 128 / bits_of(A_TYPE), per_step = 4 * per_lane;
  static constexpr int loads = 2 * high + wide * bits_of(B_TYPE) / bits_of(A_TYPE), steps = 4 * loads <= LOADS ? 4 : 2 * loads <= LOADS ? 2 : 1;
  using Weights = std::conditional_t<DEPTH_MAJOR, RowsOfDepth<A_TYPE, A_SCALE, core, 2 * high, per_lane, true, false>, RunsOfRows<2 * high>>;
  using Columns = RowsOfDepth<B_TYPE, B_SCALE, core, wide, per_lane, false, A_TYPE == E2M1>;

  const DecodingGemm& g;
  int row = __clusterIdx().x * Rows, col = blockIdx.y * Cols, splits = g.splits, rank = cluster_rank();
  int warps = blockDim.x / 32;
  float sums[high][wide][4] = {};

  __device__ void multiply() {
    int first = rank * int(g.depth_per_split), end = min(int(g.depth), first + int(g.depth_per_split));
    Weights::prefetch_runs(g.a, row, first, end - first, g.prefetched);
    Weights a(g.a, g.a_scales, row, g.depth);
    Columns b(g.b, g.b_scales, col, g.depth);
    if (g.knob == 1) admit_next_kernel();
    await_earlier_kernels();
    if (g.knob == 0) admit_next_kernel();
#pragma unroll 1
    for (int at = first + warp_id() * steps * per_step; at < end; at += warps * steps * per_step) {
      typename Weights::Step weights[steps];
      typename Columns::Step columns[steps];
#pragma unroll
      for (int s = 0; s < steps; s++) {
        int own = at + s * per_step + lane_id() % 4 * per_lane;
        a.load(weights[s], own, own < end), b.load(columns[s], own, own < end);
      }
#pragma unroll
      for (int i = 0; i < steps * per_lane / 4; i++) {
        int s = i / (per_lane / 4), pair = i % (per_lane / 4) * 2;
        u32 eight[wide][2];
        for (int c = 0; c < 2 * wide; c++) eight[c / 2][c % 2] = columns[s].pair(c / 2, pair + c % 2);
#pragma unroll
        for (int r = 0; r < high; r++) {
          u32 sixteen[4];
          for (int e = 0; e < 4; e++) sixteen[e] = weights[s].pair(2 * r + e % 2, pair + e / 2);
          for (int c = 0; c < wide; c++) mma<core>(sums[r][c], sixteen, eight[c]);
        }
      }
    }
    if (g.knob == 2) admit_next_kernel();
  }

  __device__ static float outer_scale(const ScaleView& view, int index, int count) {
    bool applies = view.mode == SCALAR || view.mode == OUTER;
    return applies ? load_global(view.data + blockIdx.z * view.stride + (view.mode == OUTER ? 4 * i64(index) : 0), index, count) : 1;
  }

  // A quad is four neighbouring columns of a row. The first block of the cluster is sent the others' sums, and writes the tile.
  __device__ void reduce_and_write(float4 (*parts)[quads]) {
#pragma unroll
    for (int i = 0; i < 2 * high * wide; i++) {
      const float* sum = sums[i / 2 / wide][i / 2 % wide] + i % 2 * 2;
      float4& quad = parts[warp_id()][(i / 2 % wide * 2 + lane_id() % 4 / 2) * Rows + Weights::row(i / 2 / wide * 2 + i % 2)];
      reinterpret_cast<float2*>(&quad)[lane_id() % 2] = {sum[0], sum[1]};
    }
    u32 quad = threadIdx.x;
    Row<1> place = {g.output, blockIdx.z, int(row + quad % Rows), int(col + quad / Rows * 4)};
    if (quad >= quads) {
      __syncthreads();
      if (splits > 1) asm volatile("barrier.cluster.wait; barrier.cluster.arrive.relaxed;" ::: "memory");
      return;
    }
    float a_scale = outer_scale(g.a_scales, place.row, g.a.outer), b_scales[4];
    for (int c = 0; c < 4; c++) b_scales[c] = outer_scale(g.b_scales, place.col + c, g.b.outer);
    TileEpilogue<false> epilogue(g.output, place);
    __syncthreads();
    float4 sum = parts[0][quad];
#pragma unroll 4
    for (int w = 1; w < warps; w++) sum = sum + parts[w][quad];
    if (splits > 1) {
      asm volatile("barrier.cluster.wait;" ::: "memory");  // the first block has started
      if (rank > 0) *static_cast<float4*>(__cluster_map_shared_rank(&parts[warps + rank - 1][quad], 0)) = sum;
      asm volatile("barrier.cluster.arrive;" ::: "memory");
      if (rank > 0) return;
      asm volatile("barrier.cluster.wait;" ::: "memory");
#pragma unroll 4
      for (int other = 1; other < splits; other++) sum = sum + parts[warps + other - 1][quad];
    }
    float x[4] = {sum.x, sum.y, sum.z, sum.w};
    for (int c = 0; c < 4; c++) x[c] = x[c] * a_scale * b_scales[c];
    epilogue.apply(place, x);
    place.store(g.output.d, x);
  }

 public:
  __device__ Block(const DecodingGemm& g) : g(g) {}

  __device__ void run() {
    extern __shared__ float4 shared[];
    touch(g);
    if (splits > 1) asm volatile("barrier.cluster.arrive.relaxed;");
    multiply();
    reduce_and_write(reinterpret_cast<float4(*)[quads]>(shared));
  }
};

#define KERNEL(rows, cols) \
  extern "C" __global__ void __launch_bounds__(512, 1) decoding_##rows##_##cols(const __grid_constant__ DecodingGemm g) { Block<rows, cols>(g).run(); }

KERNEL(16, 8) KERNEL(16, 16) KERNEL(32, 8) KERNEL(32, 16) KERNEL(64, 8) KERNEL(64, 16)
