// Each precision is a module of its own, so that a program compiles only the one that it uses.
#include "passes.cuh"

extern "C" __global__ void __launch_bounds__(256, 2) epilogue_f64(const __grid_constant__ Call call) { run_epilogue<double, pass_count<double>, false>(call); }
extern "C" __global__ void __launch_bounds__(256, 3) sum_rows_f64(const __grid_constant__ Call call) { sum_rows<double, pass_count<double>>(call); }
extern "C" __global__ void __launch_bounds__(256, 3) pack_f64(const __grid_constant__ Pack p) { pack<double, pass_count<double>>(p); }
extern "C" __global__ void __launch_bounds__(256, 2) generic_f64(const __grid_constant__ Call call) { run_epilogue<double, 4, true>(call); }
