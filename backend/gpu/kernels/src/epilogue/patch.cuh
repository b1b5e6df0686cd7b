// From a thread's sums, of some rows by some columns, to D's type.
#pragma once
#include "../mainloop/gather.cuh"
#include "tile.cuh"

// A Patch is those elements of one matrix, as a TileEpilogue's place. Any that D lacks stand for its last row or column.
template <Type In, int Rows, int Cols>
struct Patch {
  using Narrow = std::conditional_t<In == F16, F16Out, Bf16Out>;
  using Value = std::conditional_t<In == F64, double, std::conditional_t<In == I8, int, float>>;
  const Output& o;
  u32 batch, rows[Rows], cols[Cols];

  __device__ static bool is_narrow(const Output& o) { return (In == BF16 || In == F16) && u32(o.type) != F32; }
  __device__ bool repeats(const Term&) const { return false; }
  __device__ i64 at(const Term& t, int i, int j) const { return min(rows[i], u32(o.rows) - 1) * t.down + min(cols[j], u32(o.cols) - 1) * t.across; }

  template <int Size>
  __device__ void load(const Term& t, Value (&to)[Size]) const {
    i64 matrix = matrix_at(t, batch);
    auto each = [&](auto read) {
      if (Cols > 1 && t.across == 0) {
        for (int i = 0; i < Size; i++) to[i] = i < Rows ? read(matrix + at(t, i, 0)) : to[i % Rows];
      } else if (Rows > 1 && t.down == 0) {
        for (int i = 0; i < Size; i++) to[i] = i % Rows ? to[i - 1] : read(matrix + at(t, 0, i / Rows));
      } else {
        for (int i = 0; i < Size; i++) to[i] = read(matrix + at(t, i % Rows, i / Rows % Cols));
      }
    };
    if (is_narrow(o)) each([](i64 address) { return Value(Narrow::decode(__ldca(reinterpret_cast<const u16*>(address)))); });
    else each([](i64 address) { return __ldca(reinterpret_cast<const Value*>(address)); });
  }

  __device__ void store_at(i64 address, Value x) const {
    if (is_narrow(o)) __stwb(reinterpret_cast<u16*>(address), u16(Narrow::encode(x)));
    else __stwb(reinterpret_cast<Value*>(address), x);
  }

  // No call that comes here has an aux matrix.
  template <int Size>
  __device__ void store(const Term&, const Value (&)[Size]) const {}
};

// Sums of int32 stay as they are. Those of f64 take an alpha and a beta from the host, and a bias.
template <Type In>
struct PatchEpilogue {
  template <class Place>
  __device__ PatchEpilogue(const Output&, const Place&) {}

  template <class Place, class Value, int Size>
  __device__ void apply(const Place& place, Value (&x)[Size]) const {
    if constexpr (In == F64) {
      const Output& o = place.o;
      double term[Size];
      for (double& sum : x) sum = __dmul_rn(sum, o.alpha.re);
      if (o.c.data) place.load(o.c, term);
      for (int i = 0; o.c.data && i < Size; i++) x[i] = fma(o.beta.re, term[i], x[i]);
      if (o.bias.data) place.load(o.bias, term);
      for (int i = 0; o.bias.data && i < Size; i++) x[i] += term[i];
    }
  }
};

template <Type In>
using EpilogueOf = std::conditional_t<In == F64 || In == I8, PatchEpilogue<In>, TileEpilogue<false>>;

// A LinearEpilogue is the commonest case of a TileEpilogue, with the same bits and a third of its instructions. It
// is made before the main loop, so that the bias has arrived by the end of that.
template <class Place>
class LinearEpilogue {
  static constexpr int rows = sizeof(Place::rows) / 4, cols = sizeof(Place::cols) / 4;
  const Output& o;
  int kind;
  u32 bias[rows > cols ? rows : cols];

  template <int Count>
  __device__ void load_bias(const Place& place, const u32 (&indices)[Count], u32 last) {
    i64 first = o.bias.data + place.batch * o.bias.stride;
    if (Place::is_narrow(o)) {
      for (int i = 0; i < Count; i++) bias[i] = __ldca(reinterpret_cast<const u16*>(first) + min(indices[i], last));
    } else {
      for (int i = 0; i < Count; i++) bias[i] = __ldca(reinterpret_cast<const u32*>(first) + min(indices[i], last));
    }
  }

  __device__ float bias_at(int i) const { return Place::is_narrow(o) ? Place::Narrow::decode(bias[i]) : __uint_as_float(bias[i]); }

 public:
  __device__ LinearEpilogue(const Place& place, int kind) : o(place.o), kind(std::is_same_v<typename Place::Value, float> ? kind : NOT_LINEAR) {
    for (u32& x : bias) x = 0;
    if (this->kind == BIAS_OF_ROWS) load_bias(place, place.rows, u32(o.rows) - 1);
    if (this->kind == BIAS_OF_COLS) load_bias(place, place.cols, u32(o.cols) - 1);
  }

  // apply reports whether the epilogue is of this kind.
  template <class Value>
  __device__ bool apply(Value (&x)[rows * cols]) const {
    if (kind == NOT_LINEAR) return false;
    if (kind == UNSCALED) return true;
    float alpha = o.alpha.re;
    if (kind == BIAS_OF_ROWS) {
      for (int i = 0; i < rows * cols; i++) x[i] = fma(alpha, float(x[i]), bias_at(i % rows));
    } else {
      for (int i = 0; i < rows * cols; i++) x[i] = fma(alpha, float(x[i]), kind == SCALED ? -0.f : bias_at(i / rows));
    }
    return true;
  }
};
