// The portable GEMM's loader. It takes a factor in either order and at any address of an element, through registers,
// to a panel of rows of depth in the type that the main loop multiplies. What lies past an edge becomes zeros.
#pragma once
#include <type_traits>

#include "../epilogue/formats.cuh"
#include "../scales.cuh"
#include "../sync.cuh"

constexpr int block_threads = 256, runs_per_thread = 4, piece_bytes = 16;
static_assert(portable_panel_bytes == block_threads * runs_per_thread * piece_bytes);

// The copy has no source size, since ZLUDA ignores one in a register.
__device__ inline void start_copy(uint4& to, i64 from) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(&to)), "l"(from) : "memory");
#else
  to = __ldg(reinterpret_cast<const uint4*>(from));
#endif
}

__device__ inline void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// A PortablePanel is a stage of Side rows in shared memory.
template <Type Core, int Side>
struct PortablePanel {
  static constexpr int row_pieces = portable_panel_bytes / Side / piece_bytes;
  static constexpr int size = bits_of(Core) / 8, per_piece = piece_bytes / size, depth = row_pieces * per_piece;
  alignas(piece_bytes) u8 memory[portable_panel_bytes];

  // The exclusive-or spreads over all banks eight rows that are neighbours, and eight that a transposed piece's length parts.
  __device__ static constexpr u32 offset(u32 row, u32 piece) {
    return (row * row_pieces + (piece ^ (row ^ row / (per_piece < 8 ? 8 : per_piece)) % 8)) * piece_bytes;
  }

  // pieces counts those to multiply. Every Side pads the depth alike, since a zero that is added may change a zero's sign.
  __device__ static int pieces(int depth_left) { return (min(depth_left, +depth) * size + 127) / 128 * 8; }

  // plus adds a constant row and piece to a thread's own offset, whose row and piece have none of their bits.
  __device__ static u32 plus(u32 own, u32 row, u32 piece) { return (own ^ offset(row, piece) % 128) + offset(row, piece) / 128 * 128; }

  template <class T = uint4>
  __device__ T& at(u32 own, u32 row, u32 piece = 0) {
    return *reinterpret_cast<T*>(memory + plus(own, row, piece));
  }
};

template <int Count>
struct alignas(Count < 4 ? 4 * Count : 16) Words {
  u32 word[Count];
};

// A DecodingTable has the value of each code of a type of up to 8 bits. Each thread fills in one.
struct DecodingTable {
  float values[block_threads];

  __device__ void fill(int type) {
    u32 code = threadIdx.x;
    values[code] = type == E4M3 ? Fp8E4::decode(code) : type == E5M2 ? Fp8E5::decode(code) : type == E2M1 ? Fp4::decode(code) : static_cast<signed char>(code);
  }
};

// A thread has one piece, at the same place, of each of four runs. Only a General loader takes narrow types and block scales.
// One that MayCopy sends whole pieces of rows straight to the panel, if that is free while it fetches.
template <Type Core, int Side, bool General, bool MayCopy>
class PanelLoader {
  using Panel = PortablePanel<Core, Side>;
  static constexpr int per_piece = Panel::per_piece, rows_apart = block_threads / Panel::row_pieces;
  static constexpr bool widens = Core == F32 || (Core == BF16 && General);

  Scales scales;
  DecodingTable* table;
  int type, row, step, rows_left;  // the thread's first row in the factor, and its first step of depth in a stage
  int depth_major, runs;           // those of its four that are not past the last row
  int whole_from;                  // with so much depth left, each piece is one aligned load
  int copies;
  u32 own, imaginary_sign;
  i64 address, pitch, advance;
  Words<4> raw[runs_per_thread] = {};

  template <int Bits>
  __device__ static u32 load_element(i64 at, int e) {
    if constexpr (Bits == 4) return __ldg(reinterpret_cast<const u8*>(at) + e / 2) >> e % 2 * 4 & 15;
    else return __ldg(reinterpret_cast<const std::conditional_t<Bits == 8, u8, std::conditional_t<Bits == 16, u16, u32>>*>(at) + e);
  }

