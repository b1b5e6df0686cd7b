// Bringing a factor into the layout that wgmma reads: runs of 128 bytes, whose pieces of 16 are swizzled. The runs go along the depth
// or, in blocks of 64 steps, along the outer size. The TMA brings an aligned factor. Of any other, two warps copy the aligned pieces
// that cover each run, and four more shift each run into place.
#pragma once
#include "../scheduler/jobs.cuh"
#include "piece.cuh"

constexpr int copier_warps = 2, shifter_warps = 4;

// A tile's part of a factor.
template <int Size>
struct PanelPlace {
  static constexpr int stage_depth = run_bytes / Size;
  const StagePanel& panel;
  bool depth_major;
  int first, outer, count, depth;

  __device__ PanelPlace(const WgmmaGemm& g, const TileJob& job, bool is_a)
      : panel(is_a ? g.a : g.b), depth_major(Size == 1 || u32(panel.depth_major)), first(is_a ? job.place.row : job.place.col),
        outer(is_a ? job.place.rows : job.place.cols), count(min(outer - first, is_a ? int(g.tile_rows) : wgmma_cols)), depth(job.place.depth) {}

  __device__ int blocks() const { return (count + block_runs - 1) / block_runs; }
};

// One thread has the TMA fetch a stage, with zeros past the sizes.
template <int Size>
class MappedPanel {
  const TensorMap& map;
  int at, boxes, byte, run, batch, byte_step, run_step;

 public:
  int bytes;

  __device__ MappedPanel(const WgmmaGemm& g, const TileJob& job, bool is_a) : map(is_a ? g.a_map : g.b_map) {
    PanelPlace<Size> p(g, job, is_a);
    at = p.panel.at, batch = g.arrays[is_a ? ARRAY_A : ARRAY_B].stride ? job.place.batch : 0;
    boxes = !u32(p.panel.mapped) ? 0 : p.depth_major ? 1 : p.blocks();
    bytes = boxes * (p.depth_major ? int(p.panel.runs) : block_runs) * run_bytes;
    byte = p.depth_major ? 0 : p.first * Size, run = p.depth_major ? p.first : 0;
    byte_step = p.depth_major ? run_bytes : 0, run_step = p.depth_major ? 0 : block_runs;
  }

  template <int MostBoxes>
  __device__ void fetch(u32 buffer, Barrier full, int stage) const {
#pragma unroll
    for (int box = 0; box < (Size == 1 ? 1 : MostBoxes) && box < boxes; box++) {
      asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], [%2];"
                   :: "r"(buffer + at + box * block_runs * run_bytes), "l"(&map), "r"(full.address),
                      "r"(byte + stage * byte_step + box * run_bytes), "r"(run + stage * run_step), "r"(batch) : "memory");
    }
  }
};

// A copier takes one piece of every eighth run to its place, and the overhang of one run in each block. It may read on past a
// run's end, but never past the matrix's.
template <int Size, int MostBlocks>
class CopiedPanel {
  i64 piece, overhang, run_step, block_step, stage_step, end, room;  // the room is from the thread's last piece to the end
  u32 piece_at, overhang_at;
  int pieces, overhangs, blocks;

  __device__ static u32 thread() { return threadIdx.x % (32 * copier_warps); }

  // Runs that are 8 apart have the same skew from an aligned address, unless their pitch is odd.
  __device__ static i64 aligned(i64 near) { return Size == 1 ? near & ~15ll : near; }
  __device__ i64 piece_from(int i) const { return aligned(piece + i / 8 * block_step + i % 8 * run_step); }

 public:
  __device__ CopiedPanel(const WgmmaGemm& g, const TileJob& job, bool is_a) {
    PanelPlace<Size> p(g, job, is_a);
    if (blocks = u32(p.panel.mapped) || p.depth == 0 ? 0 : p.blocks(); blocks == 0) return;
    i64 data = job.arrays[is_a ? ARRAY_A : ARRAY_B].data, pitch = job.arrays[is_a ? ARRAY_A : ARRAY_B].pitch;
    bool skewed = (data | pitch) % 16;
    run_step = 8 * pitch, block_step = p.depth_major ? block_runs * pitch : run_bytes, stage_step = p.depth_major ? run_bytes : block_runs * pitch;
    i64 origin = data + p.first * (p.depth_major ? pitch : Size);
    int length = (p.depth_major ? min(p.depth, p.stage_depth) : p.count) * Size, runs = p.depth_major ? p.count : min(p.depth, block_runs);
    // count is how many runs, of every so many, may have some of the panel in a piece that starts no earlier than a byte.
    auto count = [&](int run, int apart, int byte) {
      if (p.depth_major) return byte < length ? (runs - run + apart - 1) / apart : 0;
      return run < runs ? min((length - byte + run_bytes - 1) / run_bytes, blocks) * (block_runs / apart) : 0;
    };
    int run = thread() / 8, byte = thread() % 8 * 16;
    piece = origin + run * pitch + byte & (Size == 1 ? ~0ll : ~15ll);
    pieces = count(run, 8, skewed ? byte - 15 : byte), piece_at = u32(p.panel.at) + run * run_bytes + (byte ^ run * 16);
    int skew = (u32(origin) + thread() * u32(pitch)) % 16;
    byte = run_bytes - skew;
    overhang = origin + thread() * pitch + byte, overhang_at = u32(p.panel.overhangs_at) + thread() * 16;
    overhangs = skew ? count(thread(), block_runs, byte) : 0;
    end = data + (p.depth_major ? (p.outer - 1) * pitch + i64(p.depth) * Size : (p.depth - 1) * pitch + i64(p.outer) * Size);
    room = end - max(pieces ? piece_from(pieces - 1) : data, overhangs ? overhang + (overhangs - 1) * block_step : data);
  }

