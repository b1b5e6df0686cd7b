// C, D and aux pass through shared memory, a round of chunks at a time. Each column lies there with the skew that it has in global
// memory, so that it moves in aligned pieces at any address. These are the two sides' view of that; mover.cuh has the moving.
#pragma once
#include <type_traits>

#include "../mainloop/stages.cuh"
#include "formats.cuh"

// Column c of the first warp starts at at + c·step + (skew + c·skew_step) % 16, if the tile's first row is in the round.
struct alignas(16) StagedColumns {
  u32 at, step, skew, skew_step;
};

// A Round is what the movers tell the warps that multiply. Rows and cols count from the tile's first to D's last.
struct alignas(16) Round {
  int path, first, end, steps;
  float scale, beta, d_scale, aux_scale;
  StagedColumns c, d, aux;
  int rows, cols;
};

// The movers make a round ready, and the others then stage its results. The rounds take turns in one room or two.
class Handover {
  static constexpr u32 slot_bytes = sizeof(Round) + 16;
  const WgmmaGemm& g;
  u32 shared, slots, index = 0, lap = 0;

  __device__ u32 slot() const { return slots + index * slot_bytes; }

 public:
  static constexpr int bytes = 2 * slot_bytes;

  __device__ Handover(const WgmmaGemm& g, u32 shared, u32 slots) : g(g), shared(shared), slots(slots) {}

  __device__ void init(int movers, int readers) {
    for (index = 0; index < u32(g.rooms); index++) ready().init(movers), staged().init(readers);
  }

  // room is what the argument's places in shared memory count from.
  __device__ u32 room() const { return shared - index * u32(g.room_bytes); }
  __device__ Round& round() const { return shared_at<Round>(slot()); }
  __device__ Barrier ready() const { return {slot() + slot_bytes - 16}; }
  __device__ Barrier staged() const { return {slot() + slot_bytes - 8}; }
  __device__ void await_ready() const { ready().await(lap); }
  __device__ void await_staged() const { staged().await(lap); }

  __device__ void turn() {
    if (++index == u32(g.rooms)) index = 0, lap ^= 1;
  }
};

// The common epilogues have code of their own, in which no step is tested for: a branch costs as much as a dozen other instructions.
// The host gives a bias of -0 to those that could have one. Any other takes the last path.
constexpr u32 any_steps = ~0u;
template <bool Wide>
__device__ constexpr u32 steps_of_path(int path) {
  constexpr u32 of_16_bits[] = {0, BIAS, wide_d, BIAS | reads_c, BIAS | RELU, BIAS | GELU, BIAS | GELU | AUX, BIAS | RELU | AUX, DRELU | AUX, DGELU | AUX};
  constexpr u32 of_8_bits[] = {0, BIAS, wide_d, BIAS | reads_c, BIAS | row_scales, BIAS | GELU};
  return path >= (Wide ? sizeof of_16_bits : sizeof of_8_bits) / 4 ? any_steps : Wide ? of_16_bits[path] : of_8_bits[path];
}
template <bool Wide>
constexpr int last_path = Wide ? 10 : 6;

// A row's factor is this where its alpha is 0, which hides a NaN.
constexpr u32 hidden_row = 0x80000000;

using Chunk = float[chunk_sums];

// Value i of a thread's chunk is in its column_of(i), at row_of(i) below its first row.
__device__ constexpr int row_of(int i) { return i / 4 * 8 + i % 2; }
__device__ constexpr int column_of(int i) { return i / 2 % 2; }
__device__ inline int first_row() { return lane_id() % 4 * 2; }

