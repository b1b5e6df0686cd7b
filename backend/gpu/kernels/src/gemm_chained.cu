// The decoding GEMM with each element summed in one chain, in the order of depth, so that its bits are those of the wgmma GEMM on
// widened factors. Four warps copy stages into a ring, as they are stored, and each of the others decodes and sums 16 rows by 8.
#include "arguments_decoding.cuh"
#include "epilogue/quad.cuh"
#include "loader/decoding.cuh"
#include "mainloop/mma.cuh"

constexpr Type core = B_TYPE == F16 ? F16 : BF16;
constexpr int copiers = 128, depth = 256;

// A stage of a factor. Its rows are padded so that they start in different banks, and have their block scales in the padding.
template <Type Stored, ScaleMode Scaling>
class ChainedPanel {
  static constexpr int bits = bits_of(Stored), bytes = depth * bits / 8, per_scale = Scaling == VEC16 ? 16 : 32, scale_words = depth / per_scale / 4;

 public:
  static constexpr int pitch = bytes + (bits == 16 ? 32 : 16);

  class Copier {
    static constexpr int pieces = bytes / 16, apart = copiers / pieces;
    u32 row = threadIdx.x / pieces, piece = threadIdx.x % pieces, scaled_row = threadIdx.x / scale_words, word = threadIdx.x % scale_words;
    int rows;
    i64 address, step, scales = 0;

   public:
    __device__ Copier(const Operand& factor, const ScaleView& view, int first_row, int most_rows, int all_depth)
        : rows(min(most_rows, int(factor.outer) - first_row)), address(factor.data + blockIdx.z * factor.stride + (first_row + row) * factor.pitch + 16 * piece),
          step(apart * factor.pitch) {
      if constexpr (Scaling != SCALE_NONE) {
        Scales all({view.data, Scaling, view.stride, 0}, blockIdx.z, factor.outer, all_depth);
        scales = all.base + all.index(first_row + scaled_row, 4 * per_scale * word);
      }
    }

    // What lies past the depth becomes zeros.
    __device__ void fetch(u32 panel, int depth_left) {
      int size = int(piece) * 128 / bits < depth_left ? 16 : 0;
      i64 from = address;
#pragma unroll 4
      for (int r = row; r < rows; r += apart, from += step) {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(panel + r * pitch + 16 * piece), "l"(from), "r"(size) : "memory");
      }
      address += bytes;
      if constexpr (Scaling != SCALE_NONE) {
        size = max(min((depth_left + per_scale - 1) / per_scale - 4 * int(word), 4), 0);
        for (int r = scaled_row; r < rows; r += copiers / scale_words) {  // the rows 32 on have the next word
          asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(panel + r * pitch + bytes + 4 * word), "l"(scales + (r - scaled_row) / 8), "r"(size) : "memory");
        }
        scales += 512 * scale_words;
      }
    }
  };

  // A Row gives a lane four neighbours of each 16 steps. mma's sums do not depend on the order within those.
  class Row {
    u32 own;
    uint4 scales = {};

   public:
    __device__ Row(u32 panel, u32 row) : own(panel + row * pitch + lane_id() % 4 * bits / 2) {
      if constexpr (Scaling != SCALE_NONE) scales = shared_at<uint4>(panel + row * pitch + bytes);
    }

    __device__ uint2 at(int step) const {
      u32 address = own + 2 * bits * step;
      uint2 x;
      if constexpr (bits == 4) {
        u32 spread = __byte_perm(shared_at<u16>(address), 0, 0x2120);
        x = {widen_fp4_pair(spread, 0), widen_fp4_pair(spread, 1)};
      } else if constexpr (bits == 8) {
        u32 codes = shared_at<u32>(address);
        x = {widen_fp8_pair<Stored, core>(codes), widen_fp8_pair<Stored, core>(codes >> 16)};
      } else {
        x = shared_at<uint2>(address);
        if constexpr (A_TYPE == E2M1) x = {__byte_perm(x.x, x.y, 0x5410), __byte_perm(x.x, x.y, 0x7632)};
      }
      int block = 16 * step / per_scale;
      u32 words[4] = {scales.x, scales.y, scales.z, scales.w}, word = words[block / 4];
      return {apply_scale<Stored, Scaling>(x.x, word, block % 4), apply_scale<Stored, Scaling>(x.y, word, block % 4)};
    }
  };
};

