// The kernels around the general epilogue. The generic one multiplies too, and then needs no scratch memory and no size from the host.
#pragma once
#include "arguments_decoding.cuh"
#include "epilogue/general.cuh"

// A thread has this many elements of a tile, except in the generic kernel.
template <class T>
constexpr int pass_count = pass_tile_bytes / sizeof(T) / lanes;

// multiply_tile sums one part, real or imaginary, of a square tile's products. Integer sums are unsigned so that they wrap.
template <class Element, class Sum, class T>
__device__ Values<T, 4> multiply_tile(const Factor& a, const Factor& b, i64 row, i64 col, int part) {
  __shared__ Sum rows[tile][tile + 1], cols[tile][tile + 1];
  int complex = a.matrix.view.complex;
  Sum sums[4] = {};
  for (i64 j = 0; j < a.depth() << complex; j += tile) {
    __syncthreads();
#pragma unroll 1
    for (int o = LANE; o < tile; o += lanes) {
      rows[o][ROW_IN_TILE] = Sum(Element(a.packed<T>(((row + o) << complex) + part, j + ROW_IN_TILE)));
      cols[o][ROW_IN_TILE] = Sum(Element(b.packed<T>(col + o, j + ROW_IN_TILE)));
    }
    __syncthreads();
#pragma unroll 4
    for (int step = 0; step < tile; step++) EACH(e, 4) sums[e] += rows[ROW_IN_TILE][step] * cols[LANE + e * lanes][step];
  }
  return {{T(Element(sums[0])), T(Element(sums[1])), T(Element(sums[2])), T(Element(sums[3]))}};
}

// A group's sizes are in device memory, where the host could not check them.
__device__ inline bool sizes_agree(const Call& call, i64 batch) {
  Matrix a(call.a, batch), b(call.b, batch), c(call.c, batch), d(call.d, batch);
  i64 depth = call.is_transform ? d.cols : b.rows;
  return u64(d.rows | d.cols | depth) < 1u << 31 && a.rows == d.rows && a.cols == depth && (call.is_transform || b.cols == d.cols) &&
         (!c.base || (c.rows == d.rows && c.cols == d.cols));
}

// sum_index is the place of an element's sum in scratch memory.
__device__ inline i64 sum_index(const Call& call, i64 batch, i64 i, i64 j) {
  const Window& w = call.window;
  return (batch - w.batches.first) * call.sums_stride + (j - w.cols.first) * call.sums_ld + ((i - w.rows.first) << call.a.complex);
}

template <class T, int Count, bool Generic>
__device__ inline auto sums_of(const Epilogue<T, Count, Generic>& f, const MatrixTile<T, Count>& place) {
  const Call& call = f.call;
  typename Epilogue<T, Count, Generic>::Parts x = {};
#pragma unroll 1
  for (int part = 0; part <= (Generic ? call.a.complex : 0); part++) {
    Values<T, Count> sums = {};
    if (call.sums) {
      sums = place.load(call.sum_type, {call.sums, sum_index(call, f.batch, place.i(), place.j(0)) + part, lanes * call.sums_ld, 4 * lanes * call.sums_ld, place.wanted});
    } else if constexpr (Generic) {
      Factor a(call.a, f.batch, true), b(call.b, f.batch, false);
      if (call.alpha.data || call.alpha.re != 0 || call.alpha.im != 0) {
        sums = call.sum_type == I32 ? multiply_tile<int, u32, T>(a, b, place.row, place.col, part) : multiply_tile<T, T, T>(a, b, place.row, place.col, part);
      }
    }
    if (part) x.im = sums;
    else x.re = sums;
  }
  return x;
}