  template <int Bytes>
  __device__ static Words<4> load_piece(i64 at) {
    if constexpr (Bytes == 16) {
      uint4 x = __ldg(reinterpret_cast<const uint4*>(at));
      return {{x.x, x.y, x.z, x.w}};
    } else if constexpr (Bytes == 8) {
      u64 x = __ldg(reinterpret_cast<const u64*>(at));
      return {{u32(x), u32(x >> 32), 0, 0}};
    } else {
      return {{load_element<8 * Bytes>(at, 0), 0, 0, 0}};
    }
  }

  __device__ bool is_copied(int depth_left) const { return MayCopy && copies && depth_left >= whole_from; }

  template <int Bits>
  __device__ void fetch_as(Panel& panel, int depth_left) {
    if (is_copied(depth_left)) {
      for (int i = 0; i < runs_per_thread; i++) {
        if (i < runs) start_copy(panel.at(own, i * rows_apart), address + i * pitch);
      }
      return;
    }
    if (depth_left >= whole_from) {
      for (int i = 0; i < runs_per_thread; i++) {
        if (i < runs) raw[i] = load_piece<per_piece * Bits / 8>(address + i * pitch);
      }
      return;
    }
    for (Words<4>& piece : raw) piece = {};
    if (depth_left <= step || runs == 0) return;
    constexpr int unit = Bits < 32 ? Bits : 32, units_each = Bits / unit;
#pragma unroll
    for (int i = 0; i < runs_per_thread; i++) {
      int length = depth_major ? (i < runs ? depth_left - step : 0) : (step + i < depth_left ? rows_left : 0);
#pragma unroll
      for (int e = 0; e < per_piece * units_each; e++) {
        raw[i].word[e * unit / 32] |= (e / units_each < length ? load_element<unit>(address + i * pitch, e) : 0) << e * unit % 32;
      }
    }
  }

  template <int Bits>
  __device__ u32 code(int i, int e) const {
    return raw[i].word[e * Bits / 32] >> e * Bits % 32 & ~0u >> (32 - Bits);
  }

  // From is I8 for every type of 8 bits.
  template <Type From>
  __device__ float decode(u32 code) const {
    if constexpr (From == F32) return __uint_as_float(code);
    else if constexpr (From == BF16) return Bf16Out::decode(code);
    else if constexpr (From == F16) return F16Out::decode(code);
    else return table->values[code];
  }

  // put stores Count steps of one row, from each step's code.
  template <Type From, int Count, class Codes>
  __device__ void put(Panel& panel, int below, int first, int depth_left, Codes codes) const {
    constexpr int bits = bits_of(Core);
    constexpr bool converts = From != Core || (Core == F32 && General);
    bool scaled = converts && General && scales.varies_with_depth() && below < rows_left && step < depth_left;
    float scale = scaled ? scales.at(row + below, first + step) : 1;
    Words<Count * bits / 32> words = {};
#pragma unroll
    for (int e = 0; e < Count; e++) {
      u32 x = codes(e);
      bool is_padding = Core == F32 && General && step + e >= depth_left;  // which an infinite scale must leave 0
      if constexpr (converts) x = __float_as_uint(decode<From>(x) * (is_padding ? 1 : scale)) >> (32 - bits);
      words.word[e * bits / 32] |= x << e * bits % 32;
    }
    panel.template at<decltype(words)>(own, below) = words;
  }

