// GELU inside a GEMM, by the hardware's exponential and reciprocal.
#pragma once
#include "../numbers.cuh"

constexpr float gelu_linear = 1.5957691216057308f, gelu_cubic = 0.044715f;

// The logistic form of ½(1 + tanh) does not cancel for negative x.
__device__ inline float gelu(float x) { return __fdividef(x, 1 + __expf(-gelu_linear * x * (1 + gelu_cubic * x * x))); }
