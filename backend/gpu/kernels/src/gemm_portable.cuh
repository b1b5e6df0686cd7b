// The GEMM for any card, within what ZLUDA compiles. It reads and writes every operand where it is, with no scratch memory.
// A block sums all of a tile's depth, in one order, so an element's bits do not depend on the sizes.
#pragma once
#include "epilogue/general.cuh"
#include "epilogue/row.cuh"
#include "mainloop/portable.cuh"
#include "scheduler/tiles.cuh"

template <template <Type, int> class Loop, Type Core, int Side>
class PortableBlock {
  using Panel = PortablePanel<Core, Side>;
  using Sum = SumOf<Core>;
  // The sums reach the epilogue through shared memory, so many columns at a time.
  static constexpr int room = 2 * portable_panel_bytes / sizeof(Sum) / Side, pass_cols = room < Side ? room : Side;

  const PortableGemm& g;
  Panel* panels;  // A's and B's, for each buffer
  i64 batch;
  Tile place = {g.order, blockIdx.x, Side, Side};
  Loop<Core, Side> loop;

  __device__ PortableBlock(const PortableGemm& g, void* shared, i64 batch) : g(g), panels(static_cast<Panel*>(shared)), batch(batch) {}

  // The exclusive-or spreads the sums that a warp of either loop stores over all banks.
  __device__ Sum& staged(u32 row, u32 col) const { return reinterpret_cast<Sum*>(panels)[col * Side + (row ^ col % 2 * 16 ^ col / 2 % 4 * 8)]; }

  template <bool General>
  __device__ void multiply(const ScaleView& of_a, const ScaleView& of_b, DecodingTable* table_a, DecodingTable* table_b) {
    using Loader = PanelLoader<Core, Side, General, Side == 128 && Loop<Core, Side>::has_async_copies>;
    int depth = g.depth, other = Side == 128 && g.double_buffered ? 2 : 0;
    Loader a(g.a, g.a_type, Scales(of_a, batch, g.a.outer, depth), table_a, batch, place.row, other);
    Loader b(g.b, g.b_type, Scales(of_b, batch, g.b.outer, depth), table_b, batch, place.col, other);
    // A turn multiplies the stage at which so much depth is left, and loads the next. The first has only that to do.
#pragma unroll 1
    for (int left = 0, unread = depth, now = 0; unread > -Panel::depth; left = unread, unread -= Panel::depth, now ^= other) {
      Panel* next = panels + (now ^ other);
      __syncthreads();
      a.fetch(next[0], unread), b.fetch(next[1], unread);
      loop.multiply(panels[now], panels[now + 1], Panel::pieces(left), g.b.outer - place.col);
      if (!other) __syncthreads();
      if (unread > 0) a.deposit(next[0], depth - unread, unread), b.deposit(next[1], depth - unread, unread);
    }
  }

  // each_pass shows write the sums of some columns, and says which is the first.
  template <class Write>
  __device__ void each_pass(Write write) {
#pragma unroll 1
    for (u32 first = 0; first < Side && place.col + first < g.b.outer; first += pass_cols) {
      __syncthreads();
      if (threadIdx.x * Side / block_threads / pass_cols * pass_cols == first) {
        loop.each_sum([&](u32 row, u32 col, Sum sum) { staged(row, col - first) = sum; });
      }
      __syncthreads();
      write(place.col + first);
    }
  }

  __device__ void write_rows(i64 first_col) {
    constexpr int apart = block_threads / Side, group = Side == 32 ? 4 : 8;
    u32 r = threadIdx.x % Side, c = threadIdx.x / Side;
    Row<apart> row = {g.output, batch, int(place.row + r), int(first_col + c)};
    auto each_group = [&](auto write) {
#pragma unroll 1
      for (; c < pass_cols && row.cols_left() > 0; c += group * apart, row.col += group * apart) {
        Sum x[group];
        for (int i = 0; i < group; i++) x[i] = staged(r, c + i * apart);
        write(x);
      }
    };
    if constexpr (std::is_same_v<Sum, float>) {
      TileEpilogue<false> epilogue(g.output, row);
      each_group([&](Sum(&x)[group]) { epilogue.apply(row, x), row.store(g.output.d, x); });
    } else {
      each_group([&](Sum(&x)[group]) { PlainEpilogue::write(row, x); });
    }
  }

  template <class T>
  __device__ void write_generally(const Call& call, i64 first_col) {
    Epilogue<T, 4, std::is_class_v<Sum>> epilogue(call, batch);
#pragma unroll 1
    for (int i = 0; i < Side / tile * (pass_cols / tile); i++) {
      int row = i / (pass_cols / tile) * tile, col = i % (pass_cols / tile) * tile;
      typename decltype(epilogue)::Parts x = {};
      EACH(e, 4) {
        Sum sum = staged(row + ROW_IN_TILE, col + LANE + e * lanes);
        if constexpr (std::is_class_v<Sum>) x.re[e] = sum.re, x.im[e] = sum.im;
        else x.re[e] = sum;
      }
      if (place.row + row >= g.a.outer || first_col + col >= g.b.outer) continue;
      epilogue.write(MatrixTile<T, 4>(place.row + row, first_col + col, g.a.outer, g.b.outer, call.fill), x);
    }
    epilogue.publish_amaxes();
  }

 public:
  __device__ static void run(const PortableGemm& g, void* shared) {
    for (i64 batch = blockIdx.y; batch < g.batches; batch += gridDim.y) {
      PortableBlock block(g, shared, batch);
      block.template multiply<false>({}, {}, nullptr, nullptr);
      block.each_pass([&](i64 first_col) { block.write_rows(first_col); });
    }
  }

  __device__ static void run(const GeneralGemm& g, void* shared) {
    __shared__ DecodingTable tables[2];
    for (i64 batch = blockIdx.y; batch < g.gemm.batches; batch += gridDim.y) {
      PortableBlock block(g.gemm, shared, batch);
      block.template multiply<true>(g.call.a.scales, g.call.b.scales, tables, tables + 1);
      block.each_pass([&](i64 first_col) {
        if constexpr (Core != I8) block.template write_generally<PartOf<Core>>(g.call, first_col);
        else if (g.call.scale_type == I32) block.template write_generally<double>(g.call, first_col);
        else block.template write_generally<float>(g.call, first_col);
      });
    }
  }
};
