// The GEMM for tiny batches and tall products, whose whole depth fits in shared memory. A block copies in some
// matrices or a tile of one, multiplies them, and copies the result out. Other blocks of the SM keep the memory busy meanwhile.
#pragma once
#include "epilogue/patch.cuh"
#include "scheduler/tiles.cuh"

#ifdef __CUDACC__  // the emulated GPU has its own
template <Type Out>
__device__ inline u32 encode_pair(float low, float high) {
  u32 pair;
  if constexpr (Out == BF16) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  else asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

template <bool Transposed>
__device__ inline void store_squares(u32 address, const u32 (&x)[4]) {
#define STMATRIX(modifier) \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]) : "memory")
  if constexpr (Transposed) STMATRIX(".trans");
  else STMATRIX("");
}
#endif

template <template <Type, int, int> class MainLoop, Type In, int Rows, int Cols, int Threads>
class ShallowBlock {
  using Loop = MainLoop<In, Rows, Cols>;
  using Place = Patch<In, Loop::rows, Loop::cols>;
  using Factors = typename Loop::Factors;
  using Window = BoxWindow<Threads>;
  using Value = typename Place::Value;
  static constexpr int sums = Loop::rows * Loop::cols;

  const ShallowGemm& g;
  u32 shared, first_matrix, first_row, first_col, matrices, rows, cols;

  // stage puts a task's results in D's box.
  template <class Bits>
  __device__ void stage(const Loop& loop, u32 origin, const Bits (&x)[sums], bool writes) const {
    u32 row_at[Loop::rows];
    for (int i = 0; i < Loop::rows; i++) row_at[i] = origin + loop.row(i) * u32(g.d.down);
    for (int j = 0; j < Loop::cols; j++) {
      for (int i = 0; i < Loop::rows; i++) {
        if (writes && loop.col(j) < cols && loop.row(i) < rows) shared_at<Bits>(row_at[i] + loop.col(j) * u32(g.d.across)) = x[j * Loop::rows + i];
      }
    }
  }

  // An aligned box takes squares of 8 × 8 from the tensor cores' layout. What lies past a run's end has room there.
  __device__ void stage_narrow(const Loop& loop, u32 origin, const Value (&x)[sums], bool writes) const {
    if constexpr (Loop::team_bits > 0) {
      if (u32(g.d.aligned)) {
        bool by_rows = u32(g.d.by_rows);
        u32 row = loop.first_row + lane_id() / 8 % 2 * 8 + (by_rows ? lane_id() % 8 : 0), col = loop.first_col + lane_id() / 16 * 8 + (by_rows ? 0 : lane_id() % 8);
        u32 pairs[sums / 8][4], at[sums / 8];
        for (int i = 0; i < sums / 8; i++) {
          int r = i % (Rows / 16), c = i / (Rows / 16);
          for (int j = 0; j < 4; j++) {
            const Value* left = x + (4 * c + j / 2 * 2) * Loop::rows + 2 * r + j % 2;
            pairs[i][j] = encode_pair<In>(left[0], left[Loop::rows]);
          }
          at[i] = row + 16 * r < rows && col + 16 * c < cols ? origin + (row + 16 * r) * u32(g.d.down) + (col + 16 * c) * u32(g.d.across) : shared;
        }
        for (int i = 0; by_rows && i < sums / 8; i++) store_squares<false>(at[i], pairs[i]);
        for (int i = 0; !by_rows && i < sums / 8; i++) store_squares<true>(at[i], pairs[i]);
        return;
      }
    }
    u16 bits[sums];
    for (int i = 0; i < sums; i++) bits[i] = encode_pair<In>(x[i], 0);
    stage(loop, origin, bits, writes);
  }

  __device__ Place place_of(const Loop& loop, u32 matrix) const {
    Place place = {g.output, first_matrix + matrix, {}, {}};
    for (int i = 0; i < Loop::rows; i++) place.rows[i] = first_row + loop.row(i);
    for (int j = 0; j < Loop::cols; j++) place.cols[j] = first_col + loop.col(j);
    return place;
  }

  template <class Epilogue>
  __device__ void finish(const Loop& loop, u32 origin, bool writes, Epilogue epilogue) const {
    Value x[sums];
    for (int i = 0; i < sums; i++) x[i] = loop.sums[i];
    epilogue(x);
    if constexpr (sizeof(BitsOf<In>) == 2) {
      if (Place::is_narrow(g.output)) return stage_narrow(loop, origin, x, writes);
    }
    stage(loop, origin, x, writes);
  }

  __device__ void take_tasks(const Factors& factors, const Window& a, const Window& b, const Window& d) const {
    u32 team_bits = Loop::team_bits ? Loop::team_bits : g.lane_bits, tasks = matrices * u32(g.tasks_down.value) * u32(g.tasks_across.value);
#pragma unroll 1
    for (u32 first = 32 * warp_id(); first < tasks << team_bits; first += Threads) {
      // Spare lanes repeat the last task.
      u32 task = (Loop::team_bits ? first : first + lane_id()) >> team_bits, down = min(task, tasks - 1);
      u32 across = divide_small(down, g.tasks_down), matrix = divide_small(across, g.tasks_across);
      Loop loop(down, across, g.tasks_down.value, g.tasks_across.value);
      u32 in_a = a.strided_origin(matrix), in_b = b.strided_origin(matrix), in_d = d.strided_origin(matrix);
#pragma unroll 1  // a loop is a real branch, whose instructions cost nothing if it is not taken
      for (u32 i = 0; i < u32(g.indirect); i++) in_a += a.skew(matrix), in_b += b.skew(matrix), in_d += d.skew(matrix);
      Place place = place_of(loop, matrix);
      LinearEpilogue<Place> linear(place, u32(g.linear));
      loop.multiply(factors, in_a, in_b, g.depth, team_bits, g.order);
      finish(loop, in_d, Loop::team_bits || (task << team_bits == first + lane_id() && task < tasks), [&](Value(&x)[sums]) {
        if (!linear.apply(x)) EpilogueOf<In>(g.output, place).apply(place, x);
      });
    }
  }

  // Over one step of depth, finding a task's fragments takes most of its time. So a warp keeps those of its rows across the whole tile.
  __device__ void take_strips(const Factors& factors, const Window& a, const Window& b, const Window& d) const {
#pragma unroll 1
    for (u32 down = warp_id(); down * Rows < rows; down += Threads / 32) {
      typename Loop::A::Words of_rows;
      factors.a.template load<true>(of_rows, a.origin() + down * Rows * u32(g.a.down), 0, g.depth);
#pragma unroll 1
      for (u32 across = 0; across * Cols < cols; across++) {
        Loop loop(down, across);
        Place place = place_of(loop, 0);
        LinearEpilogue<Place> linear(place, u32(g.linear));
        typename Loop::B::Words of_cols;
        factors.b.template load<true>(of_cols, b.origin() + across * Cols * u32(g.b.down), 0, g.depth);
        loop.add_products(of_rows, of_cols);
        finish(loop, d.origin(), true, [&](Value(&x)[sums]) { linear.apply(x); });
      }
    }
  }

 public:
  __device__ ShallowBlock(const ShallowGemm& g, void* memory) : g(g), shared(shared_address(memory)) {
    u32 down = blockIdx.x, across = divide(down, g.blocks_down);
    first_matrix = divide(across, g.blocks_across) * u32(g.matrices), first_row = down * u32(g.rows), first_col = across * u32(g.cols);
    matrices = min(u32(g.matrices), u32(g.batch) - first_matrix);
    rows = min(u32(g.rows), u32(g.output.rows) - first_row), cols = min(u32(g.cols), u32(g.output.cols) - first_col);
  }

  __device__ void run() const {
    if (u32(g.indirect)) await_earlier_kernels();  // which may be writing the pointers
    if (blockIdx.x < u32(g.prefetchers)) {
      touch_all<Threads>(g);
      Window(g.a, shared, first_matrix, first_row, 0).prefetch(matrices, rows, g.depth);
      Window(g.b, shared, first_matrix, first_col, 0).prefetch(matrices, cols, g.depth);
    }
    await_earlier_kernels();
    admit_next_kernel();
    Window a(g.a, shared, first_matrix, first_row, 0), b(g.b, shared, first_matrix, first_col, 0);
    a.fetch(matrices, rows, g.depth), b.fetch(matrices, cols, g.depth);
    commit_copies();
    Window d(g.d, shared, first_matrix, first_row, first_col);
    Factors factors(g.a, g.b, rows, cols);
    await_copies<0>();
    __syncthreads();
    if constexpr (Loop::team_bits > 0 && In != F64) u32(g.in_strips) ? take_strips(factors, a, b, d) : take_tasks(factors, a, b, d);
    else take_tasks(factors, a, b, d);
    __syncthreads();
    d.store(matrices, rows, cols);
  }
};
