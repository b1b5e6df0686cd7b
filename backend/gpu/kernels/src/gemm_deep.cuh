// The GEMM for a long depth and a small D, or a few columns. The depth streams through a ring in shared memory. A block's
// warps, a cluster's blocks and the parts may all share it, and their sums are added in that order.
#pragma once
#include "epilogue/patch.cuh"
#include "scheduler/reduction.cuh"
#include "scheduler/tiles.cuh"

constexpr int deep_threads = 256;

// An Element of the output is made early, so that its address and its bias are at hand when its sum is.
template <Type In>
class Element {
  using Place = Patch<In, 1, 1>;
  Place place;
  int kind;
  i64 address;  // or 0, past D's edge

 public:
  using Value = typename Place::Value;

  __device__ Element(const Output& o, int kind, u32 batch, u32 row, u32 col)
      : place{o, batch, {row}, {col}}, kind(kind), address(kept(row < u32(o.rows) && col < u32(o.cols) ? matrix_at(o.d, batch) + place.at(o.d, 0, 0) : 0)) {
    if (address && o.bias.data) prefetch_line(matrix_at(o.bias, batch) + place.at(o.bias, 0, 0));
  }

  // The whole warp must come here.
  template <class FindSum>
  __device__ void write(FindSum find_sum) const {
    LinearEpilogue<Place> linear(place, kind);
    Value x[1] = {Value(find_sum())};
    if (!linear.apply(x)) EpilogueOf<In>(place.o, place).apply(place, x);
    if (address) place.store_at(address, x[0]);
  }
};

template <class Sum>
__device__ inline Sum sum_of_block([[maybe_unused]] u32 rank, [[maybe_unused]] u32 address, [[maybe_unused]] bool wanted) {
  Sum x = 0;
#ifdef __CUDACC__  // the emulated GPU has no clusters
#define READ(type, constraint)                                                                                                                    \
  asm volatile("{ .reg .u32 theirs; .reg .pred p; setp.ne.u32 p, %3, 0; mapa.shared::cluster.u32 theirs, %1, %2; @p ld.shared::cluster." type \
               " %0, [theirs]; }" : constraint(x) : "r"(address), "r"(rank), "r"(u32(wanted)) : "memory")
  if constexpr (sizeof x == 8) READ("f64", "+d");
  else READ("f32", "+f");
#endif
  return x;
}

template <Type In, int Rows, int Cols>
class DeepBlock {
  using Loop = WarpLoop<In, Rows, Cols>;
  using Sum = typename Loop::Sum;
  using Part = typename Element<In>::Value;
  using Stream = BoxStream<deep_threads>;

  const DeepGemm& g;
  u32 shared, splits = g.splits, rank = cluster_rank(), warp = warp_id();
  u32 tile_rows = Rows << u32(g.down_bits), tile_cols = Cols << u32(g.across_bits), layer = warp >> u32(g.down_bits + g.across_bits);
  u32 batch, first_part, matrix, first_row, first_col, rows, cols;

  // The tile's elements count in column order. The pitch spreads a warp's sums over the banks.
  __device__ u32 row_of(u32 element) const { return element & (tile_rows - 1); }
  __device__ u32 col_of(u32 element) const { return element / Rows >> u32(g.down_bits); }
  __device__ u32 partial(u32 row, u32 col) const { return shared + (col * (tile_rows + 4) + row) * u32(sizeof(Sum)); }
  __device__ u32 layer_bytes() const { return tile_cols * (tile_rows + 4) * u32(sizeof(Sum)); }

  __device__ Element<In> element(u32 i) const { return {g.output, int(g.linear), matrix, first_row + row_of(i), first_col + col_of(i)}; }