  template <Type From>
  __device__ void deposit_as(Panel& panel, int first, int depth_left) const {
    constexpr int bits = bits_of(From);
    if (depth_major) {
#pragma unroll
      for (int i = 0; i < runs_per_thread; i++) {
        if constexpr (From == Core && !(Core == F32 && General)) panel.template at<Words<4>>(own, i * rows_apart) = raw[i];
        else put<From, per_piece>(panel, i * rows_apart, first, depth_left, [&](int e) { return code<bits>(i, e); });
      }
    } else if constexpr (per_piece == 1) {
      for (int i = 0; i < runs_per_thread; i++) panel.template at<Words<4>>(own, 0, i) = raw[i];
    } else if constexpr (per_piece == 2) {
      for (int e = 0; e < 2; e++) {
        for (int i = 0; i < runs_per_thread; i += 2) {
          panel.at(own, e, i / 2) = {raw[i].word[2 * e], raw[i].word[2 * e + 1], raw[i + 1].word[2 * e], raw[i + 1].word[2 * e + 1]};
        }
      }
    } else {
#pragma unroll
      for (int e = 0; e < per_piece; e++) put<From, runs_per_thread>(panel, e, first, depth_left, [&](int i) { return code<bits>(i, e); });
    }
  }

 public:
  __device__ PanelLoader(const Operand& factor, int stored_type, const Scales& scales, DecodingTable* table, i64 batch, int first_row, bool has_free_panel)
      : scales(scales), table(table), type(widens ? stored_type : Core), depth_major(factor.depth_major), imaginary_sign(factor.conjugated << 31) {
    if constexpr (widens && General) table->fill(type);
    u32 thread = threadIdx.x;
    if (depth_major) {
      row = thread / Panel::row_pieces, step = thread % Panel::row_pieces * per_piece;
    } else {  // neighbours read a cache line together, and the next ones take the next steps
      constexpr u32 together = Side / per_piece < 8 ? Side / per_piece : 8, quads = Panel::depth / runs_per_thread;
      row = (thread % together + thread / (together * quads) * together) * per_piece, step = thread / together % quads * runs_per_thread;
    }
    own = Panel::offset(row, step / per_piece) + step % per_piece * Panel::size;
    row += first_row, rows_left = factor.outer - row;
    i64 run = depth_major ? row : step, along = depth_major ? step : row;
    address = locate(factor.data, factor.indirect, factor.stride, batch) + run * factor.pitch + along * bits_of(type) / 8;
    pitch = factor.pitch * (depth_major ? rows_apart : 1), advance = Panel::depth / 8 * (depth_major ? bits_of(type) : 8 * factor.pitch);
    runs = rows_left <= 0 ? 0 : depth_major ? (rows_left - 1) / rows_apart + 1 : runs_per_thread;
    bool aligned = ((address | pitch) & (per_piece * bits_of(type) / 8 - 1)) == 0, whole = depth_major || rows_left >= per_piece;
    whole_from = aligned && whole ? step + (depth_major ? per_piece : runs_per_thread) : 0x7fffffff;
    copies = has_free_panel && depth_major;
    keep(copies), keep(depth_major), keep(runs), keep(own), keep(pitch), keep(advance);
  }

  // fetch starts to read the next stage, which is bound for the panel.
  __device__ void fetch(Panel& panel, int depth_left) {
    int bits = bits_of(type);
    if (bits == bits_of(Core)) fetch_as<bits_of(Core)>(panel, depth_left);
    else if (Core == F32 && (!General || bits == 16)) fetch_as<Core == F32 ? 16 : bits_of(Core)>(panel, depth_left);
    else if constexpr (widens && General) bits == 8 ? fetch_as<8>(panel, depth_left) : fetch_as<4>(panel, depth_left);
    address += advance;
  }

  // deposit stores the stage that was fetched, which starts at depth first.
  __device__ void deposit(Panel& panel, int first, int depth_left) {
    if (is_copied(depth_left)) return await_copies();
    if constexpr (Core == C32 || Core == C64) {
      for (Words<4>& piece : raw) piece.word[1] ^= Core == C32 ? imaginary_sign : 0, piece.word[3] ^= imaginary_sign;
    }
    if (type == Core) return deposit_as<Core>(panel, first, depth_left);
    if constexpr (Core == F32) {
      if (type == BF16) return deposit_as<BF16>(panel, first, depth_left);
      if (type == F16 || !General) return deposit_as<F16>(panel, first, depth_left);
    }
    if constexpr (widens && General) type == E2M1 ? deposit_as<E2M1>(panel, first, depth_left) : deposit_as<I8>(panel, first, depth_left);
  }
};
