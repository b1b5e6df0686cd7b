// mma.sync, ldmatrix and shuffles on the CPU. All a warp's threads must come to each one.
#pragma once
#include <array>

#include "numbers.cuh"

#define MMA(...) emulated_mma<In>(d, sixteen, eight)
#define LDMATRIX(modifier) emulated_ldmatrix(to, address, *modifier)

// show_warp returns what each of the warp's lanes shows. It takes turns between two places, so one wait is enough.
inline const std::array<u32, 6>* show_warp(std::array<u32, 6> words) {
  static std::array<u32, 6> places[2][256];
  static u32 turns[256];
  u32 self = threadIdx.x;
  auto shown = places[turns[self]++ % 2];
  shown[self] = words;
  fibers::yield();
  return shown + self / 32 * 32;
}

[[gnu::noinline]] inline void emulated_ldmatrix(u32* to, u32 address, bool transposed) {
  if (address % 16) abort();
  auto shown = show_warp({address});
  u32 lane = threadIdx.x % 32;
  auto at = [&](u32 row, u32 col) { return static_cast<const u16*>(__cvta_shared_to_generic(shown[row][0]))[col]; };
  for (u32 i = 0, g = lane / 4, t = lane % 4 * 2; i < 4; i++) {
    to[i] = transposed ? at(8 * i + t, g) | at(8 * i + t + 1, g) << 16 : at(8 * i + g, t) | at(8 * i + g, t + 1) << 16;
  }
}

template <bool Transposed>
void store_squares(u32 address, const u32 (&x)[4]) {
  if (address % 16) abort();
  auto shown = show_warp({x[0], x[1], x[2], x[3]});
  for (u32 i = 0, square = threadIdx.x % 32 / 8, run = threadIdx.x % 8; i < 8; i++) {
    u32 row = Transposed ? i : run, col = Transposed ? run : i;
    static_cast<u16*>(__cvta_shared_to_generic(address))[i] = shown[4 * row + col / 2][square] >> col % 2 * 16;
  }
}

template <Type Out>
u32 encode_pair(float low, float high) {
  auto encode = Out == BF16 ? encode_bf16 : Half::encode;
  return encode(low) | encode(high) << 16;
}

template <class T>
T __shfl_xor_sync(u32, T x, u32 bits) {
  std::array<u32, 6> words = {};
  memcpy(&words, &x, sizeof x);
  return same_bits<T>(show_warp(words)[threadIdx.x % 32 ^ bits]);
}

[[gnu::noinline]] inline void mma_f64(double* d, const double* sixteen, const double* eight) {
  using Three = std::array<double, 3>;
  for (u32 half = 0, lane = threadIdx.x % 32; half < 2; half++) {
    auto shown = show_warp(same_bits<std::array<u32, 6>>(Three{sixteen[2 * half], sixteen[2 * half + 1], eight[half]}));
    for (int i = 0; i < 16; i++) {
      d[i / 4] += same_bits<Three>(shown[lane / 4 * 4 + i % 4])[i / 8] * same_bits<Three>(shown[(lane % 4 * 2 + i / 4 % 2) * 4 + i % 4])[2];
    }
  }
}

template <Type In>
float half_of(u32 word, int half) {
  return In == BF16 ? __uint_as_float(word >> 16 * half << 16) : Half::decode(word >> 16 * half & 0xffff);
}

template <Type In, class Sum>
[[gnu::noinline]] void emulated_mma(Sum* d, const u32* sixteen, const u32* eight) {
  auto shown = show_warp({sixteen[0], sixteen[1], sixteen[2], sixteen[3], eight[0], eight[1]});
  u32 lane = threadIdx.x % 32;
  for (int i = 0; i < 4; i++) {
    for (int word = 0; word < 8; word++) {
      u32 x = shown[lane / 4 * 4 + word % 4][word / 4 * 2 + i / 2], y = shown[(lane % 4 * 2 + i % 2) * 4 + word % 4][4 + word / 4];
      if constexpr (In == I8) d[i] = __dp4a(x, y, d[i]);
      else if (x || y) d[i] += half_of<In>(x, 0) * half_of<In>(y, 0) + half_of<In>(x, 1) * half_of<In>(y, 1);
    }
  }
}
