#include "gemm_deep.cuh"

using Block = DeepBlock<CORE, ROWS, COLS>;

extern "C" __global__ void __launch_bounds__(deep_threads, PER_SM) NAME(const __grid_constant__ DeepGemm g) {
  extern __shared__ __align__(128) u8 shared[];
  Block(g, shared).run();
}

#define JOINED(a, b) a##b
#define COMBINE(name) JOINED(name, _combine)

extern "C" __global__ void __launch_bounds__(deep_threads) COMBINE(NAME)(const __grid_constant__ DeepParts g) { Block::combine(g); }
