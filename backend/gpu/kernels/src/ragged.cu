// The GEMM for small and skinny 16-bit products on Hopper, which reads and writes every operand where it is.
// The blocks of a cluster share a tile's depth, and add their sums in f32, in a fixed order, through shared memory.
// Each type and tile is a module of its own, so that a program compiles only those that it uses: mk/gpu.mk defines them.
#include "call.cuh"
#include "ragged_panel.cuh"

// C, D or the bias. Its steps count elements.
struct Strided {
  i64 data, down, across, stride;

  template <class Bits>
  __device__ Bits* row(int i) const {
    return reinterpret_cast<Bits*>(data) + blockIdx.z * stride + i * down;
  }
};

struct RaggedGemm {
  RaggedFactor a, b;
  Strided c, d, bias;  // of one type
  i64 depth, splits, depth_per_split, d_type, epilogue;
  double alpha, beta;
};

__device__ inline float4 operator+(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }

__device__ inline float4 read_from_block(int rank, const float4* own) {
  float4 x;
  asm volatile("{ .reg .u32 theirs; mapa.shared::cluster.u32 theirs, %4, %5; ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [theirs]; }"
               : "=f"(x.x), "=f"(x.y), "=f"(x.z), "=f"(x.w) : "r"(shared_address(own)), "r"(rank) : "memory");
  return x;
}

// A float4 of sums holds a column's rows in this order. Changing it by column spreads a warp's sums over all banks.
__device__ inline int turned(int quarter, int col) { return quarter ^ (col >> 1 & 3); }

// finish writes the block's share of a tile. A thread has four rows, and sums(col) gives their sums.
template <class Out, int RowsApart, class Sums>
__device__ inline void finish(const RaggedGemm& g, int row, int col, int last_col, int cols_apart, Sums sums) {
  using Bits = typename Out::Bits;
  int rows = g.a.outer - row;
  float alpha = g.alpha, beta = g.beta;
#pragma unroll 1
  for (; col < last_col && rows > 0; col += cols_apart) {
    float4 sum = sums(col);
    float x[4] = {alpha * sum.x, alpha * sum.y, alpha * sum.z, alpha * sum.w};
    auto below = [&](int r) { return turned(r, col) * RowsApart; };
    auto add = [&](const Strided& term, float factor) {
      const Bits* from = term.row<Bits>(row) + col * term.across;
      for (int r = 0; r < 4; r++) x[r] += factor * Out::decode(below(r) < rows ? from[below(r) * term.down] : 0);
    };
    if (beta != 0) add(g.c, beta);
    if (g.epilogue & BIAS) add(g.bias, 1);
    if (g.epilogue & RELU) {
      for (float& value : x) value = value < 0 ? 0 : value;
    } else if (g.epilogue & GELU) {
      for (float& value : x) value *= gelu_gate(value);
    }
    Bits* to = g.d.row<Bits>(row) + col * g.d.across;
    for (int r = 0; r < 4; r++) {
      if (below(r) < rows) to[below(r) * g.d.down] = Out::encode(x[r]);
    }
  }
}

// A Block's warps stand down × across in a tile of Rows × Cols, and in layers along a stage of Depth.
template <Type In, class Narrow, int Rows, int Cols, int Depth>
struct Block {
  static constexpr int stages = 3, across = Cols < 64 ? 1 : 2, down = Rows / 16 / across;
  static constexpr int layers = warps / (down * across), high = Rows / down / 16, wide = Cols / across / 16;

  const RaggedGemm& g;
  u8* shared;
  int splits = g.splits, rank = __clusterRelativeBlockRank(), row = __clusterIdx().x * Rows, col = blockIdx.y * Cols;
  u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  int warp_row = warp % down * high * 16, warp_col = warp / down % across * wide * 16, layer = warp / (down * across);
  float sums[high][2 * wide][4] = {};

