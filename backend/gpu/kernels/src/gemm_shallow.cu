#include "gemm_shallow.cuh"

extern "C" __global__ void __launch_bounds__(shallow_threads, PER_SM) NAME(const __grid_constant__ ShallowGemm g) {
  extern __shared__ __align__(128) u8 shared[];
  ShallowBlock<LOOP, CORE, ROWS, COLS, shallow_threads>(g, shared).run();
}
