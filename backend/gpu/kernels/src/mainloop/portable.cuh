// The portable GEMM's main loops. Each adds the products of two panels to a tile of Side × Side, in an order of depth that
// is the same for every Side. A warp has whole columns or, on tensor cores, half of each.
#pragma once
#include "../loader/portable_panel.cuh"
#include "../matrix.cuh"
#include "mma.cuh"

template <Type Core>
using PartOf = std::conditional_t<Core == I8, int, std::conditional_t<Core == F64 || Core == C64, double, float>>;

template <Type Core>
using SumOf = std::conditional_t<Core == C32 || Core == C64, Complex<PartOf<Core>>, PartOf<Core>>;

template <class T>
__device__ inline T multiply_add(T x, T y, T sum) {
  return fma(x, y, sum);
}

template <class T>
__device__ inline Complex<T> multiply_add(Complex<T> x, Complex<T> y, Complex<T> sum) {
  return {fma(-x.im, y.im, fma(x.re, y.re, sum.re)), fma(x.im, y.re, fma(x.re, y.im, sum.im))};
}

// A word has four steps of int8.
__device__ inline int multiply_add(int x, int y, int sum) { return __dp4a(x, y, sum); }

// Plain multiply-adds. A thread has every sixteenth row, and every other column of its warp's.
template <Type Core, int Side>
class FmaLoop {
  using Panel = PortablePanel<Core, Side>;
  using Sum = SumOf<Core>;
  static constexpr int each = Side / 16;
  struct alignas(piece_bytes) Piece {
    Sum step[piece_bytes / sizeof(Sum)];
  };

  u32 row = threadIdx.x % 16, col = threadIdx.x / 32 * 2 * each + threadIdx.x / 16 % 2;
  u32 own_a = Panel::offset(row, 0), own_b = Panel::offset(col, 0);
  Sum sums[each][each] = {};

 public:
  static constexpr bool has_async_copies = false;

  __device__ FmaLoop() { keep(own_a), keep(own_b); }

  // A warp rests if the tile has none of its columns.
  __device__ void multiply(Panel& a, Panel& b, int pieces, int cols) {
    if (int(col) >= cols) return;
#pragma unroll(Side == 32 ? 8 : 2)
    for (int piece = 0; piece < pieces; piece++) {
      Piece rows[each];
      for (int r = 0; r < each; r++) rows[r] = a.template at<Piece>(own_a ^ piece * piece_bytes, 16 * r);
#pragma unroll
      for (int c = 0; c < each; c++) {
        Piece column = b.template at<Piece>(own_b ^ piece * piece_bytes, 2 * c);
#pragma unroll
        for (int i = 0; i < int(piece_bytes / sizeof(Sum)) * each; i++) {
          sums[c][i % each] = multiply_add(rows[i % each].step[i / each], column.step[i / each], sums[c][i % each]);
        }
      }
    }
  }

  template <class Visit>
  __device__ void each_sum(Visit visit) const {
#pragma unroll
    for (int i = 0; i < each * each; i++) visit(row + i % each * 16, col + i / each * 2, sums[i / each][i % each]);
  }
};

// The sums of a loop on tensor cores, whose warps stand two down and four across.
template <class Sum, int Side>
struct MmaSums {
  static constexpr int high = Side / 2 / 16, wide = Side / 4 / 8;
  u32 lane = threadIdx.x % 32, first_row = threadIdx.x / 32 % 2 * 16 * high, first_col = threadIdx.x / 64 * 8 * wide;
  Sum sums[high][wide][4] = {};

  __device__ u32 row(int r, int i) const { return first_row + 16 * r + i / 2 * 8 + lane / 4; }
  __device__ u32 col(int c, int i) const { return first_col + 8 * c + lane % 4 * 2 + i % 2; }

  template <class Visit>
  __device__ void each_sum(Visit visit) const {
#pragma unroll
    for (int i = 0; i < high * wide * 4; i++) {
      int r = i / (4 * wide), c = i / 4 % wide;
      visit(row(r, i % 4), col(c, i % 4), sums[r][c][i % 4]);
    }
  }
};

template <Type Core, int Side>
class MmaLoop : public MmaSums<SumOf<Core>, Side> {
  using Panel = PortablePanel<Core, Side>;
  using Base = MmaSums<SumOf<Core>, Side>;
  using Base::first_col, Base::first_row, Base::high, Base::lane, Base::sums, Base::wide;

  u32 own_a = Panel::offset(first_row + lane % 16, lane / 16), own_b = Panel::offset(first_col + lane % 8, lane / 8);

 public:
  static constexpr bool has_async_copies = true;

  __device__ MmaLoop() { keep(own_a), keep(own_b); }

  __device__ void multiply(Panel& a, Panel& b, int pieces, int) {
#pragma unroll
    for (int piece = 0; piece < Panel::row_pieces; piece += 4) {
      if (piece % 8 == 0 && piece >= pieces) break;
      u32 cols[wide][4], rows[4];
      for (int c = 0; c < wide; c++) load_matrices(cols[c], shared_address(b.memory) + Panel::plus(own_b, 8 * c, piece));
#pragma unroll
      for (int i = 0; i < 2 * high; i++) {
        load_matrices(rows, shared_address(a.memory) + Panel::plus(own_a, i % high * 16, piece + i / high * 2));
        for (int c = 0; c < wide; c++) mma<Core>(sums[i % high][c], rows, cols[c] + i / high * 2);
      }
    }
  }
};

// Hopper's f64 tensor cores. A lane has two neighbouring pieces of each eight, which
// spreads its loads over all banks.
template <Type Core, int Side>
struct DoubleMmaLoop : MmaSums<SumOf<Core>, Side> {
  using Panel = PortablePanel<Core, Side>;
  using Base = MmaSums<SumOf<Core>, Side>;
  using Base::first_col, Base::first_row, Base::high, Base::lane, Base::sums, Base::wide;
  struct alignas(piece_bytes) Piece {
    double step[2];
  };

  u32 own_a = Panel::offset(first_row + lane / 4, lane % 4 * 2), own_b = Panel::offset(first_col + lane / 4, lane % 4 * 2);

  static constexpr bool has_async_copies = true;

  __device__ DoubleMmaLoop() { keep(own_a), keep(own_b); }

  __device__ void multiply(Panel& a, Panel& b, int pieces, int cols) {
    if (int(first_col) >= cols) return;
#pragma unroll
    for (int turn = 0; turn < Panel::row_pieces / 4; turn++) {
      int piece = turn / 2 * 8 + turn % 2;
      if (turn % 2 == 0 && piece >= pieces) break;
      Piece columns[wide];
      for (int c = 0; c < wide; c++) columns[c] = b.template at<Piece>(own_b, 8 * c, piece);
#pragma unroll
      for (int r = 0; r < high; r++) {
        Piece upper = a.template at<Piece>(own_a, 16 * r, piece), lower = a.template at<Piece>(own_a, 16 * r + 8, piece);
#pragma unroll
        for (int c = 0; c < wide; c++) {
          double* d = sums[r][c];
          asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
              : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
              : "d"(upper.step[0]), "d"(lower.step[0]), "d"(upper.step[1]), "d"(lower.step[1]), "d"(columns[c].step[0]), "d"(columns[c].step[1]));
        }
      }
    }
  }
};