  template <bool DepthMajorA, bool DepthMajorB>
  __device__ void multiply() {
    constexpr int a_bytes = panel_bytes(Rows, Depth), stage_bytes = a_bytes + panel_bytes(Cols, Depth);
    int first = rank * g.depth_per_split, depth = min(g.depth - first, g.depth_per_split);  // at most 0 for a spare block
    Panel<true, Rows, Depth, DepthMajorA> a(g.a, row, first, warp_row, 16 * layer);
    Panel<false, Cols, Depth, DepthMajorB> b(g.b, col, first, warp_col, 16 * layer);
    u32 ring = shared_address(shared), filled = ring;
    auto turn = [&](u32 stage) { return stage == ring + (stages - 1) * stage_bytes ? ring : stage + stage_bytes; };
    // Up to here the launch may overlap the stream's last kernel. Only a short block lets the next one in
    // early, since that one's blocks then crowd onto the SMs that have room.
    asm volatile("griddepcontrol.wait;" ::: "memory");
    if (depth < stages * Depth) asm volatile("griddepcontrol.launch_dependents;");
#pragma unroll 1
    for (int left = depth, ahead = stages - 1; left > (1 - stages) * Depth; left -= Depth, ahead--) {
      u32 stage = turn(filled);
      if (ahead <= 0) {
        asm volatile("cp.async.wait_group %0;" ::"n"(stages - 2) : "memory");
        __syncwarp();
        a.shift(stage), b.shift(stage + a_bytes);
        __syncthreads();
      }
      if (left > 0) a.fetch(filled, left), b.fetch(filled + a_bytes, left);
      asm volatile("cp.async.commit_group;" ::: "memory");
      filled = stage;
      if (ahead > 0) continue;
#pragma unroll
      for (int step = 0; step < Depth; step += 16 * layers) {
        u32 rows[high][4], cols[4];
        for (int r = 0; r < high; r++) a.load(rows[r], stage, 16 * r, step);
#pragma unroll
        for (int c = 0; c < wide; c++) {
          b.load(cols, stage + a_bytes, 16 * c, step);
          for (int i = 0; i < 2 * high; i++) mma<In>(sums[i / 2][2 * c + i % 2], rows[i / 2], cols + i % 2 * 2);
        }
      }
    }
  }

  // The four rows of a thread are a quarter of the tile apart, so that a warp's stores are neighbours.
  __device__ void reduce_and_finish() {
    constexpr int quarter = Rows / 4, cols_per_warp = 32 / quarter;
    auto parts = reinterpret_cast<float4(*)[Cols][quarter + 1]>(shared);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < high * 2 * wide * 4; i++) {
      int r = i / (8 * wide), c = i / 4 % (2 * wide);
      u32 tile_row = warp_row + 16 * r + i % 4 / 2 * 8 + lane / 4, tile_col = warp_col + 8 * c + lane % 4 * 2 + i % 2;
      reinterpret_cast<float*>(&parts[layer][tile_col][tile_row % quarter])[turned(tile_row / quarter, tile_col)] = sums[r][c][i % 4];
    }
    __syncthreads();
    int r = lane % quarter, cols = min(int(g.b.outer) - col, Cols);
    auto own_sum = [&](int c) {
      float4 sum = parts[0][c][r];
      for (int l = 1; l < layers; l++) sum = sum + parts[l][c][r];
      return sum;
    };
    if (splits > 1) {
      for (int c = threadIdx.x / quarter; layers > 1 && c < cols; c += warps * cols_per_warp) parts[0][c][r] = own_sum(c);
      asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    }
    auto total = [&](int c) {
      if (splits == 1) return own_sum(c - col);
      float4 sum = {};
#pragma unroll 1
      for (int first = 0; first < splits; first += 4) {
        float4 theirs[4];
        for (int i = 0; i < 4; i++) theirs[i] = first + i < splits ? read_from_block(first + i, &parts[0][c - col][r]) : float4{};
        for (float4 part : theirs) sum = sum + part;
      }
      return sum;
    };
    int first_col = col + (warp * splits + rank) * cols_per_warp + lane / quarter, cols_apart = warps * splits * cols_per_warp;
    if (g.d_type == F32) finish<SumOut<float>, quarter>(g, row + r, first_col, col + cols, cols_apart, total);
    else finish<Narrow, quarter>(g, row + r, first_col, col + cols, cols_apart, total);
    // The other blocks may still be reading this one's sums.
    if (splits > 1) asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
  }

  __device__ void run() {
    if (g.a.depth_major) g.b.depth_major ? multiply<true, true>() : multiply<true, false>();
    else g.b.depth_major ? multiply<false, true>() : multiply<false, false>();
    reduce_and_finish();
  }
};

using bf16 = Block<BF16, Bf16Out, ROWS, COLS, DEPTH>;
using f16 = Block<F16, F16Out, ROWS, COLS, DEPTH>;

// An SM holds three blocks, or two of those with wide tiles.
extern "C" __global__ void __launch_bounds__(32 * warps, COLS < 64 ? 3 : 2) ragged(const __grid_constant__ RaggedGemm g) {
  extern __shared__ __align__(16) u8 shared[];
  TYPE{g, shared}.run();
}
