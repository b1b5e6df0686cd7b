// The fast packs, at the speed of memory: realigning, transposing, and widening FP8 or FP4 to bf16.
// One launch does all that a product needs. Each thread moves 16 bytes at a time.
#include "scales.cuh"
#include "sync.cuh"

__device__ inline i64 start(const Side& side, i64 b) { return locate(side.data, side.indirect, side.stride, b) + side.offset; }

constexpr int threads = 256, pieces_per_thread = 4;

// shifted is the 16 bytes that start so far into two aligned pieces.
__device__ inline uint4 shifted(uint4 low, uint4 high, int skew) {
  u32 w[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  for (int i = 0; i < 6; i++) w[i] = skew & 8 ? w[i + 2] : w[i];
  for (int i = 0; i < 5; i++) w[i] = skew & 4 ? w[i + 1] : w[i];
  for (int i = 0; i < 4; i++) w[i] = __funnelshift_r(w[i], w[i + 1], skew % 4 * 8);
  return {w[0], w[1], w[2], w[3]};
}

// load_piece reads bytes [at, at + 16) of a run at any address, and no byte outside the run.
__device__ inline uint4 load_piece(i64 run, i64 at, i64 length) {
  int skew = (run + at) & 15;
  const uint4* aligned = reinterpret_cast<const uint4*>(run + at - skew);
  if (at >= skew && at - skew + (skew ? 32 : 16) <= length) return shifted(__ldg(aligned), __ldg(aligned + (skew != 0)), skew);
  u32 w[4] = {};
  int from = max(-at, 0ll), to = max(min(length - at, 16ll), 0ll);
  if (to == 0) return {};
#pragma unroll
  for (int i = 0; i < 16; i++) {
    if (i >= from && i < to) w[i / 4] |= u32(__ldg(reinterpret_cast<const u8*>(run + at) + i)) << i % 4 * 8;
  }
  return {w[0], w[1], w[2], w[3]};
}

// store_piece writes the part of an aligned piece that lies inside the run.
__device__ inline void store_piece(i64 run, i64 at, i64 length, uint4 piece) {
  if (at >= 0 && at + 16 <= length) {
    *reinterpret_cast<uint4*>(run + at) = piece;
    return;
  }
  u32 w[4] = {piece.x, piece.y, piece.z, piece.w};
  int from = max(-at, 0ll), to = max(min(length - at, 16ll), 0ll);
#pragma unroll
  for (int i = 0; i < 16; i++) {
    if (i >= from && i < to) reinterpret_cast<u8*>(run + at)[i] = u8(w[i / 4] >> i % 4 * 8);
  }
}

// A Cursor walks a thread's pieces, which are a block's width apart.
struct Cursor {
  u32 run, piece, per_run;

  __device__ Cursor(const CopyJob& job, u32 block) : per_run(job.pieces_per_run) {
    run = 0, piece = block * threads * pieces_per_thread + threadIdx.x;
    wrap();
  }
  __device__ void next() { piece += threads, wrap(); }
  __device__ void wrap() {
    if (piece >= per_run) run += piece / per_run, piece %= per_run;
  }
};

// Where runs are long, a warp keeps to one. It then finds its place once, and tests only the pieces at the run's ends.
__device__ inline void realign_long(const CopyJob& job, i64 from, i64 to, u32 block) {
  u32 per_run = u32(job.pieces_per_run) / (32 * pieces_per_thread), index = block * (threads / 32) + threadIdx.x / 32, run = index / per_run;
  if (run >= job.to_runs) return;
  from += run * job.from.pitch, to += run * job.to.pitch;
  i64 at = (i64(index - run * per_run) * 32 * pieces_per_thread + threadIdx.x % 32) * 16 - (to & 15), length = run < job.runs ? job.length : 0;
  int skew = (from + at) & 15, room = max(min(min(length - 32 + skew, job.to_length - 16) - at, 4096ll), -1ll);
  const uint4* source = reinterpret_cast<const uint4*>(from + at - skew);
  u32 ends = 0;
#pragma unroll
  for (int first = 0; first < pieces_per_thread; first += 2) {
    uint4 low[2] = {}, high[2] = {};
    for (int i = first; i < first + 2; i++) {
      if (512 * i <= room && (i > 0 || at >= skew)) low[i % 2] = __ldg(source + 32 * i), high[i % 2] = __ldg(source + 32 * i + 1);
      else ends |= 1 << i;
    }
    for (int i = first; i < first + 2; i++) {
      if (!(ends >> i & 1)) reinterpret_cast<uint4*>(to + at)[32 * i] = shifted(low[i % 2], high[i % 2], skew);
    }
  }
#pragma unroll 1
  for (; ends && at < job.to_length; ends >>= 1, at += 512) {
    if (ends & 1) store_piece(to, at, job.to_length, load_piece(from, at, length));
  }
}

__device__ inline void realign(const CopyJob& job, i64 from, i64 to, u32 block) {
  if (job.pieces_per_run % (32 * pieces_per_thread) == 0) return realign_long(job, from, to, block);
  Cursor cursor(job, block);
#pragma unroll 1
  for (int i = 0; i < pieces_per_thread && cursor.run < job.to_runs; i++, cursor.next()) {
    i64 target = to + cursor.run * job.to.pitch, at = i64(cursor.piece) * 16 - (target & 15);
    store_piece(target, at, job.to_length, load_piece(from + cursor.run * job.from.pitch, at, cursor.run < job.runs ? job.length : 0));
  }
}

// A value of these formats times a tiled scale fits a bf16 exactly, within f32's normal range. A piece here is 8 elements.
template <class Format, int Bits>
__device__ inline void widen(const CopyJob& job, i64 from, i64 to, u32 block, i64 batch) {
  Scales scales(job.scales, batch, 0, job.depth);
  Cursor cursor(job, block);
  u64 codes[pieces_per_thread];
  u32 scale_codes[pieces_per_thread];
  Cursor reader = cursor;
#pragma unroll
  for (int i = 0; i < pieces_per_thread; i++, reader.next()) {
    codes[i] = scale_codes[i] = 0;
    if (reader.run >= job.runs || reader.piece * 8 >= job.depth) continue;
    i64 address = from + reader.run * job.from.pitch + reader.piece * Bits;
    codes[i] = Bits == 8 ? __ldg(reinterpret_cast<const u64*>(address)) : __ldg(reinterpret_cast<const u32*>(address));
    if (scales.mode) scale_codes[i] = __ldg(reinterpret_cast<const u8*>(scales.base) + scales.index(job.first_run + reader.run, reader.piece * 8));
  }
#pragma unroll
  for (int i = 0; i < pieces_per_thread; i++, cursor.next()) {
    float scale = scales.mode == VEC16 ? fabsf(Fp8E4::decode(scale_codes[i])) : scales.mode ? decode_ue8m0(scale_codes[i]) : 1;
    auto bits = [&](int e) { return __float_as_uint(Format::decode(u32(codes[i] >> e * Bits)) * scale); };
    auto pair = [&](int e) { return __byte_perm(bits(e), bits(e + 1), 0x7632); };
    if (cursor.run < job.to_runs) {
      *reinterpret_cast<uint4*>(to + cursor.run * job.to.pitch + i64(cursor.piece) * 16) = {pair(0), pair(2), pair(4), pair(6)};
    }
  }
}

// A tile gives each of its target runs 128 bytes. The exclusive-or spreads its reads over all banks.
template <int Bytes>
__device__ inline void transpose(const CopyJob& job, i64 from, i64 to, u32 block, uint4* tile) {
  constexpr int runs = 128 / Bytes, pieces = 8 * Bytes, group = 16 / Bytes, per_word = 4 / Bytes;
  u32 across = job.pieces_per_run / 8 + (job.pieces_per_run % 8 != 0);
  i64 first_run = i64(block % across) * runs, first_element = i64(block / across) * 128;
#pragma unroll 2
  for (int i = threadIdx.x; i < runs * pieces; i += threads) {
    int run = i / pieces, piece = i % pieces;
    tile[run * pieces + (piece ^ run / group)] =
        load_piece(from + (first_run + run) * job.from.pitch, first_element * Bytes + piece * 16, first_run + run < job.runs ? job.length : 0);
  }
  __syncthreads();
  int g = threadIdx.x % 8;
  for (int word = threadIdx.x / 8; word < pieces * 4; word += threads / 8) {
    u32 w[group];
    for (int r = 0; r < group; r++) w[r] = reinterpret_cast<const u32*>(tile + (g * group + r) * pieces + (word / 4 ^ g))[word % 4];
#pragma unroll
    for (int e = 0; e < per_word; e++) {
      auto column = [&](int quarter) {
        const u32* v = w + quarter * per_word;
        if constexpr (Bytes == 4) return v[0];
        else if constexpr (Bytes == 2) return __byte_perm(v[0], v[1], e ? 0x7632 : 0x5410);
        else return __byte_perm(__byte_perm(v[0], v[1], 0x40 + 0x11 * e), __byte_perm(v[2], v[3], 0x40 + 0x11 * e), 0x5410);
      };
      i64 run = first_element + word * per_word + e, at = first_run * Bytes + g * 16;
      if (run < job.to_runs && at < job.to_length) {
        *reinterpret_cast<uint4*>(to + run * job.to.pitch + at) = {column(0), column(1), column(2), column(3)};
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(threads, 6) copy(const __grid_constant__ CopyJobs copies) {
  __shared__ uint4 tile[1024];
  u32 block = blockIdx.x, index = 0;
  while (block >= copies.jobs[index].blocks) block -= copies.jobs[index++].blocks;
  const CopyJob& job = copies.jobs[index];
  u32 batch = block / u32(job.blocks_per_batch);
  block %= u32(job.blocks_per_batch);
  admit_next_kernel();
  i64 from = start(job.from, batch), to = start(job.to, batch);
  if (job.kind == REALIGN) realign(job, from, to, block);
  else if (job.kind == WIDEN && job.type == E4M3) widen<Fp8E4, 8>(job, from, to, block, batch);
  else if (job.kind == WIDEN && job.type == E5M2) widen<Fp8E5, 8>(job, from, to, block, batch);
  else if (job.kind == WIDEN) widen<Fp4, 4>(job, from, to, block, batch);
  else if (job.element_bytes == 1) transpose<1>(job, from, to, block, tile);
  else if (job.element_bytes == 2) transpose<2>(job, from, to, block, tile);
  else transpose<4>(job, from, to, block, tile);
}
