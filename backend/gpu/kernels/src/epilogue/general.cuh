// The general epilogue: from the sums to D and the other outputs, and the transform, which has the same coefficients.
#pragma once
#include "../matrix_tile.cuh"
#include "call.cuh"

// Magnitudes compare as their bits do, and a NaN is the largest.
__device__ inline u32 magnitude(float x) { return __float_as_uint(x) & nan_bits; }

// One batch of a call, and a thread's share of the work on it: Count elements of each tile. Unless it MayBeComplex, no
// operand and no coefficient is.
template <class T, int Count, bool MayBeComplex>
struct Epilogue {
  using Place = MatrixTile<T, Count>;
  using Real = Values<T, Count>;
  enum { OF_A, OF_B, OF_C, OF_D, OF_BIAS, OF_AUX, ROLES };  // in the order of the call's views
  struct Parts {
    Real re, im;
  };

  const Call& call;
  i64 batch;
  u32 rows, cols;  // of D
  T row_sum = 0;

  __device__ Epilogue(const Call& call, i64 batch) : call(call), batch(batch) {
    Matrix d(call.d, batch);
    rows = d.rows, cols = d.cols;
    __syncthreads();
    if (LANE < ROLES && ROW_IN_TILE == 0) layout(LANE) = Matrix(view(LANE), batch);
    __syncthreads();
  }

  // The block works out its matrices' layouts once.
  __device__ static Layout& layout(int role) {
    __shared__ Layout layouts[ROLES];
    return layouts[role];
  }

  __device__ const View& view(int role) const { return (&call.a)[role]; }

  __device__ Parts load(const Place& place, int role) const {
    return {place.load(layout(role)), MayBeComplex && view(role).complex ? place.load(layout(role), 1) : Real{}};
  }

  __device__ void write(const Place& place, Parts x) {
    if (terms.row != place.row) read_terms(place);
    linear(place, x);
    if (call.epilogue & (RELU | DRELU | GELU | DGELU)) activate(place, x.re);
    if (call.epilogue & SUMS_D) {
      place.clear_unwanted(x.re);
      EACH(e, Count) row_sum += x.re[e];
    }
    if (call.amax_d) include(amax_d, place, x.re);
    if (u32(call.d.scales.mode)) scale(x.re, uniform_scale(call.d));
    if (u32(call.out_scales.mode)) quantise(place, x.re);
    store(place, x);
  }

  __device__ void transform(const Place& place) {
    Parts x = load(place, OF_A);
    if (terms.row != place.row) read_coefficients(place);
    combine(place, x);
    if (layout(OF_D).order <= ROW) return store(place, x);
    place.clear_unwanted(x.re), place.clear_unwanted(x.im);
    store(padded(place), x);
  }

  // sum_lanes adds what the threads of each row hold.
  __device__ static T sum_lanes(T value) {
    auto values = Place::template exchange<T>();
    values[LANE][ROW_IN_TILE] = value;
    __syncthreads();
    T sum = 0;
    for (int lane = 0; lane < lanes; lane++) sum += values[lane][ROW_IN_TILE];
    return sum;
  }

  __device__ void publish_amaxes() const {
    if (call.amax_d) publish(call.amax_d, amax_d);
    if (call.amax_aux) publish(call.amax_aux, amax_aux);
  }

 private:
  u32 amax_d = 0, amax_aux = 0;
  // What all the elements of a row share.
  struct {
    u32 row = ~0u;
    Complex<T> alpha, beta, bias;
    float scale_a;
    bool reads_c = false;
  } terms;

  __device__ void read_coefficients(const Place& place) {
    u32 i = min(place.i(), rows - 1);
    terms.row = place.row;
    terms.alpha = coefficient<T>(call, call.alpha, batch, i);
    terms.beta = layout(OF_C).base ? coefficient<T>(call, call.beta, batch, i) : Complex<T>{};
    terms.reads_c = layout(OF_C).base && (call.beta.is_vector || terms.beta.re != 0 || terms.beta.im != 0);
  }

  __device__ void read_terms(const Place& place) {
    u32 i = min(place.i(), rows - 1);
    read_coefficients(place);
    if (call.epilogue & BIAS) terms.bias = Matrix(call.bias, batch).template at<T>(i, 0);
    terms.scale_a = call.a.scales.mode ? Factor(call.a, batch, true).outer_scale(i) : 1;
  }

  __device__ float uniform_scale(const View& view) const { return Scales(view.scales, batch, 1, 1).at(0, 0); }

  __device__ static void scale(Real& x, float by) { EACH(e, Count) x[e] *= by; }

  // multiply lets a coefficient of 0 hide a NaN.
  __device__ void multiply(Parts& x, Complex<T> by) const {
    if constexpr (MayBeComplex) {
      EACH(e, Count) {
        Complex<T> y = times(call, by, Complex<T>{x.re[e], x.im[e]});
        x.re[e] = y.re, x.im[e] = y.im;
      }
    } else if (by.re != 1) {
      EACH(e, Count) x.re[e] = by.re == 0 ? 0 : by.re * x.re[e];
    }
  }