  __device__ void copy(u32 buffer) {
    if (blocks == 0) return;
    auto piece_to = [&](int i) { return buffer + piece_at + i * 8 * run_bytes; };
    auto overhang_to = [&](int i) { return buffer + overhang_at + i * block_runs * 16; };
    auto overhang_from = [&](int i) { return overhang + i * block_step; };
    if (__all_sync(all_lanes, room >= 16)) {
#pragma unroll
      for (int block = 0; block < MostBlocks && block < blocks; block++) {
        i64 from[8] = {piece + block * block_step};
        for (int i = 1; i < 8; i++) from[i] = from[i - 1] + run_step;
        for (int i = 0; i < 8; i++) copy_piece(piece_to(8 * block + i), aligned(from[i]), 8 * block + i, pieces);
        copy_piece(overhang_to(block), overhang_from(block), block, overhangs);
      }
    } else {
#pragma unroll 1
      for (int first = 0; first < pieces; first += 8) {
        copy_before<8>(end, min(pieces - first, 8), [&](int i) { return piece_to(first + i); }, [&](int i) { return piece_from(i % 8) + first / 8 * block_step; });
      }
      copy_before<MostBlocks>(end, overhangs, overhang_to, overhang_from);
    }
    piece += stage_step, overhang += stage_step, room -= stage_step;
  }
};

// A shifter takes whole runs, so that it reads each piece once. Its neighbours' runs have other skews, and so it selects and does not branch.
template <int Size>
class ShiftedPanel {
  u32 at, overhangs_at, skew;
  int runs;
  bool depth_major, skewed;

  __device__ static u32 own_run(int stage = 0) { return (threadIdx.x + 32 * stage) % (32 * shifter_warps); }

  __device__ void shift(u32 first_piece, u32 overhang) const {
    u32 w[36];
#pragma unroll
    for (int i = 0; i < 9; i++) {
      uint4 piece = shared_at<uint4>(i < 8 ? first_piece ^ 16 * i : overhang);
      w[4 * i] = piece.x, w[4 * i + 1] = piece.y, w[4 * i + 2] = piece.z, w[4 * i + 3] = piece.w;
    }
    for (int i = 0; i < 34; i++) w[i] = skew & 8 ? w[i + 2] : w[i];
    for (int i = 0; i < 33; i++) w[i] = skew & 4 ? w[i + 1] : w[i];
    for (int i = 0; i < 32; i++) w[i] = __funnelshift_r(w[i], w[i + 1], 8 * skew);
#pragma unroll
    for (int i = 0; i < 8; i++) shared_at<uint4>(first_piece ^ 16 * i) = {w[4 * i], w[4 * i + 1], w[4 * i + 2], w[4 * i + 3]};
  }

  // clear zeroes a run from a byte on.
  __device__ static void clear(u32 first_piece, int byte) {
    if (Size == 1 && byte & 1) shared_at<u8>(first_piece ^ byte++) = 0;
    if (byte & 2) shared_at<u16>(first_piece ^ byte) = 0, byte += 2;
    if (byte & 4) shared_at<u32>(first_piece ^ byte) = 0, byte += 4;
    if (byte & 8) shared_at<u64>(first_piece ^ byte) = 0, byte += 8;
#pragma unroll 1
    for (; byte < run_bytes; byte += 16) shared_at<uint4>(first_piece ^ byte) = {};
  }

 public:
  __device__ ShiftedPanel(const WgmmaGemm& g, const TileJob& job, bool is_a) {
    PanelPlace<Size> p(g, job, is_a);
    u32 data = job.arrays[is_a ? ARRAY_A : ARRAY_B].data, pitch = job.arrays[is_a ? ARRAY_A : ARRAY_B].pitch;
    at = p.panel.at, overhangs_at = p.panel.overhangs_at, skew = (data + own_run() * pitch) % 16, skewed = (data | pitch) % 16;
    depth_major = p.depth_major, runs = u32(p.panel.mapped) ? 0 : depth_major ? p.count : p.blocks() * block_runs;
  }

  // finish leaves zeros past the depth. Past the outer size there may be anything. The warps take turns at the odd runs.
  __device__ void finish(u32 buffer, int stage, int depth_left) const {
    bool is_last = depth_left < run_bytes / Size;
    if (!skewed && !is_last) return;
#pragma unroll 1
    for (int run = own_run(stage); run < runs; run += 32 * shifter_warps) {
      u32 first_piece = buffer + at + run * run_bytes + run % 8 * 16;
      if (skewed) shift(first_piece, buffer + overhangs_at + run * 16);
      asm volatile("" ::: "memory");
      if (is_last) clear(first_piece, depth_major ? depth_left * Size : run % block_runs < depth_left ? run_bytes : 0);
    }
  }
};
