// The f64 tensor cores of Hopper. Their products of f32 values are exact.
#pragma once

#ifdef __CUDACC__  // the emulated GPU has its own
__device__ inline void mma_f64(double* d, const double* sixteen, const double* eight) {
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
      : "d"(sixteen[0]), "d"(sixteen[1]), "d"(sixteen[2]), "d"(sixteen[3]), "d"(eight[0]), "d"(eight[1]));
}
#endif
