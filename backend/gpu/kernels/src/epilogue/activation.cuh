// GELU inside a GEMM, by the hardware's exponential and reciprocal.
#pragma once
#include "../numbers.cuh"

constexpr float gelu_linear = 1.5957691216057308f, gelu_cubic = 0.044715f;

// GELU is x times a gate, 1 / (1 + odds). That logistic form of ½(1 + tanh) does not cancel for negative x.
struct QuickGate {
  float odds, gate;

  __device__ QuickGate(float x) {
    constexpr float exponent = -gelu_linear * 1.4426950408889634f;
    float power = x * fma(x * x, exponent * gelu_cubic, exponent);
#ifdef __CUDACC__
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(odds) : "f"(power));
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(gate) : "f"(1 + odds));
#else  // the emulated GPU
    odds = exp2f(power), gate = 1 / (1 + odds);
#endif
  }
};

__device__ inline float gelu(float x) { return x * QuickGate(x).gate; }

#if __CUDA_ARCH__ >= 900
// Beyond ±10 the slope is 0 or 1, and the exponential would overflow.
__device__ inline float quick_gelu_slope(float x) {
  asm("min.NaN.xorsign.abs.f32 %0, %0, 0f41200000;" : "+f"(x));
  auto [odds, gate] = QuickGate(x);
  return gate * fma(odds * gate, x * fma(x * x, 3 * gelu_cubic * gelu_linear, gelu_linear), 1.f);
}
#endif
