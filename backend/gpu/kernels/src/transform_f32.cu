#include "passes.cuh"

extern "C" __global__ void __launch_bounds__(256, 3) transform_f32(const __grid_constant__ Call call) { run_epilogue<float, pass_count<float>, false, true>(call); }
extern "C" __global__ void __launch_bounds__(256, 3) complex_transform_f32(const __grid_constant__ Call call) { run_epilogue<float, pass_count<float> / 2, true, true>(call); }
