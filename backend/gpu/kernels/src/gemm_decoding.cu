// The GEMM for weights by a few columns, on Hopper. Each warp of a block, and each block of a cluster, has a share of a tile's
// depth, and they add their sums in f32, in a fixed order, through shared memory.
#include <type_traits>

#include "arguments_decoding.cuh"
#include "epilogue/quad.cuh"
#include "loader/decoding.cuh"
#include "mainloop/mma.cuh"
#include "mainloop/mma_f64.cuh"
#include "scheduler/reduction.cuh"

// FP8 becomes f16 in one instruction, but a block scale or a bf16 factor needs bf16's range.
constexpr Type core = A_TYPE == F32 ? F64 : B_TYPE == BF16 || A_SCALE != SCALE_NONE ? BF16 : F16;

// A Word is one register of mma's factors: a pair of 16-bit values, or an f32 that has been widened.
using Word = std::conditional_t<core == F64, double, u32>;
using Sum = std::conditional_t<core == F64, double, float>;
constexpr int per_word = core == F64 ? 1 : 2;

template <class S, class W>
__device__ inline void add_products(S* sums, const W* sixteen, const W* eight) {
  if constexpr (std::is_same_v<S, double>) mma_f64(sums, sixteen, eight);
  else mma<core>(sums, sixteen, eight);
}

template <int Rows, int Cols>
class Block {
  static constexpr int warps = 8, high = Rows / 16, wide = Cols / 8, quads = Rows * Cols / 4;
  // A lane has 16 bytes of a row of weights in a step, and some steps are on their way at a time.
  static constexpr int per_lane = 128 / bits_of(A_TYPE), per_step = 4 * per_lane;
  static constexpr int loads = 2 * high + wide * bits_of(B_TYPE) / bits_of(A_TYPE), steps = loads <= 4 ? 4 : loads <= 8 ? 2 : 1;
  using Weights = std::conditional_t<DEPTH_MAJOR, RowsOfDepth<A_TYPE, A_SCALE, core, 2 * high, per_lane, true, false>, RunsOfRows<2 * high, bits_of(A_TYPE)>>;
  using Columns = RowsOfDepth<B_TYPE, B_SCALE, core, wide, per_lane, false, A_TYPE == E2M1>;

  const DecodingGemm& g;
  float4 (*parts)[quads];  // each warp's sums, and then those of the cluster's other blocks
  Barrier delivered;
  int row = __clusterIdx().x * Rows, col = blockIdx.y * Cols, splits = g.splits, rank = cluster_rank();
  Sum sums[high][wide][4] = {};

  __device__ void multiply(const typename Weights::Step& weights, const typename Columns::Step& columns, int pair) {
    Word eight[wide][2];
#pragma unroll
    for (int c = 0; c < 2 * wide; c++) eight[c / 2][c % 2] = columns.pair(c / 2, pair + c % 2);
#pragma unroll
    for (int r = 0; r < high; r++) {
      Word sixteen[4];
#pragma unroll
      for (int e = 0; e < 4; e++) sixteen[e] = weights.pair(2 * r + e % 2, pair + e / 2);
      for (int c = 0; c < wide; c++) add_products(sums[r][c], sixteen, eight[c]);
    }
  }

  __device__ float4 add_parts(float4 sum, int first, int count) const {
    float4 all[8];
    for (int i = 0; i < 8; i++) all[i] = i < count ? parts[first + i][threadIdx.x] : float4{};
    // f32 factors would show the roundings of a longer chain.
    if constexpr (core == F64) sum = sum + (((all[0] + all[1]) + (all[2] + all[3])) + ((all[4] + all[5]) + (all[6] + all[7])));
    else for (float4 part : all) sum = sum + part;
    return sum;
  }

  // A bulk copy needs no fence of the whole card's memory, as a plain store would. The block stays until it has been read.
  __device__ void send(float4 total) const {
    parts[0][threadIdx.x] = total;
    fence_async_proxy();
    __syncwarp();
    if (lane_id() == 0) {
      asm volatile("{ .reg .u32 to, barrier; mapa.shared::cluster.u32 to, %0, 0; mapa.shared::cluster.u32 barrier, %1, 0;"
                   "  cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [to], [%2], 512, [barrier]; }"
                   :: "r"(shared_address(&parts[warps + rank - 1][threadIdx.x])), "r"(delivered.address), "r"(shared_address(&parts[0][threadIdx.x])) : "memory");
    }
    close_to_cluster();
  }

