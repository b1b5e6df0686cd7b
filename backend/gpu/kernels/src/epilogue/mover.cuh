// The warps that move C, D and aux between global and shared memory, and read the terms of rows and columns, while the others multiply.
#pragma once
#include "../loader/piece.cuh"
#include "columns.cuh"

__device__ inline void store_global(i64 address, uint4 x, int index, int limit) {
  asm volatile(IF_BELOW("st.global.v4.u32 [%0], {%1, %4, %5, %6}") ::"l"(address), "r"(x.x), "r"(index), "r"(limit), "r"(x.y), "r"(x.z), "r"(x.w) : "memory");
}

__device__ inline void store_global(i64 address, u16 x, int index, int limit) {
  asm volatile(IF_BELOW("st.global.u16 [%0], %1") ::"l"(address), "h"(x), "r"(index), "r"(limit) : "memory");
}

__device__ inline void store_global(i64 address, u8 x, int index, int limit) {
  asm volatile(IF_BELOW("st.global.u8 [%0], %1") ::"l"(address), "h"(u16(x)), "r"(index), "r"(limit) : "memory");
}

// A round of one matrix, as runs of bytes. Runs that are a warp's 16 columns apart have the same skew, and so go together as a set.
template <int Threads>
class MovedRuns {
  static constexpr int most = wgmma_cols / 16;
  i64 origin, pitch;
  u32 place, room, thread;
  int bytes, cols, sets;

  struct Set {
    i64 global;
    u32 shared;
    int skew, count;
  };

  // each shares out so many items of each set.
  template <class F>
  __device__ void each(int items, F f) const {
    float inverse = __fdividef(1, items);
#pragma unroll 1
    for (int item = thread; item < sets * items; item += Threads) {
      int set = (item + 0.5f) * inverse, skew = (u32(origin) + set * u32(pitch)) % 16;
      f(Set{origin + set * pitch, place + set * room + skew, skew, (cols - set + 15) / 16}, item - set * items);
    }
  }

  template <class T>
  __device__ void store_item(const Set& s, int byte) const {
    T values[most];
    int count = byte + int(sizeof(T)) <= bytes ? s.count : 0;
    for (int i = 0; i < most; i++) values[i] = shared_at<T>(s.shared + (count ? byte : -s.skew) + i * 16 * room);
    i64 to = s.global + byte;
    for (int i = 0; i < most; i++, to += 16 * pitch) store_global(to, values[i], i, count);
  }

  template <class T>
  __device__ void store_ends() const {
    each((bytes % 16 ? 32 : 16) / sizeof(T), [&](const Set& s, int i) {
      int head = min(-s.skew & 15, bytes), byte = i * sizeof(T);
      store_item<T>(s, byte < head ? byte : byte + (bytes - head & ~15));
    });
  }

 public:
  __device__ MovedRuns(const WgmmaGemm& g, const TileJob& job, int array, const Staging& staging, u32 shared, int first, int end, u32 thread)
      : pitch(job.arrays[array].pitch), place(shared + u32(staging.at)), room(staging.room), thread(thread) {
    const TileJob::Place& p = job.place;
    u32 row = p.row + first * chunk_rows, rows = min(p.rows - row, (end - first) * chunk_rows);
    origin = job.arrays[array].data + p.col * pitch + u64(row / 8) * u32(staging.bits);
    bytes = (rows * u32(staging.bits) + 7) / 8, cols = min(p.cols - p.col, wgmma_cols), sets = 16;
    // A warp's columns of D are one run if they have no gaps. Each one's last chunk then spills into the next, whose first is
    // written later. A pitch near a multiple of 64 would crowd them into a few banks.
    if (array == ARRAY_D && pitch == bytes && !u32(g.shares_room) && rows >= chunk_rows && cols == wgmma_cols && (bytes + 2) % 64 > 4) bytes *= 16, sets = 1;
  }

  __device__ StagedColumns staged(const Staging& staging, int first) const {
    return {place - first * chunk_rows / 8 * u32(staging.bits), sets == 1 ? u32(pitch) : room, u32(origin) % 16, sets == 1 ? 0 : u32(pitch) % 16};
  }

  __device__ bool is_ragged() const { return (u32(origin) | (sets == 1 ? 0 : u32(pitch)) | bytes) % 16; }

  __device__ void fetch(i64 end) const {
    each((bytes + 15) / 16 + is_ragged(), [&](const Set& s, int i) {
      int byte = 16 * i - s.skew, count = byte < bytes ? s.count : 0;
      copy_before<most>(end, count, [&](int j) { return s.shared + byte + j * 16 * room; }, [&](int j) { return s.global + byte + j * 16 * pitch; });
    });
  }

