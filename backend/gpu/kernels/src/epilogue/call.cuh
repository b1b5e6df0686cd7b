// A whole call as the epilogue kernels see it, and the arithmetic of docs/semantics.md on one element.
#pragma once
#include "../matrix.cuh"

template <class T>
__device__ Complex<T> coefficient(const Call& call, const Coefficient& c, i64 b, u32 row) {
  if (!c.data) return {T(c.re), T(c.im)};
  i64 base = locate(c.data, c.indirect, c.stride, b), i = i64(c.is_vector ? row : 0) << call.complex_scale;
  return {load<T>(call.scale_type, base, i), call.complex_scale ? load<T>(call.scale_type, base, i + 1) : 0};
}

// times is c·x, where a c of 0 hides a NaN in x.
template <class T>
__device__ inline Complex<T> times(const Call& call, Complex<T> c, Complex<T> x) {
  if (c.re == 0 && c.im == 0) return {0, 0};
  return call.complex_scale ? c * x : Complex<T>{c.re * x.re, c.re * x.im};
}

__device__ inline float quick_exp(float x) { return __expf(x); }
__device__ __noinline__ inline double quick_exp(double x) { return exp(x); }
__device__ inline float quick_inverse(float x) { return __fdividef(1, x); }
__device__ __noinline__ inline double quick_inverse(double x) { return 1 / x; }

template <class T>
__device__ inline T gelu_odds(T x) {
  return quick_exp(T(-1.5957691216057308) * x * (1 + T(0.044715) * x * x));
}

// gelu(x) is x times this. The logistic form of ½(1 + tanh) does not cancel for negative x.
template <class T>
__device__ inline T gelu_gate(T x) {
  return quick_inverse(1 + gelu_odds(x));
}

template <class T>
__device__ inline T gelu_slope(T x) {
  T odds = gelu_odds(x), gate = quick_inverse(1 + odds), bend = gate * odds * gate;
  return bend > 0 ? gate + bend * x * T(1.5957691216057308) * (1 + T(3 * 0.044715) * x * x) : gate;
}
