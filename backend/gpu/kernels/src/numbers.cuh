// The number formats, in plain arithmetic that any GPU has. backend/number.go is their definition.
#pragma once
#include "arguments.cuh"

constexpr u32 infinity_bits = 0x7f800000, nan_bits = 0x7fffffff;

// The portable GEMM moves a complex element whole.
constexpr Type C32 = Type(4), C64 = Type(5);

__device__ constexpr int bits_of(int type) {
  return type == C64 ? 128 : type == F64 || type == C32 ? 64 : type == F32 ? 32 : type == F16 || type == BF16 ? 16 : type == E2M1 ? 4 : 8;
}

// keep holds a value in a register. The compiler would otherwise work it out anew at each use, or far ahead of it.
template <class T>
__device__ inline void keep([[maybe_unused]] T& x) {
#ifdef __CUDACC__
  if constexpr (sizeof x == 8) asm volatile("" : "+l"(x));
  else asm volatile("" : "+r"(x));
#endif
}

__device__ inline float power_of_two(int exponent) { return __uint_as_float(u32(127 + exponent) << 23); }

// A format narrower than bf16. Its codes above Largest are infinity, if it has one, and then NaN.
template <int ExponentBits, int FractionBits, u32 Largest, bool HasInfinity, bool Saturates>
struct Minifloat {
  static constexpr int bias = (1 << (ExponentBits - 1)) - 1, dropped = 23 - FractionBits;
  static constexpr u32 sign = 1 << (ExponentBits + FractionBits);

  __device__ static float decode(u32 code) {
    u32 size = code & (sign - 1);
    u32 bits = __float_as_uint(__uint_as_float(size << dropped) * power_of_two(127 - bias));
    if (size > Largest) bits = HasInfinity && size == Largest + 1 ? infinity_bits : nan_bits;
    return __uint_as_float(bits | (code & sign) << (31 - ExponentBits - FractionBits));
  }

  __device__ static u32 encode(float x) {
    if (x != x) return sign - 1;
    u32 bits = __float_as_uint(fabsf(x)), code;
    if (fabsf(x) < power_of_two(1 - bias)) {
      code = u32(rintf(fabsf(x) * power_of_two(bias - 1 + FractionBits)));
    } else {
      code = ((bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped) - ((127 - bias) << FractionBits);
    }
    return min(code, Saturates ? Largest : Largest + 1) | (__float_as_uint(x) >> 31) * sign;
  }
};

using Half = Minifloat<5, 10, 0x7bff, true, false>;
using Fp8E4 = Minifloat<4, 3, 0x7e, false, true>;
using Fp8E5 = Minifloat<5, 2, 0x7b, true, true>;
using Fp4 = Minifloat<2, 1, 7, false, true>;

__device__ inline float decode_ue8m0(u32 code) { return __uint_as_float(code == 255 ? nan_bits : code ? code << 23 : 0x400000); }

__device__ inline u32 encode_bf16(float x) {
  u32 bits = __float_as_uint(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// to_odd narrows x so that rounding the result again is the same as rounding x once.
__device__ inline float to_odd(float x) { return x; }
__device__ inline float to_odd(double x) {
  float near = float(x);
  if (near == x || x != x) return near;
  return __uint_as_float((__float_as_uint(near) - (fabs(double(near)) > fabs(x))) | 1);
}

// Callers' addresses may have any alignment, and a misaligned access would be a fault.
template <class T>
__device__ inline T read_at(i64 address) {
  if (address % sizeof(T) == 0) return *reinterpret_cast<const T*>(address);
  u64 bits = 0;
  for (int i = sizeof(T) - 1; i >= 0; i--) bits = bits << 8 | reinterpret_cast<const u8*>(address)[i];
  return T(bits);
}

template <class T>
__device__ inline void write_at(i64 address, T bits) {
  if (address % sizeof(T) == 0) {
    *reinterpret_cast<T*>(address) = bits;
    return;
  }
  for (int i = 0; i < int(sizeof(T)); i++) reinterpret_cast<u8*>(address)[i] = u8(u64(bits) >> 8 * i);
}

__device__ inline void write_nibble(i64 nibble, u32 code) {
  volatile u8* byte = reinterpret_cast<volatile u8*>(nibble >> 1);
  int shift = (nibble & 1) * 4;
  *byte = (*byte & ~(15 << shift)) | code << shift;
}

// Any other thread may be storing the other half of the byte. There are no atomics on bytes, and one on
// the word around it could reach past the end of the caller's memory, so each byte takes one of these locks.
// A lane gives its lock back in the turn in which it took it, and the vote keeps the compiler from putting that off. So lanes
// that run in lockstep never wait on each other.
__device__ u32 nibble_locks[4096];

__device__ inline void store_nibble(i64 nibble, u32 code) {
  u32* lock = &nibble_locks[(nibble >> 1) % 4096];
  u32 storing = __activemask();
  for (bool stored = false; __any_sync(storing, !stored);) {
    if (stored || atomicExch(lock, 1) != 0) continue;
    __threadfence();
    write_nibble(nibble, code);
    __threadfence();
    atomicExch(lock, 0);
    stored = true;
  }
}
