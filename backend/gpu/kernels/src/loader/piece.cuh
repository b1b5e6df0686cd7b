// Copying the aligned pieces of 16 bytes that cover a run.
#pragma once
#include "../sync.cuh"

// copy_piece copies only if index < limit.
__device__ inline void copy_piece(u32 to, i64 from, int index, int limit) {
  asm volatile(IF_BELOW("cp.async.cg.shared.global.L2::128B [%0], [%1], 16") ::"r"(to), "l"(from), "r"(index), "r"(limit) : "memory");
}

// copy_before copies the first count of up to Most pieces, as far as they lie before a matrix's end. The one that holds the end goes byte by byte.
template <int Most, class To, class From>
__device__ inline void copy_before(i64 end, int count, To to, From from) {
  u32 holding = 0;
  i64 last = end & ~15ll;
#pragma unroll
  for (int i = 0; i < Most; i++) copy_piece(to(i), from(i), i, from(i) < last ? count : 0), holding |= u32(from(i) == last) << i;
#pragma unroll 1
  for (holding &= (1 << count) - 1; holding; holding &= holding - 1) {
#pragma unroll 1
    for (int at = 0; at < u32(end) % 16; at++) {
      asm volatile("{ .reg .b16 x; ld.global.u8 x, [%1]; st.shared.u8 [%0], x; }" ::"r"(to(__ffs(holding) - 1) + at), "l"(last + at) : "memory");
    }
  }
}