  // A mask's last byte keeps its bits past the last row.
  __device__ void keep_spare_bits(int rows) const {
#pragma unroll 1
    for (int c = thread; c < cols; c += Threads) {
      u8 &ours = shared_at<u8>(place + c * room + (u32(origin) + c * u32(pitch)) % 16 + bytes - 1), spare = 0xff << rows % 8;
      ours = ours & ~spare | __ldcg(reinterpret_cast<const u8*>(origin + c * pitch + bytes - 1)) & spare;
    }
  }

  __device__ void store() const {
    each(bytes / 16, [&](const Set& s, int i) { store_item<uint4>(s, (-s.skew & 15) + 16 * i); });
    if (!is_ragged()) return;
    if ((u32(origin) | u32(pitch) | bytes) % 2) store_ends<u8>();
    else store_ends<u16>();
  }
};

template <int Warps, bool Wide>
class Mover {
  static constexpr int threads = 32 * Warps;
  const WgmmaGemm& g;
  const TileJob& job;
  u32 shared, thread, steps;
  int first, end;

  __device__ float scalar(int array) const { return job.arrays[array].value; }
  __device__ MovedRuns<threads> runs(int array, const Staging& staging) const { return {g, job, array, staging, shared, first, end, thread}; }

  __device__ static void sync() {
    if (Warps > 1) asm volatile("bar.sync 1, %0;" ::"n"(threads) : "memory");
    else __syncwarp();
  }

  // read gives a thread its elements of a vector, from a first to as far as there are any.
  template <int Count>
  __device__ void read(float (&to)[Count], int array, int type, int first, int length) const {
    i64 data = job.arrays[array].data;
    u32 bits[Count];
    auto index = [&](int i) { return min(first + thread + i * threads, length - 1); };
    if (type == F32) {
      for (int i = 0; i < Count; i++) to[i] = load_global(data + 4ll * index(i));
      return;
    }
    for (int i = 0; i < Count; i++) bits[i] = __ldcg(reinterpret_cast<const u16*>(data) + index(i));
    for (int i = 0; i < Count; i++) to[i] = type == BF16 ? Bf16Out::decode(bits[i]) : F16Out::decode(bits[i]);
  }

  __device__ void share_row_terms() const {
    constexpr int count = 256 / threads;
    const TileJob::Place& p = job.place;
    float biases[count], scales[count], alphas[count];
    for (int i = 0; i < count; i++) biases[i] = -0.f, scales[i] = alphas[i] = 1;
    if (steps & BIAS && job.arrays[ARRAY_BIAS].data) read(biases, ARRAY_BIAS, g.bias_type, p.row, p.rows);
    if (steps & row_scales) read(scales, ARRAY_SCALE_A, F32, p.row, p.rows);
    if (steps & row_alphas) read(alphas, ARRAY_ALPHA, F32, p.row, p.rows);
    for (int i = 0, row = thread; i < count; i++, row += threads) {
      if (row < int(g.tile_rows) && steps & BIAS) shared_at<float>(shared + u32(g.biases_at) + 4 * row) = biases[i];
      u32 factor = alphas[i] == 0 ? hidden_row : __float_as_uint(fma(alphas[i], scales[i], 0.f));
      if (row < int(g.tile_rows) && steps & (row_scales | row_alphas)) shared_at<u32>(shared + u32(g.factors_at) + 4 * row) = factor;
    }
  }

  __device__ void share_col_terms(float scale) const {
    constexpr int count = wgmma_cols / threads;
    float biases[count], scales[count];
    for (int i = 0; i < count; i++) biases[i] = -0.f, scales[i] = 1;
    if (steps & col_bias) read(biases, ARRAY_BIAS, g.bias_type, job.place.col, job.place.cols);
    if (steps & col_scales && !(steps & zero_alpha)) read(scales, ARRAY_SCALE_B, F32, job.place.col, job.place.cols);
    for (int i = 0; i < count; i++) shared_at<float2>(shared + u32(g.cols_at) + 8 * (thread + i * threads)) = {scale * scales[i], biases[i]};
  }

  // Lane p asks whether path p has these steps. Some steps make no difference to the path.
  __device__ int path() const {
    u32 own = any_steps;
#pragma unroll
    for (int p = 0; p < last_path<Wide>; p++) own = lane_id() == p ? steps_of_path<Wide>(p) : own;
    return __ffs(__ballot_sync(all_lanes, own == (steps & ~(col_scales | col_bias | SUMS_D)) || own == any_steps)) - 1;
  }

  __device__ void prepare_c_and_aux(Round& round) const {
    const TileJob::Place& p = job.place;
#pragma unroll 1
    for (int array = steps & reads_c ? ARRAY_C : ARRAY_AUX; array <= (steps & AUX ? ARRAY_AUX : ARRAY_C); array += ARRAY_AUX - ARRAY_C) {
      const Staging& staging = array == ARRAY_C ? g.c : g.aux;
      MovedRuns<threads> input = runs(array, staging);
      (array == ARRAY_C ? round.c : round.aux) = input.staged(staging, first);
      if (array == ARRAY_AUX && steps & (RELU | GELU)) return;
      input.fetch(job.arrays[array].data + (p.cols - 1) * job.arrays[array].pitch + (p.rows * staging.bits + 7 >> 3));
    }
  }

