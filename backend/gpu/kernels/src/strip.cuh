// Loading and storing elements of any real type. A thread takes several at a time, so that they share the choice of type and
// their loads are on their way together.
#pragma once
#include <type_traits>

#include "epilogue/formats.cuh"

template <class T, int Count>
struct Values {
  T at[Count];

  __device__ T& operator[](int e) { return at[e]; }
  __device__ T operator[](int e) const { return at[e]; }
};

#define EACH(e, count) _Pragma("unroll") for (int e = 0; e < (count); e++)

// A Strip is some elements of an array: groups of four that are near each other, and far from the next group.
struct Strip {
  i64 base, first, near, far;
  u32 wanted;  // a bit for each

  __device__ bool wants(int e) const { return wanted >> e & 1; }
  __device__ i64 offset(int e) const { return e % 4 * near + e / 4 * far; }

  // prefetch asks the L2 for the groups that follow the warp's strips. Each lane takes one element's run.
  template <int Count>
  __device__ void prefetch([[maybe_unused]] int type) const {
#ifdef __CUDACC__
    i64 index = first + offset(Count + threadIdx.x % Count);
    asm volatile("prefetch.global.L2 [%0];" ::"l"(base + (index * (type == BIT ? 1 : type == I32 ? 32 : bits_of(type)) >> 3)));
#endif
  }

  // each visits the address of each wanted element. The near step must be whole bytes.
  template <int Count, bool Quick = false, class Visit>
  __device__ void each(int bits, i64 origin, Visit visit) const {
    i64 at = 0, step = near * bits >> 3, index = first;
    if (Quick && Count > 1 && wanted == (1 << Count) - 1 && (near | far) < 1 << 28) {  // one instruction for each address
      u32 near_bytes = step, far_bytes = u32(far) * (bits / 8);
      keep(near_bytes), keep(far_bytes);
      EACH(e, Count) visit(e, origin + first * (bits / 8) + u64(far_bytes) * (e / 4) + u64(near_bytes) * (e % 4));
      return;
    }
    EACH(e, Count) {
      if (e % 4 == 0) at = origin + (index * bits >> 3), index += far;
      else at += step;
      keep(at);
      if (wants(e)) visit(e, at);
    }
  }
};

// Callers' addresses may have any alignment, and a misaligned access would be a fault.
template <class Bits, class Word, int Count>
__device__ inline void fetch(const Strip& s, Word (&to)[Count]) {
  constexpr int size = sizeof(Bits);
  if (s.base % size == 0) return s.each<Count, true>(8 * size, s.base, [&](int e, i64 at) { to[e] = *reinterpret_cast<const Bits*>(at); });
#pragma unroll 1
  for (int byte = 0; byte < size; byte++) {
    s.each<Count>(8 * size, s.base + byte, [&](int e, i64 at) { to[e] |= Word(*reinterpret_cast<const u8*>(at)) << 8 * byte; });
  }
}

template <class Bits, class Word, int Count>
__device__ inline void deposit(const Strip& s, const Word (&from)[Count]) {
  constexpr int size = sizeof(Bits);
  if (s.base % size == 0) return s.each<Count, true>(8 * size, s.base, [&](int e, i64 at) { *reinterpret_cast<Bits*>(at) = from[e]; });
#pragma unroll 1
  for (int byte = 0; byte < size; byte++) {
    s.each<Count>(8 * size, s.base + byte, [&](int e, i64 at) { *reinterpret_cast<u8*>(at) = from[e] >> 8 * byte; });
  }
}

// load_strip gives zeros for what is not wanted. Only a double may be loaded from f64.
template <class T, int Count>
__device__ __noinline__ Values<T, Count> load_strip(int type, Strip s) {
  Values<T, Count> x;
  if constexpr (std::is_same_v<T, double>) {
    if (type == F64) {
      u64 wide[Count] = {};
      fetch<u64>(s, wide);
      EACH(e, Count) x[e] = __longlong_as_double(wide[e]);
      return x;
    }
  }
  u32 codes[Count] = {};
  if (type == F32 || type == I32) {
    fetch<u32>(s, codes);
  } else if (type == BF16 || type == F16) {
    fetch<u16>(s, codes);
  } else if (type != BIT && type != E2M1) {
    fetch<u8>(s, codes);
  } else {
    int bits = type == BIT ? 1 : 4;
    s.each<Count>(bits, s.base, [&](int e, i64 at) { codes[e] = *reinterpret_cast<const u8*>(at); });
    EACH(e, Count) codes[e] >>= u32(s.first + e / 4 * s.far) * bits % 8;
  }
  if (type == F32) EACH(e, Count) x[e] = __uint_as_float(codes[e]);
  else if (type == BF16) EACH(e, Count) x[e] = Bf16Out::decode(codes[e]);
  else if (type == F16) EACH(e, Count) x[e] = F16Out::decode(codes[e]);
  else if (type == I32) EACH(e, Count) x[e] = int(codes[e]);
  else if (type == I8) EACH(e, Count) x[e] = static_cast<signed char>(codes[e]);
  else if (type == E4M3) EACH(e, Count) x[e] = Fp8E4::decode(codes[e]);
  else if (type == E5M2) EACH(e, Count) x[e] = F16Out::decode(codes[e] << 8);
  else if (type == E2M1) EACH(e, Count) x[e] = Fp4::decode(codes[e]);
  else EACH(e, Count) x[e] = codes[e] & 1;
  return x;
}

