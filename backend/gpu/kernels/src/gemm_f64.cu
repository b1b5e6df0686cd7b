// The f64 GEMM on Hopper's tensor cores. It has the portable GEMM's panels and order of sums, but a warpgroup of its own copies the
// factors, an element at a time and so from either order, into a ring of stages.
#include "epilogue/row.cuh"
#include "mainloop/portable.cuh"
#include "scheduler/tiles.cuh"

using Panel = PortablePanel<F64, SIDE>;
using Stages = Ring<STAGES, 2 * sizeof(Panel)>;
static_assert(SHARED == Stages::bytes + Stages::barrier_bytes);
constexpr int copiers = 128;

class Copier {
  u32 thread = threadIdx.x - block_threads, own;
  int step, rows_left;
  bool depth_major;
  i64 address, pitch;

  // What lies past an edge becomes zeros.
  __device__ static void copy(u32 to, i64 from, bool inside) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(to), "l"(from), "r"(inside ? 8 : 0) : "memory");
  }

 public:
  // Neighbouring lanes read a cache line together, and write to different banks.
  __device__ Copier(const Operand& factor, i64 batch, int first_row) : depth_major(factor.depth_major), pitch(factor.pitch) {
    int row = depth_major ? thread / Panel::depth : thread / 2 % 16;
    step = depth_major ? thread % Panel::depth : thread / 32 * 2 + thread % 2;
    own = Panel::offset(row, step / 2) + step % 2 * 8;
    row += first_row, rows_left = factor.outer - row;
    address = locate(factor.data, factor.indirect, factor.stride, batch) + (depth_major ? row * pitch + 8 * step : step * pitch + 8 * i64(row));
  }

  __device__ void fetch(u32 panel, int depth_left) {
    constexpr int each = SIDE * Panel::depth / copiers, rows_apart = copiers / Panel::depth, down = SIDE / 16;
    if (depth_major) {
      int rows = step < depth_left ? rows_left : 0;
      i64 at = address;
#pragma unroll
      for (int i = 0; i < each; i++, at += rows_apart * pitch) copy(panel + Panel::plus(own, i * rows_apart, 0), at, i * rows_apart < rows), keep(at);
      address += 8 * Panel::depth;
    } else {
#pragma unroll
      for (int first = 0; first < Panel::depth; first += 8, address += 8 * pitch) {
        int rows = step + first < depth_left ? rows_left : 0;
        for (int r = 0; r < down; r++) copy(panel + Panel::plus(own, 16 * r, first / 2), address + 128 * r, 16 * r < rows);
      }
    }
  }
};

extern "C" __global__ void __launch_bounds__(block_threads + copiers, SIDE == 128 ? 1 : 2) NAME(const __grid_constant__ PortableGemm g) {
  extern __shared__ __align__(128) u8 shared[];
  Stages ring = {shared_address(shared), shared_address(shared) + Stages::bytes};
  Tile place = {g.order, blockIdx.x, SIDE, SIDE};
  ring.init(copiers, block_threads / 32);
  __syncthreads();
  if (warp_id() >= block_threads / 32) {
    if constexpr (SIDE == 128) asm volatile("setmaxnreg.dec.sync.aligned.u32 72;");
    for (i64 batch = blockIdx.y; batch < g.batches; batch += gridDim.y) {
      Copier a(g.a, batch, place.row), b(g.b, batch, place.col);
#pragma unroll 1
      for (int left = g.depth; left > 0; left -= Panel::depth, ring.turn()) {
        ring.await_empty();
        a.fetch(ring.buffer(), left), b.fetch(ring.buffer() + sizeof(Panel), left);
        ring.full().arrive_after_copies();
      }
    }
    await_copies();
  } else {
    if constexpr (SIDE == 128) asm volatile("setmaxnreg.inc.sync.aligned.u32 216;");
    for (i64 batch = blockIdx.y; batch < g.batches; batch += gridDim.y) {
      DoubleMmaLoop<F64, SIDE> loop;
#pragma unroll 1
      for (int left = g.depth; left > 0; left -= Panel::depth, ring.turn()) {
        Panel* panels = reinterpret_cast<Panel*>(shared) + 2 * ring.index;
        ring.await_full();
        loop.multiply(panels[0], panels[1], Panel::pieces(left), g.b.outer - place.col);
        ring.empty().arrive();
      }
#pragma unroll
      for (int i = 0; i < 4 * loop.high; i++) {
        double sums[loop.wide];
        for (int c = 0; c < loop.wide; c++) sums[c] = loop.sums[i / 4][c][i % 4];
        PlainEpilogue::write(Row<8>{g.output, batch, int(place.row + loop.row(i / 4, i % 4)), int(place.col + loop.col(0, i % 4))}, sums);
      }
    }
  }
}
