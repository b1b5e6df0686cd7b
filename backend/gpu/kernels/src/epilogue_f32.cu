// Each precision is a module of its own, so that a program compiles only the one that it uses.
#include "passes.cuh"

extern "C" __global__ void __launch_bounds__(256, 2) epilogue_f32(const __grid_constant__ Call call) { run_epilogue<float, pass_count<float>, false>(call); }
extern "C" __global__ void __launch_bounds__(256, 3) sum_rows_f32(const __grid_constant__ Call call) { sum_rows<float, pass_count<float>>(call); }
extern "C" __global__ void __launch_bounds__(256, 3) pack_f32(const __grid_constant__ Pack p) { pack<float, pass_count<float>>(p); }
extern "C" __global__ void __launch_bounds__(256, 2) generic_f32(const __grid_constant__ Call call) { run_epilogue<float, 4, true>(call); }
