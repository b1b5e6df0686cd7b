// Each precision is a module of its own, so that a program compiles only the one that it uses.
#include "finish.cuh"

extern "C" __global__ void __launch_bounds__(256, 3) finish_f32(const __grid_constant__ Call call) { finish<float, false>(call); }
extern "C" __global__ void __launch_bounds__(256, 2) fused_f32(const __grid_constant__ Call call) { finish<float, true>(call); }
extern "C" __global__ void sum_factor_f32(const __grid_constant__ Call call) { sum_factor<float>(call); }
