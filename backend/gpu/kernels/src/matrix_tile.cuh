// Loading and storing a tile of any matrix at the speed of memory.
#pragma once
#include "matrix.cuh"
#include "sync.cuh"

// A tile has 32 rows, and its block 8 warps. A thread has one row, and every eighth column.
constexpr int tile = 32, lanes = 8;
#define ROW_IN_TILE int(threadIdx.x % tile)
#define LANE int(threadIdx.x / tile)

// A Layout is where a matrix has its tiles. In every order, a step of 8 runs or of 32 elements from a tile's corner moves the index
// by a constant. Indices count real parts.
struct alignas(16) Layout {
  i64 base, first, down, across, near, ld, plane;
  int type, order, doubled, runs_across, conjugated, pairs_fp4;

  Layout() = default;
  __device__ Layout(const Matrix& m)
      : base(m.base), ld(m.ld), plane(m.view.plane), type(m.view.type), order(m.view.order), doubled(m.interleaved()), runs_across(m.runs_across()),
        conjugated(m.view.conjugated), pairs_fp4(type == E2M1 && (m.ld | m.view.stride) % 2 == 0) {
    i64 along = (order > ROW ? ld : tile) << doubled, over_runs = (order > ROW ? tile * tile : tile * ld) << doubled;
    first = m.first << doubled, down = runs_across ? over_runs : along, across = runs_across ? along : over_runs;
    near = (order == COL32R ? 64 : order > ROW ? lanes * tile : lanes * ld) << doubled;
  }
};

// A MatrixTile is 32 × 8 Count elements of op(matrix), of which those before the ends and inside the fill are wanted. A warp always
// reads and writes along the matrix's runs. If those go across, the tile is transposed in shared memory. So the whole
// block must come to each call.
template <class T, int Count>
class MatrixTile {
  static constexpr int width = lanes * Count;

  __device__ static int tile_row(int e, bool across) { return across ? LANE + e % 4 * lanes : ROW_IN_TILE; }
  __device__ static int tile_col(int e, bool across) { return across ? ROW_IN_TILE + e / 4 * tile : LANE + e * lanes; }

  __device__ __noinline__ static u32 find_wanted(MatrixTile t, bool across) {
    u32 wanted = 0;
#pragma unroll 4
    for (int e = 0; e < Count; e++) {
      u32 i = t.row + tile_row(e, across), j = t.col + tile_col(e, across);
      wanted |= u32(i < t.row_end && j < t.col_end && (t.fill == FULL || (t.fill == LOWER ? i >= j : i <= j))) << e;
    }
    return wanted;
  }

  __device__ Strip strip_of(const Layout& m, int part) const {
    i64 own = m.order > ROW ? tiled_index(m.order, 0, LANE, ROW_IN_TILE) : LANE * m.ld + ROW_IN_TILE;
    i64 first = m.first + row / tile * m.down + col / tile * m.across + (own << m.doubled) + (part & m.doubled);
    return {m.base + part * m.plane, first, m.near, m.across, m.runs_across ? wanted_across() : wanted};
  }

  __device__ u32 wanted_across() const { return is_whole() ? all : find_wanted(*this, true); }

  __device__ static void transpose(Values<T, Count>& x, bool from_across) {
    auto shared = exchange<T>();
    EACH(e, Count) shared[tile_col(e, from_across)][tile_row(e, from_across)] = x[e];
    __syncthreads();
    EACH(e, Count) x[e] = shared[tile_col(e, !from_across)][tile_row(e, !from_across)];
  }

