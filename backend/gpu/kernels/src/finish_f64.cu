// Each precision is a module of its own, so that a program compiles only the one that it uses.
#include "finish.cuh"

extern "C" __global__ void __launch_bounds__(256, 2) finish_f64(const __grid_constant__ Call call) { finish<double, false>(call); }
extern "C" __global__ void __launch_bounds__(256, 2) fused_f64(const __grid_constant__ Call call) { finish<double, true>(call); }
extern "C" __global__ void sum_factor_f64(const __grid_constant__ Call call) { sum_factor<double>(call); }
