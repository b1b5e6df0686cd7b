// Copying a block's part of any operand between global and shared memory, in aligned pieces of 16 bytes.
#pragma once
#include "../arguments_skinny.cuh"
#include "../sync.cuh"

// divide_small leaves the remainder in n. Both it and the divisor are under 2¹⁶.
__device__ inline u32 divide_small(u32& n, const Divisor& d) {
  u32 quotient = __umulhi(n + 1, d.inverse >> 32);
  n -= quotient * u32(d.value);
  return quotient;
}

#ifdef __CUDACC__
// copy_piece reads only so many bytes, and fills the piece with zeros.
__device__ inline void copy_piece(u32 to, i64 from, int bytes, bool through_l1 = false) {
  if (through_l1) asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
  else asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
}
template <int Bytes>
__device__ inline void copy_words(u32 to, i64 from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(Bytes) : "memory");
}
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
__device__ inline void prefetch_pieces(i64 from, u32 bytes) { asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes)); }
__device__ inline void prefetch_line(i64 address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }
template <int Pending>
__device__ inline void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}
#else  // the emulated GPU
inline void copy_piece(u32 to, i64 from, int bytes, bool = false) {
  if ((to | from) % 16) abort();
  memcpy(memset(&shared_at<u8>(to), 0, 16), reinterpret_cast<const void*>(from), bytes);
}
template <int Bytes>
void copy_words(u32 to, i64 from) {
  memcpy(&shared_at<u8>(to), reinterpret_cast<const void*>(from), Bytes);
}
inline void commit_copies() {}
inline void prefetch_line(i64) {}
inline void prefetch_pieces(i64, u32) {}
template <int>
void await_copies() {}
#endif

// To compute-sanitizer a short piece reads all 16 bytes, so one that holds the operand's end goes in parts.
__device__ inline void copy_piece_before(i64 end, u32 to, i64 from, int bytes, bool through_l1 = false) {
  if (bytes == 16 || from + 16 <= end) return copy_piece(to, from, bytes, through_l1);
  if (bytes & 8) copy_words<8>(to, from);
  if (bytes & 4) copy_words<4>(to + (bytes & 8), from + (bytes & 8));
  if (bytes & 2) shared_at<u16>(to + (bytes & 12)) = __ldca(reinterpret_cast<const u16*>(from + (bytes & 12)));
  if (bytes & 1) shared_at<u8>(to + bytes - 1) = __ldca(reinterpret_cast<const u8*>(from + bytes - 1));
}

// touch_all brings a kernel's argument into the constant cache. Otherwise each miss would wait for the last.
template <int Threads, class Argument>
__device__ inline void touch_all(const Argument& argument) {
  u32 words = 0;
#pragma unroll
  for (u32 i = 0; i < sizeof argument / 4; i += Threads / 2) words ^= reinterpret_cast<const u32*>(&argument)[min(i + warp_id() * 16, u32(sizeof argument / 4 - 1))];
  if (words == 0xfedcba98) __nanosleep(0);  // a use, so that the loads stay
}

// A BoxWindow is a box at some matrix, row and column of its operand.
template <int Threads>
class BoxWindow {
 protected:
  const Box& box;
  u32 first, slot;  // the first matrix, and where it would lie if it were aligned
  i64 start, limit;  // the box's first byte, and the end of the operand

  __device__ i64 pointer(u32 matrix) const { return __ldg(reinterpret_cast<const i64*>(box.global.data) + first + matrix); }

  __device__ static u32 count(const Extent& e, u32 matrices, u32 rows, u32 cols) {
    return u32(e.base) + matrices * u32(e.per_matrix) + rows * u32(e.per_row) + cols * u32(e.per_col);
  }

  // each_piece gives visit a piece's two addresses, where in it the run starts, where that ends, and the operand's limit.
  template <class Visit>
  __device__ void each_piece(u32 matrices, u32 rows, u32 cols, Visit visit) const {
    int length = count(box.length, matrices, rows, cols), apart = box.lines_per_pass;
    if (apart == 0) {
      int offset = 16 * threadIdx.x - u32(start) % 16;
#pragma unroll 2
      for (; offset + 16 <= length; offset += 16 * Threads) visit(origin() + offset, start + offset, -offset, 16, limit);
      if (offset < length) visit(origin() + offset, start + offset, -offset, length - offset, limit);
      return;
    }
    u32 own = threadIdx.x, first_line = divide_small(own, box.pieces_per_pass), lines = count(box.lines, matrices, rows, cols);
    if (first_line >= min(u32(apart), lines)) return;
#pragma unroll 1
    for (; own < u32(box.pieces_per_line); own += u32(box.pieces_per_pass.value)) {
      u32 piece = own, run = divide_small(piece, box.pieces_per_run), shared = slot + first_line * u32(box.line.shared) + run * u32(box.run.shared);
      if (matrices > 1 && u32(box.global.indirect)) {
#pragma unroll 2
        for (u32 line = first_line; line < lines; line += apart, shared += u32(box.pass.shared)) {
          i64 matrix = pointer(line);
          u32 at = shared + u32(matrix) % 16;
          int offset = 16 * piece - at % 16;
          if (offset < length) visit(at + offset, matrix + run * box.run.global + offset, -offset, min(length - offset, 16), matrix + box.span);
        }
        continue;
      }
      shared += u32(start) % 16;
      int offset = 16 * piece - shared % 16, end = min(length - offset, 16);
      i64 global = start + first_line * box.line.global + run * box.run.global + offset;
      auto each_line = [&](int begin, int end) {
#pragma unroll 2
        for (u32 line = first_line, at = shared + offset; line < lines; line += apart, at += u32(box.pass.shared), global += box.pass.global) {
          visit(at, global, begin, end, limit);
        }
      };
      if (offset >= 0 && end == 16) each_line(0, 16);
      else if (end > 0) each_line(-offset, end);
    }
  }

