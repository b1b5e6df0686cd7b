// The decoding GEMM's loader. It reads a factor straight into the registers that mma takes, and decodes it there, exactly.
// A lane has Depth neighbouring steps of every eighth row, so mma sees the depth out of order, but alike in both factors.
#pragma once
#include <type_traits>

#include "../scales.cuh"
#include "../sync.cuh"

// nvcc ignores its pragma on a loop with this much assembly in it, and then keeps the loop's arrays in memory.
template <int Count, class Body>
__device__ __forceinline__ void unrolled(Body body) {
  if constexpr (Count > 1) unrolled<Count - 1>(body);
  body(std::integral_constant<int, Count - 1>{});
}

// load_words gives zeros unless it is wanted. Weights are read once, and so stay out of the L1.
template <int Count, bool Once>
__device__ inline void load_words(u32* to, i64 address, bool wanted) {
#define LOAD(shape, registers)                                                                                                \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global" shape registers ", [%4]; }"                                \
               : "+r"(x[0]), "+r"(x[1]), "+r"(x[2]), "+r"(x[3]) : "l"(address), "r"(u32(wanted)))
  u32 x[4] = {};
  if constexpr (!Once) LOAD(".v4.u32", " {%0, %1, %2, %3}");
  else if constexpr (Count == 4) LOAD(".L1::no_allocate.L2::128B.v4.u32", " {%0, %1, %2, %3}");
  else if constexpr (Count == 2) LOAD(".L1::no_allocate.L2::128B.v2.u32", " {%0, %1}");
  else LOAD(".L1::no_allocate.L2::128B.u32", " %0");
  for (int i = 0; i < Count; i++) to[i] = x[i];
}

// prefetch_rows asks the L2 for the start of some rows of depth. It is coherent, so this may come before the kernel that writes them has ended.
__device__ inline void prefetch_rows(const Operand& factor, int bits, int first_row, int rows, u32 first, int length, int most_bytes) {
  int own = first_row + threadIdx.x / 32 + lane_id() * (blockDim.x / 32), bytes = min(length / 8 * bits, most_bytes);
  if (own >= min(first_row + rows, int(factor.outer)) || bytes <= 0) return;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(factor.data + blockIdx.z * factor.stride + own * factor.pitch + first / 8 * bits), "r"(bytes));
}

__device__ inline u32 multiply_bf16_pairs(u32 x, u32 y) {
  asm("mul.rn.bf16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
  return x;
}

// widen_fp8_pair keeps infinities and NaNs.
template <Type From, Type To>
__device__ inline u32 widen_fp8_pair(u16 codes) {
  u32 pair;
  if constexpr (From == E4M3) asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(codes));
  else pair = __byte_perm(codes, 0, 0x1404);
  if constexpr (To == F16) return pair;
  float low, high;
  asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }" : "=f"(low), "=f"(high) : "r"(pair));
  return __byte_perm(__float_as_uint(low), __float_as_uint(high), 0x7632);
}

// widen_fp4_pair gives a word's elements i and i + 4 as bf16, over 2¹²⁶. One product copies a code to the sign and to the foot of the exponent.
__device__ inline u32 widen_fp4_pair(u32 word, int i) {
  u32 codes = word >> i / 2 * 8 & 0x000f000f << i % 2 * 4;
  return codes * (0x1040 >> i % 2 * 4) & 0x81c081c0;
}

// A UE4M3 scale can take only 2¹¹⁸ of that with it, which leaves this for the sums, and saves a product for each pair.
// Beside bf16, which can be tiny, the sums have no such room.
template <ScaleMode Scaling>
constexpr float left_over = Scaling == VEC16 && B_TYPE != BF16 ? 256 : 1;

// apply_scale multiplies a widened pair by one of a word's block scales. A UE8M0 of 0 is subnormal, and one of 255 a NaN.
template <Type Stored, ScaleMode Scaling>
__device__ inline u32 apply_scale(u32 pair, u32 word, int byte) {
  constexpr u32 two_to_118 = 0x7a807a80, two_to_126 = 0x7e807e80;
  static_assert(Scaling == VEC32 || (Scaling == VEC16) == (Stored == E2M1));
  if constexpr (Scaling == VEC16) {
    u32 scales = widen_fp8_pair<E4M3, BF16>((word & 0x7f7f7f7f) >> byte / 2 * 16);
    if constexpr (B_TYPE == BF16) pair = multiply_bf16_pairs(pair, two_to_126);
    else scales = multiply_bf16_pairs(scales, two_to_118);
    return multiply_bf16_pairs(pair, __byte_perm(scales, 0, byte % 2 ? 0x3232 : 0x1010));
  } else if constexpr (Scaling == VEC32) {
    u32 code = word >> 8 * byte & 255;
    return multiply_bf16_pairs(Stored == E2M1 ? multiply_bf16_pairs(pair, two_to_126) : pair, (max(code << 7, 0x40) | (code + 1 & 0x100) >> 2) * 0x10001);
  } else {
    return pair;
  }
}

// RowsOfDepth is a lane's share of Groups × 8 rows. One that Interleaves gives its pairs in FP4's order.
template <Type Stored, ScaleMode Scaling, Type Core, int Groups, int Depth, bool Once, bool Interleaves>
class RowsOfDepth {
  static constexpr int bits = bits_of(Stored), words = Depth * bits / 32, per_scale = Scaling == VEC16 ? 16 : 32;
  i64 address, pitch, scales = 0;
  int rows_left;