template <class T>
__device__ inline int round_to_integer(T x, int largest) {
  if (x != x) return 0;
  return x >= T(largest) ? largest : x <= T(-largest - 1) ? -largest - 1 : int(rint(x));
}

template <Type To>
__device__ inline u32 encode_fp8(float x) {
#if __CUDA_ARCH__ >= 900
  u16 code;
  if constexpr (To == E4M3) asm("cvt.rn.satfinite.e4m3x2.f32 %0, 0f00000000, %1;" : "=h"(code) : "f"(x));
  else asm("cvt.rn.satfinite.e5m2x2.f32 %0, 0f00000000, %1;" : "=h"(code) : "f"(x));
  return code;
#else
  return To == E4M3 ? Fp8E4::encode(x) : Fp8E5::encode(x);
#endif
}

// encode_fp4 gives each value a nibble. Adding 2²² times its binade rounds a size to FP4's steps, which it leaves in the low bits.
template <class T, int Count>
__device__ inline u64 encode_fp4(const T (&x)[Count]) {
  u32 words[2] = {};
  EACH(e, Count) {
    float y = x[e] != x[e] ? 6 : to_odd(x[e]), size = fminf(fabsf(y), 6);
    u32 binade = __float_as_uint(fmaxf(size, 1)) & infinity_bits, steps = __float_as_uint(size + __uint_as_float(binade + (22 << 23)));
    words[e / 8] |= (((steps + (binade >> 22) + 2) & 7) | (__float_as_uint(y) >> 28 & 8)) << e % 8 * 4;
  }
  return words[0] | u64(words[1]) << 32;
}

template <int Count>
__device__ inline void store_nibbles(const Strip& s, const float (&x)[Count]) {
  u64 codes = encode_fp4(x);
#pragma unroll 1
  for (int e = 0; e < Count; e++) {
    if (s.wants(e)) store_nibble(2 * s.base + s.first + s.offset(e), codes >> 4 * e & 15);
  }
}

// store_strip rounds each value once. Only a double may be stored as f64.
template <class T, int Count>
__device__ __noinline__ void store_strip(int type, Strip s, Values<T, Count> x) {
  if constexpr (std::is_same_v<T, double>) {
    if (type == F64) {
      u64 wide[Count];
      EACH(e, Count) wide[e] = __double_as_longlong(x[e]);
      return deposit<u64>(s, wide);
    }
  }
  u32 codes[Count];
  if (type == F32) {
    EACH(e, Count) codes[e] = __float_as_uint(float(x[e]));
  } else if (type == I32 || type == I8) {
    EACH(e, Count) codes[e] = round_to_integer(x[e], type == I8 ? 127 : 0x7fffffff);
  } else {
    float y[Count];
    EACH(e, Count) y[e] = to_odd(x[e]);
    if (type == BF16) EACH(e, Count) codes[e] = Bf16Out::encode(y[e]);
    else if (type == F16) EACH(e, Count) codes[e] = F16Out::encode(y[e]);
    else if (type == E4M3) EACH(e, Count) codes[e] = encode_fp8<E4M3>(y[e]);
    else if (type == E5M2) EACH(e, Count) codes[e] = encode_fp8<E5M2>(y[e]);
    else return store_nibbles(s, y);
  }
  if (type == F32 || type == I32) deposit<u32>(s, codes);
  else if (type == BF16 || type == F16) deposit<u16>(s, codes);
  else deposit<u8>(s, codes);
}

// load reads element i of an array.
template <class T>
__device__ inline T load(int type, i64 base, i64 i) {
  return load_strip<T, 1>(type, {base, i, 0, 0, 1})[0];
}

template <class T>
__device__ inline void store(int type, i64 base, i64 i, T x) {
  store_strip<T, 1>(type, {base, i, 0, 0, 1}, {{x}});
}