  // With even steps, the halves of each byte belong to neighbouring lanes, and one of them writes both.
  __device__ __noinline__ static void store_fp4_pairs(Strip s, Values<T, Count> x) {
    u64 own = encode_fp4(x.at), theirs = __shfl_xor_sync(all_lanes, u32(own), 1) | u64(__shfl_xor_sync(all_lanes, u32(own >> 32), 1)) << 32;
    u32 paired = s.wanted & __shfl_xor_sync(all_lanes, s.wanted, 1), bytes[Count];
    constexpr u64 lows = 0x0f0f0f0f0f0f0f0f;
    u64 pairs[2] = {(own & lows) | (theirs & lows) << 4, (own >> 4 & lows) | (theirs & ~lows)};
    EACH(e, Count) bytes[e] = pairs[e % 2] >> e / 2 * 8;
    if (ROW_IN_TILE % 2 == 0) deposit<u8>({s.base, s.first >> 1, s.near >> 1, s.far >> 1, paired}, bytes);
#pragma unroll 1
    for (u32 e = 0, alone = s.wanted & ~paired; alone; e++, alone >>= 1) {
      if (alone & 1) write_nibble(2 * s.base + s.first + s.offset(e), own >> 4 * e & 15);
    }
  }

  __device__ static void* shared_memory() {
    __shared__ T memory[width][tile + 1];
    return memory;
  }

 public:
  static constexpr u32 all = (1 << Count) - 1;
  u32 row, col, row_end, col_end, wanted = all;
  int fill;

  __device__ MatrixTile(u32 row, u32 col, u32 row_end, u32 col_end, int fill = FULL) : row(row), col(col), row_end(row_end), col_end(col_end), fill(fill) {
    if (!is_whole()) wanted = find_wanted(*this, false);
  }

  __device__ bool is_whole() const { return fill == FULL && row + tile <= row_end && col + width <= col_end; }
  __device__ bool wants(int e) const { return wanted >> e & 1; }
  __device__ u32 i() const { return row + ROW_IN_TILE; }
  __device__ u32 j(int e) const { return col + tile_col(e, false); }

  // exchange waits until the block's shared tile is free, and returns it as [column][row].
  template <class Word>
  __device__ static Word (*exchange())[tile + 1] {
    __syncthreads();
    return static_cast<Word(*)[tile + 1]>(shared_memory());
  }

  // load has the L2 fetch the next tile across too, which is usually the block's next.
  __device__ Values<T, Count> load(int type, const Strip& strip) const {
    if (Count > 4 && col + 2 * width <= col_end && row + tile <= row_end) strip.prefetch<Count>(type);
    return load_strip<T, Count>(type, strip);
  }

  // load gives the real parts, or with a part of 1 the imaginary ones.
  __device__ Values<T, Count> load(const Layout& m, int part = 0) const {
    Values<T, Count> x = load(m.type, strip_of(m, part));
    if (m.runs_across) transpose(x, true);
    if (part && m.conjugated) EACH(e, Count) x[e] = -x[e];
    return x;
  }

  __device__ void store(const Layout& m, Values<T, Count> x, int part = 0) const {
    if (m.runs_across) transpose(x, false);
    Strip strip = strip_of(m, part);
    if (m.pairs_fp4) store_fp4_pairs(strip, x);
    else store_strip(m.type, strip, x);
  }

  // each_block has a thread for each 16 rows of each column work out a factor, by which it multiplies them. It is given
  // their first row and their column, in the tile.
  template <class FactorOf>
  __device__ static void each_block(Values<T, Count>& x, FactorOf factor_of) {
    __shared__ float factors[2][width];
    __syncthreads();
    if (threadIdx.x < 2 * width) factors[threadIdx.x / width][threadIdx.x % width] = factor_of(threadIdx.x / width * 16, threadIdx.x % width);
    __syncthreads();
    EACH(e, Count) x[e] *= factors[ROW_IN_TILE / 16][tile_col(e, false)];
  }

  // apply_block_scales takes those whose blocks go down the columns.
  __device__ void apply_block_scales(const Scales& scales, Values<T, Count>& x) const {
    each_block(x, [&](u32 r, u32 c) { return row + r < row_end && col + c < col_end ? scales.at(col + c, row + r) : 1; });
  }

  __device__ void clear_unwanted(Values<T, Count>& x) const {
    if (wanted != all) EACH(e, Count) x[e] = wants(e) ? x[e] : 0;
  }
};
