// The epilogue of the wgmma GEMM: docs/semantics.md's arithmetic on the sums where the tensor cores leave them, a chunk at a time.
// It touches only shared memory.
#pragma once
#include "activation.cuh"
#include "columns.cuh"

struct Amaxes {
  float d = 0, aux = 0;
};

// A ChunkWriter with any_steps tests for each step and type. Another has only these Steps, and terms of the Narrow type.
template <u32 Steps, Type Narrow, bool Integers>
class ChunkWriter {
  const WgmmaGemm& g;
  const Round& round;
  Amaxes& amaxes;
  u32 shared, steps = round.steps;
  Staged c = {round.c, g.c}, aux = {round.aux, g.aux};
  float2 col_terms[2] = {{round.scale, -0.f}, {round.scale, -0.f}};  // the factor and the bias
  float beta = round.beta, aux_scale = Steps == any_steps ? round.aux_scale : 1;

  __device__ bool has(u32 any) const { return Steps == any_steps ? steps & any : Steps & any; }
  __device__ int type_of(const Staging& s) const { return Steps == any_steps ? int(s.type) : Narrow; }
  __device__ static int own_col(int column) { return threadIdx.x / 32 * 16 + lane_id() / 4 + 8 * column; }

  __device__ void load_row_terms(i64 at, int chunk, Chunk& to) const {
    for (int i = 0; i < chunk_sums; i += 4) {
      float2 pair = shared_at<float2>(shared + u32(at) + 4 * (chunk * chunk_rows + first_row() + row_of(i)));
      to[i] = to[i + 2] = pair.x, to[i + 1] = to[i + 3] = pair.y;
    }
  }

  // clip zeroes what lies outside D.
  __device__ void clip(int chunk, Chunk& x) const {
    int rows = round.rows - chunk * chunk_rows - first_row(), cols = round.cols;
    for (int i = 0; i < chunk_sums; i++) x[i] = own_col(column_of(i)) < cols && row_of(i) < rows ? x[i] : 0;
  }

  __device__ void take_amax(float& amax, int chunk, Chunk& x) const {
    clip(chunk, x);
    for (float value : x) asm("max.NaN.f32 %0, %0, %1;" : "+f"(amax) : "f"(fabsf(value)));
  }

  // The lanes halve their rows three times, until each has one row's sum over the warp's columns.
  __device__ void sum_rows(int chunk, const Chunk& x) const {
    float sums[8];
    bool inside[2] = {own_col(0) < round.cols, own_col(1) < round.cols};
    for (int r = 0; r < 8; r++) {
      sums[r] = inside[0] ? x[r / 2 * 4 + r % 2] : 0;
      if (inside[1]) sums[r] = __fadd_rn(sums[r], x[r / 2 * 4 + r % 2 + 2]);
    }
#pragma unroll
    for (int half = 4; half > 0; half /= 2) {
      bool upper = lane_id() & 4 * half;
      for (int r = 0; r < half; r++) sums[r] = (upper ? sums[r + half] : sums[r]) + __shfl_xor_sync(all_lanes, upper ? sums[r] : sums[r + half], 4 * half);
    }
    int row = chunk * chunk_rows + lane_id() / 8 * 8 + first_row() + lane_id() / 4 % 2;
    shared_at<float>(shared + u32(g.sums_at) + 4 * (threadIdx.x / 32 * u32(g.tile_rows) + row)) = sums[0];
  }

  __device__ void write_mask(int chunk, const Chunk& x) const {
    u32 words[2] = {};
    for (int i = 0; i < chunk_sums; i++) words[column_of(i)] |= u32(x[i] >= 0) << row_of(i);
    for (int column = 0; column < 2; column++) {
      u32 word = words[column] << first_row();
      word |= __shfl_xor_sync(all_lanes, word, 1);
      word |= __shfl_xor_sync(all_lanes, word, 2);
      aux.mask_byte(chunk, column, lane_id() % 4) = word >> lane_id() % 4 * 8;
    }
  }

  __device__ void scale_and_add(int chunk, Chunk& x) const {
    Chunk term;
    if (has(row_scales | row_alphas)) {
      load_row_terms(g.factors_at, chunk, term);
      for (int i = 0; i < chunk_sums; i++) x[i] = Steps == any_steps && __float_as_uint(term[i]) == hidden_row ? 0 : x[i] * term[i];
    }
    if (has(zero_alpha)) {
      for (float& value : x) value = 0;
    }
    for (int i = 0; i < chunk_sums; i++) term[i] = col_terms[column_of(i)].y;
    if (has(BIAS)) load_row_terms(g.biases_at, chunk, term);
    for (int i = 0; i < chunk_sums; i++) x[i] = fma(x[i], col_terms[column_of(i)].x, term[i]);
    if (has(reads_c)) {
      c.load(type_of(g.c), chunk, term);
      for (int i = 0; i < chunk_sums; i++) x[i] = fma(beta, term[i], x[i]);
    }
  }

