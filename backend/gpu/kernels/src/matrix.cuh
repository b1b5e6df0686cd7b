// Addressing: orders, transposes, batches and complex parts. backend/matrix.go is its definition.
#pragma once
#include "scales.cuh"
#include "strip.cuh"

template <class T>
struct Complex {
  T re, im;
};

template <class T>
__device__ inline Complex<T> operator*(Complex<T> a, Complex<T> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

__device__ __noinline__ inline i64 tiled_index(int order, i64 ld, u32 r, u32 c) {
  i64 group = c / 32 * ld;
  u32 col = c % 32;
  if (order == COL32) return group + i64(r) * 32 + col;
  if (order == COL4) return group + i64(r / 8) * 256 + (r % 2 * 128 + col / 8 * 32 + col % 8 / 4 * 16 + r % 8 / 2 * 4 + col % 4);
  return group + i64(r / 32) * 1024 + (((r % 8 / 2 * 4 + r % 32 / 8) * 2 + r % 2) * 32 + col);
}

__device__ __noinline__ inline i64 integer_at(i64 array, i64 wide, i64 b) {
  return wide ? read_at<i64>(array + 8 * b) : read_at<int>(array + 4 * b);
}

// One matrix of a batch. Its sizes and indices are those of op(matrix).
struct Matrix {
  const View& view;
  i64 base, first, rows, cols, ld;

  __device__ Matrix(const View& v, i64 b) : view(v), base(v.data), first(b * v.stride), rows(v.rows), cols(v.cols), ld(v.ld) {
    if (v.data && v.indirect) base = integer_at(v.data, true, b);
    if (v.data && v.rows_array) {
      rows = integer_at(v.rows_array, v.wide_sizes, b);
      cols = integer_at(v.cols_array, v.wide_sizes, b);
      ld = integer_at(v.ld_array, v.wide_ld, b);
    }
    if (v.transposed) {
      i64 stored_rows = rows;
      rows = cols, cols = stored_rows;
    }
  }

  __device__ i64 index(u32 i, u32 j) const {
    u32 r = view.transposed ? j : i, c = view.transposed ? i : j;
    if (view.order > ROW) return first + tiled_index(view.order, ld, r, c);
    return first + (view.order == COL ? r + c * ld : r * ld + c);
  }

  template <class T>
  __device__ Complex<T> at(u32 i, u32 j) const {
    i64 k = index(i, j) << interleaved();
    Complex<T> x = {load<T>(view.type, base, k), 0};
    if (view.complex) x.im = load<T>(view.type, base + view.plane, k + interleaved());
    if (view.conjugated) x.im = -x.im;
    return x;
  }

  // set writes an element of a real vector.
  template <class T>
  __device__ void set(u32 i, T x) const {
    store<T>(view.type, base, first + i, x);
  }

  __device__ bool runs_across() const { return (view.order != COL) != bool(view.transposed); }
  __device__ int interleaved() const { return view.complex && !view.plane; }
};

// A factor of the product, as rows of depth: op(A), or op(B) transposed.
struct Factor {
  Matrix matrix;
  bool is_a;
  Scales scales;

  __device__ Factor(const View& v, i64 b, bool is_a) : matrix(v, b), is_a(is_a), scales(v.scales, b, outer(), depth()) {}

  __device__ i64 outer() const { return is_a ? matrix.rows : matrix.cols; }
  __device__ i64 depth() const { return is_a ? matrix.cols : matrix.rows; }

  // outer_scale is the part of the scaling that can wait until after the sum.
  __device__ float outer_scale(u32 o) const { return scales.varies_with_depth() ? 1 : scales.at(o, 0); }

  // packed is an element of the real factor that the multiply sees, and 0 past its edge. A complex
  // element takes two steps of depth, and one of A takes two rows too: (re, −im) and (im, re).
  template <class T>
  __device__ T packed(i64 o, i64 j) const {
    int complex = matrix.view.complex, row_part = is_a & complex & o, depth_part = complex & j;
    o >>= is_a & complex, j >>= complex;
    if (o >= outer() || j >= depth()) return 0;
    Complex<T> x = matrix.at<T>(is_a ? o : j, is_a ? j : o);
    if (row_part == depth_part) return scales.varies_with_depth() ? x.re * T(scales.at(o, j)) : x.re;
    return is_a && depth_part ? -x.im : x.im;
  }
};
