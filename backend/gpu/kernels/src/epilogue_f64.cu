// Each precision is a module of its own, so that a program compiles only the one that it uses.
#include "passes.cuh"

constexpr int count = pass_tile_bytes / sizeof(double) / lanes;

extern "C" __global__ void __launch_bounds__(256, 3) epilogue_f64(const __grid_constant__ Call call) { run_epilogue<double, count, false>(call); }
extern "C" __global__ void __launch_bounds__(256, 4) sum_rows_f64(const __grid_constant__ Call call) { sum_rows<double, count>(call); }
extern "C" __global__ void __launch_bounds__(256, 4) pack_f64(const __grid_constant__ Pack p) { pack<double, count>(p); }
extern "C" __global__ void __launch_bounds__(256, 2) generic_f64(const __grid_constant__ Call call) { run_epilogue<double, 4, true>(call); }