  // The warps' sums of each row make this column of tiles' part of the bias gradient.
  __device__ void store_part() const {
    const TileJob::Place& p = job.place;
    i64 part = g.parts + p.col / wgmma_cols * g.part_stride + 4 * (i64(p.batch) * p.rows + p.row);
    for (int row = first * chunk_rows + thread; row < end * chunk_rows; row += threads) {
      float sum = 0;
      for (int warp = 0; warp < wgmma_cols / 16; warp++) {
        float own = shared_at<float>(shared + u32(g.sums_at) + 4 * (warp * u32(g.tile_rows) + row));
        sum += 16 * warp < p.cols - p.col ? own : 0;
      }
      store_global(part + 4 * row, sum, row, p.rows - p.row);
    }
  }

 public:
  __device__ Mover(const WgmmaGemm& g, const TileJob& job, u32 shared, u32 thread, int first)
      : g(g), job(job), shared(shared), thread(thread), first(first), end(min(first + int(g.round_chunks), job.place.chunks)) {}

  // next is the first chunk of the next round, which may be the next job's.
  __device__ int next() const { return end < job.place.chunks ? end : 0; }

  __device__ void prepare(Round& round) {
    bool ignores_c = scalar(ARRAY_BETA) == 0 || !job.arrays[ARRAY_C].data;
    steps = u32(g.steps) & ~(ignores_c ? reads_c : 0) | (scalar(ARRAY_ALPHA) == 0 ? zero_alpha : 0);
    float scale = steps & zero_alpha ? 0 : scalar(ARRAY_ALPHA) * scalar(ARRAY_SCALE_A) * scalar(ARRAY_SCALE_B);
    round.path = path(), round.steps = steps, round.rows = job.place.rows - job.place.row, round.cols = job.place.cols - job.place.col;
    round.scale = scale, round.beta = scalar(ARRAY_BETA) * scalar(ARRAY_SCALE_C), round.d_scale = scalar(ARRAY_SCALE_D), round.aux_scale = scalar(ARRAY_SCALE_AUX);
    round.first = first, round.end = end, round.d = runs(ARRAY_D, g.d).staged(g.d, first);
    if (steps & (reads_c | AUX)) prepare_c_and_aux(round);
    // A room that has served this tile has its terms.
    if (first >= int(g.round_chunks) * int(g.rooms)) return;
    if (steps & (BIAS | row_scales | row_alphas)) share_row_terms();
    if (steps & (col_scales | col_bias)) share_col_terms(scale);
  }

  __device__ void store() {
    const TileJob::Place& p = job.place;
    steps = g.steps;
    bool writes_aux = steps & AUX && steps & (RELU | GELU);
    if (writes_aux && steps & RELU && p.rows % 8 && p.rows - p.row <= end * chunk_rows) runs(ARRAY_AUX, g.aux).keep_spare_bits(p.rows), sync();
#pragma unroll 1
    for (int array = ARRAY_D; array <= (writes_aux ? ARRAY_AUX : ARRAY_D); array += ARRAY_AUX - ARRAY_D) runs(array, array == ARRAY_D ? g.d : g.aux).store();
    if (steps & SUMS_D) store_part();
    sync();
  }
};

// move_rounds prepares as many rounds ahead as there are rooms, and then stores the oldest.
template <int Warps, bool Wide>
__device__ inline void move_rounds(const WgmmaGemm& g, JobRing jobs, Handover handover, u32 thread) {
  struct Cursor {
    JobRing jobs;
    Handover handover;
    int first = 0;

    __device__ const TileJob& job() const { return shared_at<TileJob>(jobs.buffer()); }
    __device__ void advance(int next) {
      if (handover.turn(); (first = uniform(next)) == 0) jobs.turn();
    }
  } ahead = {jobs, handover}, behind = ahead;
  for (int prepared = 0;; prepared--) {
#pragma unroll 1
    for (; prepared < int(g.rooms); prepared++) {
      if (ahead.jobs.await_full(); uniform(ahead.job().place.stages) == 0) break;
      Mover<Warps, Wide> mover(g, ahead.job(), ahead.handover.room(), thread, ahead.first);
      mover.prepare(ahead.handover.round());
      ahead.handover.ready().arrive_after_copies();
      ahead.handover.ready().arrive();
      ahead.advance(mover.next());
    }
    if (prepared == 0) return;
    Mover<Warps, Wide> mover(g, behind.job(), behind.handover.room(), thread, behind.first);
    int next = mover.next();
    behind.handover.await_staged();
    mover.store();
    if (next == 0) behind.jobs.empty().arrive();
    behind.advance(next);
  }
}