// A job is some tiles that lie side by side, and so share what their rows need. If D's rows are summed and a job has only part of
// them, it leaves its totals in place of its first column of sums, for sum_rows.
template <class T, int Count, bool Generic, bool Transforms = false>
__device__ void run_epilogue(const Call& call) {
  const Window& w = call.window;
  for (i64 b = blockIdx.y; b < w.batches.count; b += gridDim.y) {
    Epilogue<T, Count, Generic> f(call, w.batches.first + b);
    bool grouped = call.d.rows_array;
    if (grouped && !sizes_agree(call, f.batch)) continue;
    u32 row_end = grouped ? f.rows : w.rows.first + w.rows.count, col_end = grouped ? f.cols : w.cols.first + w.cols.count;
    u32 down = (row_end - u32(w.rows.first) + tile - 1) / tile, width = call.cols_per_job;
    if (down == 0) continue;
    for (u32 job = blockIdx.x;; job += gridDim.x) {
      u32 strip = job / down, row = w.rows.first + job % down * tile;
      i64 first = w.cols.first + i64(strip) * width;
      if (strip > 0 && first >= col_end) break;
      f.row_sum = 0;
      for (u32 col = first; col < min(u32(first) + width, col_end); col += lanes * Count) {
        MatrixTile<T, Count> place(row, col, row_end, col_end, call.fill);
        if constexpr (!Transforms) f.write(place, sums_of(f, place));
        else f.transform(place);
      }
      if (Transforms || !(call.epilogue & SUMS_D)) continue;
      T sum = f.sum_lanes(f.row_sum);
      if (LANE != 0 || row + ROW_IN_TILE >= row_end) continue;
      if (width < col_end) reinterpret_cast<T*>(call.sums)[sum_index(call, f.batch, row + ROW_IN_TILE, first)] = sum;
      else Matrix(call.bias, f.batch).set(row + ROW_IN_TILE, sum);
    }
    if (!Transforms) f.publish_amaxes();
  }
}

// sum_rows writes a bias gradient. With SUMS_D it adds the totals of the epilogue's jobs, and otherwise the rows of A, which
// stands for either factor.
template <class T, int Count>
__device__ void sum_rows(const Call& call) {
  const Window& w = call.window;
  for (i64 b = w.batches.first + blockIdx.y; b < w.batches.first + w.batches.count; b += gridDim.y) {
    Factor factor(call.a, b, true);
    u32 row = w.rows.first + blockIdx.x * tile, i = row + ROW_IN_TILE, row_end = w.rows.first + w.rows.count;
    T sum = 0;
    if (call.epilogue & SUMS_D) {
      for (i64 j = LANE * call.cols_per_job; j < w.cols.count && i < row_end; j += lanes * call.cols_per_job) {
        sum += reinterpret_cast<const T*>(call.sums)[sum_index(call, b, i, j)];
      }
    } else {
      Layout layout = factor.matrix;
      for (u32 col = 0; col < factor.depth(); col += lanes * Count) {
        MatrixTile<T, Count> place(row, col, row_end, factor.depth());
        Values<T, Count> x = place.load(layout);
        if (factor.scales.varies_with_depth()) EACH(e, Count) if (place.wants(e)) x[e] *= factor.scales.at(i, place.j(e));
        EACH(e, Count) sum += x[e];
      }
    }
    sum = Epilogue<T, Count, false>::sum_lanes(sum);
    if (LANE == 0 && i < row_end) Matrix(call.bias, b).set(i, call.epilogue & SUMS_D ? sum : sum * factor.outer_scale(i));
  }
}

// pack writes a factor as rows of depth, which are the columns of its tiles. A real factor comes as B would. A complex one
// changes its shape, and goes an element at a time.
template <class T, int Count>
__device__ void pack(const Pack& p) {
  u32 down = (p.depth + tile - 1) / tile, row = blockIdx.x % down * tile, first = blockIdx.x / down * pack_block_rows;
  for (i64 b = blockIdx.y; b < p.batches.count; b += gridDim.y) {
    Factor factor(p.from, p.batches.first + b, p.is_a);
    Layout layout = factor.matrix;
    for (u32 col = first; col < min(first + pack_block_rows, u32(p.rows.count)); col += lanes * Count) {
      MatrixTile<T, Count> to(row, col, p.depth, p.rows.count);
      Values<T, Count> x = {};
      if (p.from.complex) {
#pragma unroll 1
        for (int e = 0; e < Count; e++) {
          T value = to.wants(e) ? factor.packed<T>(p.rows.first + to.j(e), to.i()) : 0;
          EACH(other, Count) x[other] = other == e ? value : x[other];
        }
      } else {
        MatrixTile<T, Count> from(row, p.rows.first + col, factor.depth(), min(factor.outer(), p.rows.first + p.rows.count));
        x = from.load(layout);
        if (factor.scales.varies_with_depth()) from.apply_block_scales(factor.scales, x), from.clear_unwanted(x);
      }
      store_strip(p.type, {p.to, b * p.stride + to.j(0) * p.ld + to.i(), lanes * p.ld, 4 * lanes * p.ld, to.wanted}, x);
    }
  }
}
