// Writing D from the decoding GEMMs.
#pragma once
#include "formats.cuh"
#include "tile.cuh"

// A Quad is four neighbouring columns of a row, as a TileEpilogue's place. It has few branches, since the whole card waits for it.
struct Quad {
  const Output& o;
  int row, col, cols;

  __device__ Quad(const Output& o, int row, int col, bool used) : o(o), row(row), col(col), cols(used && row < int(o.rows) ? int(o.cols) - col : 0) {}

  __device__ i64 address(const Term& t) const { return t.data + blockIdx.z * t.stride + row * t.down + col * t.across; }
  __device__ bool repeats(const Term&) const { return true; }  // it is the only group

  __device__ void load(const Term& t, float (&to)[4]) const {
    i64 at = address(t);
    for (int c = 0; c < 4; c++, at += t.across) {
      u16 bits = 0;
      asm volatile(IF_BELOW("ld.global.u16 %0, [%1]") : "+h"(bits) : "l"(at), "r"(c), "r"(int(o.type) == F32 ? 0 : cols) : "memory");
      float wide = load_global(at, c, int(o.type) == F32 ? cols : 0);
      to[c] = int(o.type) == F32 ? wide : int(o.type) == BF16 ? Bf16Out::decode(bits) : F16Out::decode(bits);
    }
  }

  __device__ void store(const Term& t, const float (&from)[4]) const {
    i64 at = address(t);
    for (int c = 0; c < 4; c++, at += t.across) {
      u16 bits = int(o.type) == BF16 ? Bf16Out::encode(from[c]) : F16Out::encode(from[c]);
      asm volatile(IF_BELOW("st.global.u16 [%0], %1") ::"l"(at), "h"(bits), "r"(c), "r"(int(o.type) == F32 ? 0 : cols) : "memory");
      store_global(at, from[c], c, int(o.type) == F32 ? cols : 0);
    }
  }

  // scale is one that waits until after the sum: that of the row, or of column c.
  __device__ float scale(const ScaleView& view, int index, int c) const {
    float x = 1;
    int mode = view.mode;
    asm volatile(IF_BELOW("ld.global.f32 %0, [%1]") : "+f"(x)
                 : "l"(view.data + blockIdx.z * view.stride + (mode == OUTER ? 4 * u32(index + c) : 0)), "r"(c), "r"(mode == SCALAR || mode == OUTER ? cols : 0) : "memory");
    return x;
  }
};
