// The epilogue inside a GEMM: docs/semantics.md's arithmetic, from f32 sums to what D gets.
#pragma once
#include "../matrix.cuh"
#include "../sync.cuh"
#include "activation.cuh"

// A TileEpilogue knows no layout. A Place loads and stores a thread's values of any term, in groups of four, and says whether
// all the groups have the same values of a term. Complex values alternate their parts.
template <bool IsComplex>
class TileEpilogue {
  const Output& o;
  Complex<float> alpha = value(o.alpha), beta = value(o.beta);
  u32 left = o.epilogue & (BIAS | RELU | GELU | AUX);  // what one multiply-add does not do
  float bias[4] = {-0.f, -0.f, -0.f, -0.f};

  enum { ZERO_ALPHA = 1 << 16, READS_C = 1 << 17 };

  __device__ static Complex<float> value(const Coefficient& c) {
    if (!c.data) return {float(c.re), float(c.im)};
    return {load_global(c.data), IsComplex ? load_global(c.data + 4) : 0};
  }

  // add_scaled adds c·x to y.
  template <int Size>
  __device__ static void add_scaled(float (&y)[Size], Complex<float> c, const float (&x)[Size]) {
    for (int i = 0; i < Size; i++) y[i] = fma(c.re, x[i], y[i]);
    if constexpr (IsComplex) {
      for (int i = 0; i < Size; i++) y[i] = fma(i % 2 ? c.im : -c.im, x[i ^ 1], y[i]);
    }
  }

  template <class Place, int Size>
  __device__ void do_the_rest(const Place& place, float (&y)[Size]) const {
    float term[Size];
    if (left & READS_C) place.load(o.c, term), add_scaled(y, beta, term);
    if (!IsComplex && left & RELU) {
      for (float& x : y) x = x < 0 ? 0 : x;
    } else if (!IsComplex && left & GELU) {
      if (left & AUX) place.store(o.aux, y);
      for (float& x : y) x = gelu(x);
    }
  }

 public:
  // The whole warp must come here. Its votes keep the branches uniform.
  template <class Place>
  __device__ TileEpilogue(const Output& o, const Place& place) : o(o) {
    auto is_zero = [](Complex<float> c) { return __all_sync(all_lanes, c.re == 0 && c.im == 0); };
    left |= (is_zero(alpha) ? ZERO_ALPHA : 0) | (is_zero(beta) ? 0 : READS_C);
    if (left & BIAS && place.repeats(o.bias)) place.load(o.bias, bias), left &= ~BIAS;
  }

  // A plain epilogue needs no place.
  __device__ bool is_plain() const { return !left; }

  __device__ float4 plain(float4 sums) const {
    float x[4] = {sums.x, sums.y, sums.z, sums.w}, y[4] = {bias[0], bias[1], bias[2], bias[3]};
    add_scaled(y, alpha, x);
    return {y[0], y[1], y[2], y[3]};
  }

  // The order of the roundings is the same for every place, and in the wgmma GEMM.
  template <class Place, int Size>
  __device__ void apply(const Place& place, float (&x)[Size]) const {
    float y[Size];
    for (int i = 0; i < Size; i++) y[i] = bias[i % 4];
    if (left & BIAS) place.load(o.bias, y);
    if (left & ZERO_ALPHA) {
      for (float& sum : x) sum = 0;
    }
    add_scaled(y, alpha, x);
    if (left) do_the_rest(place, y);
    for (int i = 0; i < Size; i++) x[i] = y[i];
  }
};
