// What the three GEMMs share. Each multiplies rows of depth that are aligned to 16 bytes, and sums
// every element in one fixed order, so that its bits do not depend on the sizes around it.
#pragma once
#include "numbers.cuh"

struct Rows {
  i64 data, count, pitch, stride;  // the last two in bytes

  // Past the last row it gives the last again, whose products are not stored.
  __device__ i64 row(i64 batch, i64 i) const { return data + batch * stride + min(i, count - 1) * pitch; }
};

// D = alpha·A·Bᵀ + bias, with D in column order. The bias has D's type.
struct Gemm {
  Rows a, b;
  i64 depth, batches;
  i64 d, d_type, ld, stride, bias, bias_stride;
  double alpha;
};

// A Tile is a block's part of D. Neighbouring blocks share their rows of A and B in the L2 cache.
struct Tile {
  i64 row, col;

  __device__ Tile(const Gemm& g, u32 index, int rows, int cols) {
    constexpr u32 band = 16;
    u32 down = (g.a.count + rows - 1) / rows, across = (g.b.count + cols - 1) / cols;
    u32 first = index / (band * down) * band, within = index % (band * down), width = min(across - first, band);
    row = i64(within / width) * rows, col = i64(first + within % width) * cols;
  }
};

// Integer sums are stored as they are.
template <class T>
__device__ inline T scale_and_bias(T alpha, T sum, T bias) {
  return fma(alpha, sum, bias);
}
__device__ inline int scale_and_bias(int, int sum, int) { return sum; }