  __device__ void activate(int chunk, Chunk& x) const {
    Chunk term;
    if (has(RELU)) {
      if (has(AUX)) write_mask(chunk, x);
      for (float& value : x) value = value < 0 ? 0 : value;
    } else if (has(GELU)) {
      if (has(AUX)) {
        if (has(takes_amax)) take_amax(amaxes.aux, chunk, x);
        for (int i = 0; i < chunk_sums; i++) term[i] = x[i] * aux_scale;
        aux.store(type_of(g.aux), chunk, term);
      }
      for (float& value : x) value = gelu(value);
    } else if (has(DRELU)) {
      for (int i = 0; i < chunk_sums; i++) x[i] = aux.mask_byte(chunk, column_of(i), i / 4) & 1 << first_row() + i % 2 ? x[i] : 0;
    } else if (has(DGELU)) {
      aux.load(type_of(g.aux), chunk, term);
      for (int i = 0; i < chunk_sums; i++) x[i] *= quick_gelu_slope(term[i] * aux_scale);
    }
  }

 public:
  Staged d = {round.d, g.d};

  __device__ ChunkWriter(const WgmmaGemm& g, const Round& round, Amaxes& amaxes, u32 shared) : g(g), round(round), amaxes(amaxes), shared(shared) {
    for (int i = 0; i < 2 && steps & (col_scales | col_bias); i++) col_terms[i] = shared_at<float2>(shared + u32(g.cols_at) + 8 * own_col(i));
  }

  __device__ void write(int chunk, Chunk& x) const {
    if (!(Integers && has(wide_d) && u32(g.d.type) == I32)) scale_and_add(chunk, x);
    if (has(RELU | GELU | DRELU | DGELU)) activate(chunk, x);
    if (has(DRELU | DGELU) && steps & SUMS_D) sum_rows(chunk, x);
    if (has(takes_amax)) take_amax(amaxes.d, chunk, x);
    for (int i = 0; has(scales_d) && i < chunk_sums; i++) x[i] *= round.d_scale;
    __syncwarp();
    d.store(has(wide_d) ? F32 : type_of(g.d), chunk, x);
  }
};

// downwards unrolls a loop from end - 1 to first, which overlap From to To. Each jump over code misses the instruction cache, so it makes few.
template <int From, int To, class F>
__device__ __forceinline__ void downwards(int first, int end, F f) {
  if constexpr (constexpr int middle = (From + To) / 2; middle == From) {
    f(From);
  } else {
    if (end > middle) downwards<middle, To>(first, end, f);
    if (first < middle) downwards<From, middle>(first, end, f);
  }
}

template <class Sum, Type Narrow, int MostChunks, bool Wide>
class FragmentEpilogue {
  using Sums = Sum[MostChunks * chunk_sums];
  const WgmmaGemm& g;
  Handover handover;
  Amaxes amaxes;

  // Integer sums become floats where they are, unless D takes them as they are.
  __device__ static float as_float(float sum) { return sum; }
  __device__ static float as_float(int sum) { return __int_as_float(sum); }

  // The chunks go last to first, as columns with no gaps need, and as a D does that lies just after its input. Light steps are unrolled.
  template <u32 Steps>
  __device__ __forceinline__ void write_round(const Sums& sums, int first, int end) {
    ChunkWriter<Steps, Narrow, std::is_integral_v<Sum>> writer(g, handover.round(), amaxes, handover.room());
    Chunk x;
    auto take = [&](int chunk) INLINED {
      for (int i = 0; i < chunk_sums; i++) x[i] = as_float(sums[chunk * chunk_sums + i]), pin(x[i]);
    };
    auto unrolled = [&](bool paired) INLINED {
      writer.d.paired = paired;
      downwards<0, MostChunks>(first, end, [&](int chunk) INLINED { take(chunk), writer.write(chunk, x); });
    };
    if constexpr (Steps & (GELU | AUX)) {
#pragma unroll 1
      for (int chunk = end - 1; chunk >= first; chunk--) {
        with_constant<0, MostChunks - 1>(chunk, [&](auto which) INLINED { take(which.value); });
        writer.write(chunk, x);
      }
    } else if (writer.d.paired) {
      unrolled(true);
    } else {
      unrolled(false);
    }
  }

 public:
  __device__ FragmentEpilogue(const WgmmaGemm& g, Handover handover) : g(g), handover(handover) {}

  __device__ __forceinline__ void write(Sums& sums, int chunks) {
    if constexpr (std::is_integral_v<Sum>) {
      for (int i = 0; u32(g.d.type) != I32 && i < MostChunks * chunk_sums; i++) sums[i] = __float_as_int(float(sums[i]));
    }
#pragma unroll 1
    for (int end = 0; end < chunks; handover.turn()) {
      const Round& round = handover.round();
      handover.await_ready();
      int first = uniform(round.first), path = uniform(round.path);
      end = uniform(round.end);
      if (uniform(threadIdx.x / 32 * 16 < round.cols)) {
        with_constant<0, last_path<Wide>>(path, [&](auto which) INLINED { write_round<steps_of_path<Wide>(which.value)>(sums, first, end); });
      }
      handover.staged().arrive();
    }
  }

  // Magnitudes compare as their bits do, and a NaN is the largest.
  __device__ void publish_amaxes() const {
    auto publish = [](i64 address, float amax) {
      u32 bits = __reduce_max_sync(all_lanes, __float_as_uint(amax));
      if (address && lane_id() == 0) atomicMax(reinterpret_cast<u32*>(address), bits);
    };
    if (u32(g.steps) & takes_amax) publish(g.amax_d, amaxes.d), publish(g.amax_aux, amaxes.aux);
  }
};