  // combine gives alpha·x + beta·C.
  __device__ void combine(const Place& place, Parts& x, bool scales_c = false) const {
    multiply(x, terms.alpha);
    if (!terms.reads_c) return;
    Parts c = load(place, OF_C);
    if (scales_c) place.apply_block_scales(Scales(call.c.scales, batch, cols, rows), c.re);
    multiply(c, terms.beta);
    EACH(e, Count) x.re[e] += c.re[e], x.im[e] += c.im[e];
  }

  __device__ void store(const Place& place, const Parts& x) const {
    place.store(layout(OF_D), x.re);
    if (MayBeComplex && call.d.complex) place.store(layout(OF_D), x.im, 1);
  }

  __device__ void linear(const Place& place, Parts& x) const {
    if (u32(call.a.scales.mode)) scale(x.re, terms.scale_a);
    if (call.b.scales.mode == OUTER) {
      Real scales = load_strip<T, Count>(F32, {Scales(call.b.scales, batch, 1, 1).base, place.j(0), lanes, 4 * lanes, place.wanted});
      EACH(e, Count) x.re[e] *= scales[e];
    } else if (u32(call.b.scales.mode)) {
      scale(x.re, Factor(call.b, batch, false).outer_scale(0));
    }
    combine(place, x, u32(call.c.scales.mode));
    if (call.epilogue & BIAS) EACH(e, Count) x.re[e] += terms.bias.re, x.im[e] += terms.bias.im;
  }

  __device__ void activate(const Place& place, Real& x) {
    const Layout& aux = layout(OF_AUX);
    if (call.epilogue & RELU) {
      if (call.epilogue & AUX) write_mask(place, aux, x);
      EACH(e, Count) x[e] = x[e] < 0 ? 0 : x[e];
      return;
    }
    float aux_scale = uniform_scale(call.aux);
    if (call.epilogue & GELU) {
      if (call.epilogue & AUX) {
        Real scaled = x;
        scale(scaled, aux_scale);
        place.store(aux, scaled);
        if (call.amax_aux) include(amax_aux, place, x);
      }
      EACH(e, Count) x[e] *= gelu_gate(x[e]);
      return;
    }
    Real saved = place.load(aux);
    if (call.epilogue & DRELU) EACH(e, Count) x[e] = saved[e] != 0 ? x[e] : 0;
    else EACH(e, Count) x[e] *= gelu_slope(T(aux_scale) * saved[e]);
  }

  // A thread writes a byte, and keeps the bits of elements that are not written.
  __device__ static void write_mask(const Place& place, const Layout& aux, const Real& x) {
    auto states = Place::template exchange<u32>();
    EACH(e, Count) states[LANE + e * lanes][ROW_IN_TILE] = !place.wants(e) ? 0 : x[e] >= 0 ? 0x101 : 1;
    __syncthreads();
#pragma unroll 1
    for (u32 own = threadIdx.x; own < Count * tile; own += lanes * tile) {
      u32 col = own / 4, row = own % 4 * 8, both = 0;
      for (int bit = 0; bit < 8; bit++) both |= states[col][row + bit] << bit;
      if (!both) continue;
      u8* byte = reinterpret_cast<u8*>(aux.base + ((aux.first + place.row + row + (place.col + col) * aux.ld) >> 3));
      *byte = (u8(both) == 0xff ? 0 : *byte & ~both) | both >> 8;
    }
  }

  // quantise writes the scale of each block, and divides the block by it.
  __device__ void quantise(const Place& place, Real& x) const {
    Scales scales(call.out_scales, batch, cols, rows);
    u32 length = scales.mode == VEC16 ? 16 : 32;
    auto sizes = Place::template exchange<u32>();
    EACH(e, Count) sizes[LANE + e * lanes][ROW_IN_TILE] = place.wants(e) ? magnitude(x[e]) : 0;
    Place::each_block(x, [&](u32 row, u32 col) {
      u32 amax = 0, i = place.row + row, j = place.col + col;
      EACH(r, 16) amax = max(amax, sizes[col][row + r]);
      if (length == 32) EACH(r, 16) amax = max(amax, sizes[col][(row ^ 16) + r]);
      u32 code = block_scale(scales.mode, call.d.type, __uint_as_float(amax));
      if (i < rows && j < place.col_end && row % length == 0) write_at<u8>(scales.base + scales.index(j, i), code);
      float scale = scales.mode == VEC16 ? Fp8E4::decode(code) : decode_ue8m0(code);
      return scale == 0 ? 0 : 1 / scale;
    });
  }

  // A transform fills the rest of a tiled order's tiles with zeros.
  __device__ Place padded(const Place& place) const {
    u32 down = call.d.order == COL4 ? 8 : call.d.order == COL32R ? 32 : 1, across = 32;
    if (call.d.transposed) across = down, down = 32;
    return {place.row, place.col, (rows + down - 1) & -down, (cols + across - 1) & -across};
  }

  __device__ static void include(u32& amax, const Place& place, const Real& x) {
    EACH(e, Count) amax = max(amax, place.wants(e) ? magnitude(x[e]) : 0);
  }

  __device__ __noinline__ static void publish(i64 address, u32 amax) {
    auto all = Place::template exchange<u32>();
    all[LANE][ROW_IN_TILE] = amax;
    __syncthreads();
    if (threadIdx.x >= lanes) return;
    for (int row = 0; row < tile; row++) amax = max(amax, all[threadIdx.x][row]);
    atomicMax(reinterpret_cast<u32*>(address), amax);
  }
};