  // reduce reports whether the thread has a quad's total. Those are in the cluster's first block.
  __device__ bool reduce(float4& total) {
#pragma unroll
    for (int i = 0; i < 2 * high * wide; i++) {
      const Sum* sum = sums[i / 2 / wide][i / 2 % wide] + i % 2 * 2;
      float4& quad = parts[threadIdx.x / 32][(i / 2 % wide * 2 + lane_id() % 4 / 2) * Rows + Weights::row(i / 2 / wide * 2 + i % 2)];
      reinterpret_cast<float2*>(&quad)[lane_id() % 2] = {float(sum[0]), float(sum[1])};
    }
    __syncthreads();
    if (threadIdx.x >= quads) return false;
    total = add_parts({}, 0, warps);
    if (rank > 0) {
      send(total);
    } else if (splits > 1) {
      delivered.await(0);
      asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
      total = add_parts(total, warps, splits - 1);
    }
    return rank == 0;
  }

  __device__ void expect_deliveries() const {
    if (threadIdx.x == 0) {
      delivered.init(1);
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1; fence.mbarrier_init.release.cluster;" ::"r"(delivered.address), "r"((splits - 1) * quads * 16) : "memory");
    }
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
  }

 public:
  __device__ Block(const DecodingGemm& g, float4* shared) : g(g), parts(reinterpret_cast<float4 (*)[quads]>(shared + 1)), delivered{shared_address(shared)} {}

  __device__ void run() {
    touch(g);
    if (splits > 1) expect_deliveries();
    int first = rank * int(g.depth_per_split), length = min(int(g.depth) - first, int(g.depth_per_split));
    int own = threadIdx.x / 32 * steps * per_step + lane_id() % 4 * per_lane, left = length - own, lap = warps * steps * per_step;
    Weights::prefetch_runs(g.a, row, first, length, g.prefetched);
    Weights a(g.a, g.a_scales, row, first + own, g.depth);
    Columns b(g.b, g.b_scales, col, first + own, g.depth);
    typename Weights::Step weights[steps];
    typename Columns::Step columns[steps];
    auto load = [&](int s) { a.load(weights[s], s * per_step, s * per_step < left), b.load(columns[s], s * per_step, s * per_step < left); };
    await_earlier_kernels();
    admit_next_kernel();
    unrolled<steps>([&](auto s) { load(s.value); });
    // All that the epilogue needs is fetched while those loads are on their way.
    Quad place(g.output, row + threadIdx.x % Rows, col + threadIdx.x / Rows * 4, threadIdx.x < quads && rank == 0);
    float a_scale = left_over<A_SCALE> * left_over<B_SCALE>, b_scales[4] = {1, 1, 1, 1};
    if constexpr (bits_of(A_TYPE) == 8 && A_SCALE == SCALE_NONE) {
      a_scale = place.scale(g.a_scales, place.row, 0);
      for (int c = 0; c < 4; c++) b_scales[c] = place.scale(g.b_scales, place.col, c);
    }
    TileEpilogue<false> epilogue(g.output, place);
    if (splits > 1) asm volatile("barrier.cluster.wait;" ::: "memory");
#pragma unroll 1
    while (__any_sync(all_lanes, left > 0)) {
      left -= lap, a.advance(lap), b.advance(lap);
      unrolled<steps>([&](auto s) {
        // This branch keeps the compiler from widening all the steps at once, for which it lacks the registers.
        if (core == F64 && !__any_sync(all_lanes, s.value * per_step < left + lap)) return;
        unrolled<per_lane / per_word / 2>([&](auto i) { multiply(weights[s.value], columns[s.value], 2 * i.value); });
        load(s.value);
      });
    }
    float4 total;
    if (!reduce(total)) return;
    float x[4] = {total.x, total.y, total.z, total.w};
    for (int c = 0; c < 4; c++) x[c] = x[c] * a_scale * b_scales[c];
    epilogue.apply(place, x);
    place.store(g.output.d, x);
  }
};

extern __shared__ float4 shared[];

#define KERNEL(rows, cols) \
  extern "C" __global__ void __launch_bounds__(256, 2) decoding_##rows##_##cols(const __grid_constant__ DecodingGemm g) { Block<rows, cols>(g, shared).run(); }

KERNEL(16, 8) KERNEL(16, 16) KERNEL(32, 8) KERNEL(32, 16) KERNEL(64, 8) KERNEL(64, 16)
