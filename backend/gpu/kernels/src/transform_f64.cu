#include "passes.cuh"

extern "C" __global__ void __launch_bounds__(256, 3) transform_f64(const __grid_constant__ Call call) { run_epilogue<double, pass_count<double>, false, true>(call); }
extern "C" __global__ void __launch_bounds__(256, 3) complex_transform_f64(const __grid_constant__ Call call) { run_epilogue<double, pass_count<double> / 2, true, true>(call); }
