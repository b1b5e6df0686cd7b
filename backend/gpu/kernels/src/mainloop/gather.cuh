// Main loops over factors that lie in shared memory with any steps. A thread of each has the sums of some rows by some
// columns, in column order.
#pragma once
#include <type_traits>

#include "../epilogue/formats.cuh"
#include "../loader/box.cuh"
#include "mma.cuh"
#include "mma_f64.cuh"

template <Type T>
using BitsOf = std::conditional_t<T == F64, double, std::conditional_t<T == F32, float, std::conditional_t<T == I8, signed char, u16>>>;

// A thread's multiply-adds. Its rows and columns are as far apart as a matrix has tasks, so that neighbours have neighbouring ones.
template <Type In, int Rows, int Cols>
struct ThreadLoop {
  using Sum = std::conditional_t<In == F64, double, std::conditional_t<In == I8, int, float>>;
  static constexpr int rows = Rows, cols = Cols, team_bits = 0;
  u32 first_row, first_col, rows_apart, cols_apart;
  Sum sums[Rows * Cols] = {};

  __device__ ThreadLoop(u32 down, u32 across, u32 tasks_down, u32 tasks_across) : first_row(down), first_col(across), rows_apart(tasks_down), cols_apart(tasks_across) {}

  __device__ u32 row(int i) const { return first_row + i * rows_apart; }
  __device__ u32 col(int j) const { return first_col + j * cols_apart; }

  __device__ static Sum read(u32 address) {
    BitsOf<In> bits = shared_at<BitsOf<In>>(address);
    if constexpr (In == BF16) return Bf16Out::decode(bits);
    else if constexpr (In == F16) return F16Out::decode(bits);
    else return bits;
  }

  // Factors says how a block's tasks read. Rows past the last read as the last, and their sums are not stored.
  struct Factors {
    const Box &a, &b;
    u32 last_row, last_col;

    __device__ Factors(const Box& a, const Box& b, u32 rows, u32 cols) : a(a), b(b), last_row(rows - 1), last_col(cols - 1) {}
  };

  // Neighbouring lanes take turns at the steps, and all end with the total.
  __device__ void multiply(const Factors& f, u32 a, u32 b, u32 depth, u32 lane_bits, int order) {
    u32 lane = threadIdx.x & ((1 << lane_bits) - 1), a_rows[Rows], b_rows[Cols], step = 0, steps = depth >> lane_bits;
    for (int i = 0; i < Rows; i++) a_rows[i] = a + min(row(i), f.last_row) * u32(f.a.down) + lane * u32(f.a.across);
    for (int j = 0; j < Cols; j++) b_rows[j] = b + min(col(j), f.last_col) * u32(f.b.down) + lane * u32(f.b.across);
    auto add = [&](Sum* to, u32 s) {
      Sum x[Rows], y[Cols];
      for (int i = 0; i < Rows; i++) x[i] = read(a_rows[i] + s * (u32(f.a.across) << lane_bits));
      for (int j = 0; j < Cols; j++) y[j] = read(b_rows[j] + s * (u32(f.b.across) << lane_bits));
      for (int i = 0; i < Rows * Cols; i++) {
        if constexpr (In == I8) to[i] += x[i % Rows] * y[i / Rows];
        else to[i] = fma(x[i % Rows], y[i / Rows], to[i]);
      }
    };
    if (In != I8 && order == IN_FOURS) {
#pragma unroll 1
      for (; step + 4 <= steps; step += 4) {
        Sum four[Rows * Cols] = {};
        for (int s = 0; s < 4; s++) add(four, step + s);
        for (int i = 0; i < Rows * Cols; i++) sums[i] += four[i];
      }
    }
#pragma unroll 1
    for (; step + 2 <= steps; step += 2) add(sums, step), add(sums, step + 1);
    if ((step << lane_bits) + lane < depth) add(sums, step);
    if (lane_bits == 0 && order != IN_ORDER_THEN_ZERO) return;
    if ((++step << lane_bits) + lane < depth) add(sums, step);
    for (Sum& sum : sums) sum += 0;
#pragma unroll 1
    for (u32 bit = 0; bit < lane_bits; bit++) {
      for (Sum& sum : sums) sum += __shfl_xor_sync(all_lanes, sum, 1 << bit);
    }
  }
};

// Fragments are what the tensor cores take of a factor in one step: two registers for each Unit of eight rows. They
// take f32 as f64, whose products are exact.
template <Type In, int Units, bool IsA>
struct Fragments {
  static constexpr bool wide = In == F32 || In == F64;
  using Word = std::conditional_t<wide, double, u32>;
  const Box& box;
  u32 at[Units], own_step;  // own_step is the depth of those addresses

  __device__ bool by_matrices() const { return !wide && u32(box.aligned); }

  static constexpr int depth = wide ? 8 : 16;
  using Words = Word[(Units + 1) / 2 * 4];

  // Rows past the last read as the last.
  __device__ Fragments(const Box& box, u32 first, u32 last) : box(box), own_step(lane_id() % 4 * (wide ? 1 : 2)) {
    u32 lane = lane_id(), unit = IsA ? lane / 8 % 2 : lane / 16, half = IsA ? lane / 16 : lane / 8 % 2;
    if (by_matrices()) own_step = 8 * half + (u32(box.by_rows) ? 0 : lane % 8);
    for (int u = 0; u < Units; u++) {
      u32 row = first + 8 * u + lane / 4;
      if (by_matrices()) row = u32(box.by_rows) ? first + 8 * (u + unit) + lane % 8 : min(first + 8 * (u + unit), last & ~7);
      at[u] = min(row, last) * u32(box.down) + own_step * u32(box.across);
    }
  }