using Weights = ChainedPanel<A_TYPE, A_SCALE>;
using Columns = ChainedPanel<B_TYPE, B_SCALE>;

extern "C" __global__ void __launch_bounds__(copiers + 256, 2) chained(const __grid_constant__ ChainedGemm c) {
  extern __shared__ __align__(16) u8 shared[];
  const DecodingGemm& g = c.gemm;
  touch(c);
  int rows = c.rows, cols = c.cols, row = blockIdx.x * rows, col = blockIdx.y * cols, warp = warp_id() - copiers / 32, summing = rows * cols / 128;
  u32 barriers = shared_address(shared), columns_at = rows * Weights::pitch, stage_bytes = columns_at + cols * Columns::pitch;
  u32 slots = min((SHARED - 512) / stage_bytes, 32), slot = 0, lap = 0;
  auto stage = [&] { return barriers + 512 + slot * stage_bytes; };
  auto full = [&] { return Barrier{barriers + 16 * slot}; };
  auto empty = [&] { return Barrier{barriers + 16 * slot + 8}; };
  auto turn = [&] { slot + 1 == slots ? slot = 0, lap ^= 1 : slot++; };
  if (threadIdx.x < 2 * slots) Barrier{barriers + 8 * threadIdx.x}.init(threadIdx.x % 2 ? summing : copiers);
  prefetch_rows(g.a, bits_of(A_TYPE), row, rows, 0, g.depth, g.prefetched);
  __syncthreads();
  if (warp >= summing) return;
  if (warp < 0) {
    Weights::Copier a(g.a, g.a_scales, row, rows, g.depth);
    Columns::Copier b(g.b, g.b_scales, col, cols, g.depth);
    await_earlier_kernels();
    admit_next_kernel();
#pragma unroll 1
    for (int left = g.depth; left > 0; left -= depth, turn()) {
      empty().await(lap ^ 1);
      a.fetch(stage(), left), b.fetch(stage() + columns_at, left);
      full().arrive_after_copies();
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
    return;
  }
  int own_row = warp / (cols / 8) * 16 + lane_id() / 4, first_col = warp % (cols / 8) * 8;
  bool lower = lane_id() % 2;
  await_earlier_kernels();
  admit_next_kernel();
  Quad place(g.output, row + own_row + 8 * lower, col + first_col + lane_id() % 4 / 2 * 4, true);
  TileEpilogue<false> epilogue(g.output, place);
  float sums[4] = {};
#pragma unroll 1
  for (int left = g.depth; left > 0; left -= depth, turn()) {
    full().await(lap);
    Weights::Row upper_row(stage(), own_row), lower_row(stage(), own_row + 8);
    Columns::Row column(stage() + columns_at, first_col + lane_id() / 4);
    unrolled<depth / 16>([&](auto step) {
      uint2 x = upper_row.at(step.value), y = lower_row.at(step.value), z = column.at(step.value);
      u32 sixteen[4] = {x.x, y.x, x.y, y.y}, eight[2] = {z.x, z.y};
      mma<core>(sums, sixteen, eight);
    });
    empty().arrive();
  }
  for (float& sum : sums) sum *= left_over<A_SCALE> * left_over<B_SCALE>;
  // Neighbours trade two sums, so that each has four of one row.
  float theirs[2] = {__shfl_xor_sync(all_lanes, lower ? sums[0] : sums[2], 1), __shfl_xor_sync(all_lanes, lower ? sums[1] : sums[3], 1)};
  float x[4] = {lower ? theirs[0] : sums[0], lower ? theirs[1] : sums[1], lower ? sums[2] : theirs[0], lower ? sums[3] : theirs[1]};
  epilogue.apply(place, x);
  place.store(g.output.d, x);
}