  __device__ static u32 scale_offset(u32 depth) { return depth / (4 * per_scale) * 512 + depth / per_scale % 4; }

 public:
  struct Step {
    u32 word[Groups][words], scale[Groups];

    // pair is two values of the core type, or one f64.
    __device__ auto pair(int group, int i) const {
      if constexpr (bits == 32) return double(__uint_as_float(word[group][i]));
      else return narrow_pair(group, i);
    }

    __device__ u32 narrow_pair(int group, int i) const {
      const u32* w = word[group];
      u32 x;
      if constexpr (bits == 4) x = widen_fp4_pair(w[i / 4], i % 4);
      else if constexpr (bits == 8) x = widen_fp8_pair<Stored, Core>(Interleaves ? __byte_perm(w[i / 4 * 2], w[i / 4 * 2 + 1], 0x40 + i % 4 * 0x11) : w[i / 2] >> i % 2 * 16);
      else x = Interleaves ? __byte_perm(w[i / 4 * 4 + i % 4 / 2], w[i / 4 * 4 + i % 4 / 2 + 2], i % 2 ? 0x7632 : 0x5410) : w[i];
      return apply_scale<Stored, Scaling>(x, scale[group], 2 * i / per_scale);
    }
  };

  __device__ static int row(int group) { return 8 * group + lane_id() / 4; }

  __device__ RowsOfDepth(const Operand& factor, const ScaleView& view, int first_row, u32 first, int depth)
      : address(factor.data + blockIdx.z * factor.stride + (first_row + row(0)) * factor.pitch + (bits == 32 ? 4 * first : first / 8 * bits)), pitch(8 * factor.pitch), rows_left(factor.outer - first_row - row(0)) {
    if constexpr (Scaling != SCALE_NONE) {
      Scales all({view.data, Scaling, view.stride, 0}, blockIdx.z, factor.outer, depth);
      scales = all.base + all.index(first_row + row(0), first);
    }
    keep(address), keep(pitch), keep(rows_left);  // before the wait for the last kernel
  }

  // advance takes whole tiles of scales.
  __device__ void advance(u32 depth) { address += depth / 8 * bits, scales += scale_offset(depth); }

  __device__ static void prefetch_runs(const Operand& factor, int first_row, u32 first, int length, int most_bytes) {
    prefetch_rows(factor, bits, first_row, 8 * Groups, first, length, most_bytes);
  }

  __device__ void load(Step& to, u32 depth, bool inside) const {
#pragma unroll
    for (int group = 0; group < Groups; group++) {
      bool wanted = inside && 8 * group < rows_left;
      for (int i = 0; i < words; i += 4) load_words<4, Once>(to.word[group] + i, address + depth / 8 * bits + group * pitch + 4 * i, wanted);
      to.scale[group] = 0;
      if constexpr (Scaling != SCALE_NONE) {
        i64 at = scales + scale_offset(depth) + (group % 4 * 128 + group / 4 * 4);
#define LOAD_SCALE(type) asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global." type " %0, [%1]; }" : "+r"(to.scale[group]) : "l"(at), "r"(u32(wanted)))
        if constexpr (Depth > per_scale) LOAD_SCALE("u16");
        else LOAD_SCALE("u8");
      }
    }
  }
};

// RunsOfRows is the same for weights of 16 or 32 bits whose rows are neighbours in memory. A lane has Groups of those.
template <int Groups, int Bits>
class RunsOfRows {
  static constexpr int steps = 128 / Bits, size = Bits / 8, words = Groups * Bits / 32;
  i64 address, pitch;
  bool has_rows, has_second_piece;

 public:
  struct Step {
    u32 word[steps][words];

    __device__ auto pair(int group, int i) const {
      if constexpr (Bits == 32) return double(__uint_as_float(word[i][group]));
      else return __byte_perm(word[2 * i][group / 2], word[2 * i + 1][group / 2], group % 2 ? 0x7632 : 0x5410);
    }
  };

  __device__ static int row(int group) { return lane_id() / 4 * Groups + group; }

  __device__ RunsOfRows(const Operand& factor, const ScaleView&, int first_row, u32 first, int)
      : address(factor.data + blockIdx.z * factor.stride + first * factor.pitch + size * i64(first_row + row(0))), pitch(factor.pitch),
        has_rows(first_row + row(0) < factor.outer), has_second_piece(first_row + row(4) < factor.outer) {}

  __device__ void advance(u32 depth) { address += depth * pitch; }

  __device__ static void prefetch_runs(const Operand& factor, int first_row, u32 first, int length, int most_bytes) {
    for (int step = threadIdx.x; step < min(length, most_bytes / size); step += blockDim.x) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(factor.data + blockIdx.z * factor.stride + (first + step) * factor.pitch + size * i64(first_row)));
    }
  }

  __device__ void load(Step& to, u32 depth, bool inside) const {
#pragma unroll
    for (int i = 0; i < steps; i++) {
      load_words<words < 4 ? words : 4, true>(to.word[i], address + (depth + i) * pitch, inside && has_rows);
      if constexpr (words > 4) load_words<4, true>(to.word[i] + 4, address + (depth + i) * pitch + 16, inside && has_second_piece);
    }
  }
};