  // load reads the step at some depth from an origin. The Last step has only so much depth left, and zeros for the rest.
  template <bool Last>
  __device__ void load(Words& words, u32 origin, u32 first, int left) const {
    auto word = [&](int unit, int half) -> Word& { return words[IsA ? unit / 2 * 4 + half * 2 + unit % 2 : unit * 2 + half]; };
    if constexpr (wide) {
      for (int i = 0; i < 2 * Units; i++) {
        BitsOf<In> x = 0;
        if (!Last || int(own_step) + i % 2 * 4 < left) x = shared_at<BitsOf<In>>(at[i / 2] + origin + (first + i % 2 * 4) * u32(box.across));
        word(i / 2, i % 2) = x;
      }
    } else {
      auto offset = [&](int more) { return origin + (first + (Last ? min(more, left - 1 - int(own_step)) : more)) * u32(box.across); };
      if (!by_matrices()) {
        auto gather = [&](int half) {
          u32 low = offset(8 * half), high = offset(8 * half + 1);
          for (int u = 0; u < Units; u++) word(u, half) = __byte_perm(shared_at<u16>(at[u] + low), shared_at<u16>(at[u] + high), 0x5410);
        };
        gather(0);
        if (!Last || left > 8) gather(1);
        for (int u = 0; Last && left <= 8 && u < Units; u++) word(u, 1) = 0;
      } else if (u32(box.by_rows)) {
        for (int u = 0; u < Units; u += 2) load_matrices(words + 2 * u, at[u] + origin + 2 * first - (Last && left <= 8 ? 2 * own_step : 0));
      } else {
        for (int u = 0; u < Units; u += 2) load_transposed(words + 2 * u, at[u] + offset(0));
      }
      for (int half = 0; Last && half < 2; half++) {
        int own = left - 8 * half - lane_id() % 4 * 2;
        for (int u = 0; u < Units; u++) word(u, half) &= own > 1 ? ~0u : own > 0 ? 0xffff : 0;
      }
    }
  }
};

// A warp's tile of Rows by Cols on tensor cores.
template <Type In, int Rows, int Cols>
struct WarpLoop {
  using Sum = std::conditional_t<In == F32 || In == F64, double, float>;
  using A = Fragments<In, Rows / 8, true>;
  using B = Fragments<In, Cols / 8, false>;
  static constexpr int rows = Rows / 8, cols = Cols / 4, team_bits = 5, step_depth = A::depth;
  u32 first_row, first_col;
  Sum sums[rows * cols] = {};

  __device__ WarpLoop(u32 down, u32 across, u32 = 0, u32 = 0) : first_row(down * Rows), first_col(across * Cols) {}

  __device__ u32 row(int i) const { return first_row + lane_id() / 4 + 8 * i; }
  __device__ u32 col(int j) const { return first_col + lane_id() % 4 * 2 + j / 2 * 8 + j % 2; }

  __device__ void add_products(const typename A::Words& x, const typename B::Words& y) {
#pragma unroll
    for (int tile = 0; tile < rows * cols / 4; tile++) {
      int r = tile % (rows / 2), c = tile / (rows / 2);
      Sum* corner = sums + 2 * c * rows + 2 * r;
      Sum d[4] = {corner[0], corner[rows], corner[1], corner[rows + 1]};
      if constexpr (std::is_same_v<Sum, double>) mma_f64(d, x + 4 * r, y + 2 * c);
      else mma<In>(d, x + 4 * r, y + 2 * c);
      corner[0] = d[0], corner[rows] = d[1], corner[1] = d[2], corner[rows + 1] = d[3];
    }
  }

  template <bool Last>
  __device__ void add_step(const A& a, const B& b, u32 a_origin, u32 b_origin, int first, int left) {
    typename A::Words x;
    typename B::Words y;
    a.template load<Last>(x, a_origin, first, left), b.template load<Last>(y, b_origin, first, left);
    add_products(x, y);
  }

  // add_steps takes the steps that are so far apart, from the first. In pairs, one's loads hide behind the other's products.
  template <bool InPairs>
  __device__ void add_steps(const A& a, const B& b, u32 a_origin, u32 b_origin, int first, int apart, int depth) {
#pragma unroll 1
    for (; InPairs && first + apart + step_depth <= depth; first += 2 * apart) {
      add_step<false>(a, b, a_origin, b_origin, first, 0), add_step<false>(a, b, a_origin, b_origin, first + apart, 0);
    }
#pragma unroll 1
    for (; first + step_depth <= depth; first += apart) add_step<false>(a, b, a_origin, b_origin, first, 0);
    if (first < depth) add_step<true>(a, b, a_origin, b_origin, first, depth - first);
  }

  // Factors says how a block's tasks read. Past the last row they read whatever lies there, and those sums are not stored.
  struct Factors {
    A a;
    B b;

    __device__ Factors(const Box& a, const Box& b, u32, u32) : a(a, 0, ~0u), b(b, 0, ~0u) {}
  };

  __device__ void multiply(const Factors& f, u32 a, u32 b, u32 depth, u32, int) {
    add_steps<false>(f.a, f.b, a + first_row * u32(f.a.box.down), b + first_col * u32(f.b.box.down), 0, step_depth, depth);
  }
};