 public:
  __device__ BoxWindow(const Box& box, u32 shared, u32 matrix, u32 row, u32 col)
      : box(box), first(matrix), slot(shared + u32(box.offset)), start(matrix_at(box.global, matrix)),
        limit((u32(box.global.indirect) ? start : box.global.data) + box.span) {
    start += row * box.global.down + col * box.global.across;
  }

  // origin is the address of a matrix's first element in shared memory.
  __device__ u32 origin() const { return slot + u32(start) % 16; }
  __device__ u32 strided_origin(u32 matrix) const { return origin() + matrix * u32(box.stride); }

  // skew is what a matrix behind a pointer adds to that.
  __device__ u32 skew(u32 matrix) const { return u32(box.global.indirect) && matrix ? u32(pointer(matrix)) % 16 - u32(start) % 16 : 0; }

  // prefetch may run before the stream's last kernel has ended, since the L2 cache sees what that writes. It leaves out short lines.
  __device__ void prefetch(u32 matrices, u32 rows, u32 cols) const {
    u32 length = count(box.length, matrices, rows, cols), lines = max(count(box.lines, matrices, rows, cols), 1u);
#pragma unroll 1
    for (u32 line = lane_id() * (Threads / 32) + threadIdx.x / 32; line < lines && length >= 128 && !u32(box.common); line += Threads) {
      prefetch_pieces((start + line * box.line.global) & ~15, length & ~15);
    }
  }

  __device__ void fetch(u32 matrices, u32 rows, u32 cols) const {
    each_piece(matrices, rows, cols, [&](u32 to, i64 from, int, int end, i64 limit) { copy_piece_before(limit, to, from, end, u32(box.common)); });
  }

  __device__ void store(u32 matrices, u32 rows, u32 cols) const {
    each_piece(matrices, rows, cols, [](u32 from, i64 to, int begin, int end, i64) {
      if (begin <= 0 && end == 16) return __stwb(reinterpret_cast<uint4*>(to), shared_at<uint4>(from));
#pragma unroll 1
      for (int i = max(begin, 0); i < end;) {
        if (i % 4 == 0 && i + 4 <= end) __stwb(reinterpret_cast<u32*>(to + i), shared_at<u32>(from + i)), i += 4;
        else __stwb(reinterpret_cast<u16*>(to + i), shared_at<u16>(from + i)), i += 2;
      }
    });
  }
};

template <class T>
__device__ inline T kept(T x) {
  keep(x);
  return x;
}

// A BoxStream copies one matrix's box again and again, further along its columns. It works out a thread's share only
// once, since a few warps would take as long over that as over the copies.
template <int Threads>
class BoxStream : public BoxWindow<Threads> {
  using BoxWindow<Threads>::box;
  i64 global;
  u32 shared;
  int length, lines;  // what is left of each from the thread's first piece on, were there no columns

 public:
  __device__ BoxStream(const Box& of, u32 memory, u32 matrix, u32 row, u32 col, u32 rows) : BoxWindow<Threads>(of, memory, matrix, row, col) {
    u32 piece = threadIdx.x, line = divide_small(piece, box.pieces_per_pass), at = this->origin() + line * u32(box.line.shared);
    int offset = 16 * piece - at % 16;
    global = kept(this->start + line * box.line.global + offset), shared = kept(at + offset);
    length = kept(line < max(u32(box.lines_per_pass), 1u) ? int(this->count(box.length, 1, rows, 0)) - offset : -(1 << 30));
    lines = kept(this->count(box.lines, 1, rows, 0) - line);
  }

  // warm may run before the stream's last kernel has ended. It spares the first copies a miss in the page tables.
  __device__ void warm(u32 cols) const {
    if (length + int(cols * u32(box.length.per_col)) > 0 && lines + int(cols * u32(box.lines.per_col)) > -int(box.lines_per_pass == 0)) prefetch_line(global);
  }

  // fetch copies the next columns to a slot. Their number must keep the last four bits of the addresses, unless they are the last.
  __device__ void fetch(u32 slot, u32 cols) {
    int left = length + cols * u32(box.length.per_col), own_lines = lines + cols * u32(box.lines.per_col), apart = box.lines_per_pass;
    int pass = 16 * u32(box.pieces_per_pass.value);
    i64 from = global;
    u32 to = shared + slot;
    global += cols * box.global.across;
    if (apart == 0) {
#pragma unroll 4
      for (; left >= 16; left -= 16 * Threads, from += 16 * Threads, to += 16 * Threads) copy_piece(to, from, 16);
      if (left > 0) copy_piece_before(this->limit, to, from, left);
      return;
    }
#pragma unroll 1
    for (; left > 0; left -= pass, from += pass, to += pass) {
      auto each_line = [&](auto copy) {
        i64 source = from;
#pragma unroll 2
        for (int line = 0, target = to; line < own_lines; line += apart, source += box.pass.global, target += u32(box.pass.shared)) copy(target, source, min(left, 16));
      };
      if (left >= 16 || from + (own_lines - 1) * box.line.global + 16 <= this->limit) each_line([](u32 at, i64 source, int bytes) { copy_piece(at, source, bytes); });
      else each_line([&](u32 at, i64 source, int bytes) { copy_piece_before(this->limit, at, source, bytes); });
    }
  }
};