template <Type Narrow>
__device__ inline u64 encode_pair(float low, float high) {
  if (Narrow == F32) return u64(__float_as_uint(high)) << 32 | __float_as_uint(low);
  u32 bits = 0;
  u16 bytes = 0;
  if constexpr (Narrow == BF16) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  if constexpr (Narrow == F16) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  if constexpr (Narrow == E4M3) asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(bytes) : "f"(high), "f"(low));
  if constexpr (Narrow == E5M2) asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(bytes) : "f"(high), "f"(low));
  if constexpr (Narrow == I8) {
    asm("{ .reg .b32 h, l; cvt.rni.s32.f32 h, %1; cvt.rni.s32.f32 l, %2; cvt.pack.sat.s8.s32.b32 %0, h, l, 0; }" : "=r"(bits) : "f"(high), "f"(low));
  }
  return Narrow == E4M3 || Narrow == E5M2 ? bytes : bits;
}

__device__ inline float decode_e4m3(u16 code) {
  u32 halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(code));
  return F16Out::decode(halves);
}

// A thread's two staged columns, from the tile's first row.
struct Staged {
  u32 columns[2];
  bool paired;  // its neighbouring rows are aligned as one

  __device__ Staged(const StagedColumns& s, const Staging& staging) : paired(((s.step | s.skew | s.skew_step) & u32(staging.bits) / 4 - 1) == 0) {
    u32 first = s.at + threadIdx.x / 32 * 16 * u32(staging.room) + first_row() * u32(staging.bits) / 8;
    for (int i = 0, c = lane_id() / 4; i < 2; i++, c += 8) columns[i] = first + c * s.step + (s.skew + c * s.skew_step) % 16;
  }

  template <class T>
  __device__ T& element(int chunk, int i) const {
    return shared_at<T>(columns[column_of(i)] + (chunk * chunk_rows + row_of(i)) * int(sizeof(T)));
  }

  template <class T, class Decode>
  __device__ void load_as(int chunk, Chunk& to, Decode decode) const {
    for (int i = 0; i < chunk_sums; i++) to[i] = decode(element<T>(chunk, i));
  }

  __device__ void load(int type, int chunk, Chunk& to) const {
    if (type == BF16) load_as<u16>(chunk, to, Bf16Out::decode);
    else if (type == F16) load_as<u16>(chunk, to, F16Out::decode);
    else if (type == F32) load_as<float>(chunk, to, [](float x) { return x; });
    else if (type == E4M3) load_as<u8>(chunk, to, decode_e4m3);
    else if (type == E5M2) load_as<u8>(chunk, to, [](u8 x) { return F16Out::decode(x << 8); });
    else load_as<signed char>(chunk, to, [](signed char x) { return float(x); });
  }

  // An int32 goes as its bits.
  template <Type To>
  __device__ void store_as(int chunk, const Chunk& from) const {
    using Bits = std::conditional_t<To == F32, u32, std::conditional_t<To == BF16 || To == F16, u16, u8>>;
    using Pair = std::conditional_t<To == F32, u64, std::conditional_t<To == BF16 || To == F16, u32, u16>>;
    Pair pairs[chunk_sums / 2];
    for (int i = 0; i < chunk_sums; i += 2) pairs[i / 2] = encode_pair<To>(from[i], from[i + 1]);
    if (paired) {
      for (int i = 0; i < chunk_sums; i += 2) reinterpret_cast<Pair&>(element<Bits>(chunk, i)) = pairs[i / 2];
    } else {
      for (int i = 0; i < chunk_sums; i++) element<Bits>(chunk, i) = pairs[i / 2] >> i % 2 * 8 * sizeof(Bits);
    }
  }

  __device__ void store(int type, int chunk, const Chunk& from) const {
    if (type == BF16) store_as<BF16>(chunk, from);
    else if (type == F16) store_as<F16>(chunk, from);
    else if (type == E4M3) store_as<E4M3>(chunk, from);
    else if (type == E5M2) store_as<E5M2>(chunk, from);
    else if (type == I8) store_as<I8>(chunk, from);
    else store_as<F32>(chunk, from);
  }

  __device__ u8& mask_byte(int chunk, int column, int byte) const { return shared_at<u8>(columns[column] + chunk * chunk_rows / 8 + byte); }
};