  __device__ static Sum add_in_pairs(const Sum (&x)[8]) { return ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7])); }

  __device__ Sum sum_of_layers(u32 at) const {
    Sum x[deep_threads / 32];
    for (u32 l = 0; l < deep_threads / 32; l++) x[l] = l >> u32(g.layer_bits) == 0 ? shared_at<Sum>(at + l * layer_bytes()) : 0;
    return add_in_pairs(x);
  }

  __device__ Sum sum_of_cluster(u32 at) const {
    Sum sum = 0;
#pragma unroll 1
    for (u32 first = 0; first < splits; first += 8) {
      Sum x[8];
      for (int i = 0; i < 8; i++) x[i] = sum_of_block<Sum>(first + i, at, first + i < splits);
      sum += add_in_pairs(x);
    }
    return sum;
  }

  // finish adds the layers' sums, which are in shared memory, and then the cluster's. A thread's first element is given.
  __device__ void finish(u32 turn, u32 own, const Element<In>& first) const {
    u32 count = cols * tile_rows, total_at = shared + u32(g.totals_at) + threadIdx.x * sizeof(Sum);
    if (splits > 1) {
#pragma unroll 1
      for (u32 i = threadIdx.x; u32(g.layer_bits) && i < count; i += deep_threads) {
        shared_at<Sum>(partial(row_of(i), col_of(i))) = sum_of_layers(partial(row_of(i), col_of(i)));
      }
      open_to_cluster();
    }
    // A part is rounded as it would be in scratch memory.
    auto finish_element = [&](u32 i, const Element<In>& e) {
      u32 at = partial(row_of(i), col_of(i));
      auto total = [&] {
        Sum sum = Part(splits > 1 ? sum_of_cluster(at) : sum_of_layers(at));
        return turn > 0 ? shared_at<Sum>(total_at) + sum : sum;
      };
      if (turn + 1 < u32(g.turns)) shared_at<Sum>(total_at) = total();
      else e.write(total);
      total_at += deep_threads * sizeof(Sum);
    };
    if (own - lane_id() < count) finish_element(own, first);
#pragma unroll 1
    while ((own += deep_threads * splits) - lane_id() < count) finish_element(own, element(own));
    if (splits > 1) close_to_cluster();
  }

  __device__ void take_turn(u32 turn) const {
    u32 first = min(((first_part + turn) * splits + rank) * u32(g.depth_per_split), u32(g.depth)), slot = 0;
    int left = min(u32(g.depth) - first, u32(g.depth_per_split)), unread = left, stage_depth = g.stage_depth;
    Stream of_a(g.a, shared, batch, first_row, first, rows), of_b(g.b, shared, batch, first_col, first, cols);
    auto refill = [&] {
      if (unread > 0) of_a.fetch(slot, min(unread, stage_depth)), of_b.fetch(slot, min(unread, stage_depth));
      commit_copies();
      unread -= stage_depth, slot = slot == (deep_stages - 1) * u32(g.stage_bytes) ? 0 : slot + u32(g.stage_bytes);
    };
    if (left > 0) of_a.warm(min(left, stage_depth)), of_b.warm(min(left, stage_depth));
    await_earlier_kernels();
    if (u32(g.early)) admit_next_kernel();
#pragma unroll 1
    for (int stage = 0; stage < deep_stages; stage++) refill();

    // This takes no time, while the first stage is on its way.
    Loop loop(warp & ((1 << u32(g.down_bits)) - 1), warp >> u32(g.down_bits) & ((1 << u32(g.across_bits)) - 1));
    typename Loop::A a(g.a, loop.first_row, rows - 1);
    typename Loop::B b(g.b, loop.first_col, cols - 1);
    for (u32& at : a.at) at = kept(at + of_a.origin());
    for (u32& at : b.at) at = kept(at + of_b.origin());
    bool works = layer >> u32(g.layer_bits) == 0 && loop.first_row < rows && loop.first_col < cols;
    u32 first_step = kept(works ? layer * Loop::step_depth : stage_depth), own = 32 * (warp * splits + rank) + lane_id();
    u32 sums_at = kept(partial(loop.row(0), loop.col(0)) + layer * layer_bytes());
    Element<In> own_element = element(own);
#pragma unroll 1
    for (; left > 0; left -= stage_depth) {
      await_copies<deep_stages - 1>();
      __syncthreads();
      loop.template add_steps<Rows * Cols <= 512>(a, b, slot, slot, first_step, Loop::step_depth << u32(g.layer_bits), min(left, stage_depth));
      if (unread > 0) __syncthreads();
      refill();
    }
    admit_next_kernel();
    __syncthreads();
    for (int i = 0; works && i < Loop::rows * Loop::cols; i++) {
      shared_at<Sum>(sums_at + partial(i % Loop::rows * 8, i / Loop::rows / 2 * 8 + i / Loop::rows % 2) - shared) = loop.sums[i];
    }
    __syncthreads();
    finish(turn, own, own_element);
  }

 public:
  __device__ DeepBlock(const DeepGemm& g, void* memory) : g(g), shared(shared_address(memory)) {
    u32 down = blockIdx.x / splits, across = divide(down, g.blocks_down);
    matrix = first_part = divide(across, g.blocks_across);
    batch = divide(first_part, g.clusters), first_row = down * tile_rows, first_col = across * tile_cols;
    rows = min(tile_rows, u32(g.output.rows) - first_row), cols = min(tile_cols, u32(g.output.cols) - first_col);
  }

  __device__ void run() const {
    touch_all<deep_threads>(g);
    if (u32(g.indirect)) await_earlier_kernels();  // which may be writing the pointers
#pragma unroll 1
    for (u32 turn = 0;; __syncthreads()) {
      take_turn(turn);
      if (++turn == u32(g.turns)) return;
    }
  }

  // combine adds the parts that run has left in scratch memory. All threads load, and a few add.
  __device__ static void combine(const DeepParts& g) {
    constexpr int layers = deep_threads / combined_per_block, round = 17 * layers;
    __shared__ Sum sums[round][combined_per_block];
    u32 count = g.output.rows * g.output.cols, parts = g.parts, own = threadIdx.x % combined_per_block, index = blockIdx.x * combined_per_block + own;
    const Part* from = reinterpret_cast<const Part*>(g.sums) + i64(blockIdx.y) * parts * count + min(index, count - 1);
    u32 col = index / u32(g.output.rows), row = index - col * u32(g.output.rows);
    Sum total = -0.f;
    touch_all<deep_threads>(g);
    await_earlier_kernels();
    admit_next_kernel();
    Element<In> element(g.output, g.linear, blockIdx.y, threadIdx.x < combined_per_block ? row : ~0u, col);
#pragma unroll 1
    for (u32 first = 0; first < parts; first += round) {
      if (first) __syncthreads();
      Part loaded[round / layers];
      for (int i = 0; i < round / layers; i++) {
        u32 part = first + i * layers + threadIdx.x / combined_per_block;
        loaded[i] = part < parts ? __ldcg(from + i64(part) * count) : -0.f;
      }
      for (int i = 0; i < round / layers; i++) sums[i * layers + threadIdx.x / combined_per_block][own] = loaded[i];
      __syncthreads();
#pragma unroll 1
      for (u32 part = 0; threadIdx.x < 32 && part < min(parts - first, u32(round)); part += layers) {
        for (int i = 0; i < layers; i++) total += sums[part + i][own];
      }
    }
    if (threadIdx.x < 32) element.write([&] { return total; });
  }
};
