// Hopper's warp-group instruction, for 64 rows of one factor by up to 256 of the other.
#pragma once
#include "../numbers.cuh"

#define SUMS8(c, i) c(d[i]), c(d[i + 1]), c(d[i + 2]), c(d[i + 3]), c(d[i + 4]), c(d[i + 5]), c(d[i + 6]), c(d[i + 7])
#define SUMS16(c, i) SUMS8(c, i), SUMS8(c, i + 8)
#define SUMS32(c, i) SUMS16(c, i), SUMS16(c, i + 16)
#define SUMS64(c) SUMS32(c, 0), SUMS32(c, 32)
#define TEN(tens) ",%" #tens "0,%" #tens "1,%" #tens "2,%" #tens "3,%" #tens "4,%" #tens "5,%" #tens "6,%" #tens "7,%" #tens "8,%" #tens "9"
#define FIRST_10 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9"
#define FIRST_30 FIRST_10 TEN(1) TEN(2)
#define FIRST_60 FIRST_30 TEN(3) TEN(4) TEN(5)
#define FIRST_90 FIRST_60 TEN(6) TEN(7) TEN(8)
#define ISSUE(n, types, options, sums, cols_at, rows_at, adds_at, ...)                                                  \
  if constexpr (Rows == n)                                                                                              \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %" #adds_at ", 0; wgmma.mma_async.sync.aligned.m64n" #n types " {" sums \
               "}, %" #cols_at ", %" #rows_at ", p" options "; }" : __VA_ARGS__ : "l"(cols), "l"(rows), "r"(adds) : "memory")
#define WGMMA(types, options, c)                                                                                                   \
  {                                                                                                                                \
    ISSUE(32, types, options, FIRST_10 ",%10,%11,%12,%13,%14,%15", 16, 17, 18, SUMS16(c, 0));                                      \
    ISSUE(64, types, options, FIRST_30 ",%30,%31", 32, 33, 34, SUMS32(c, 0));                                                      \
    ISSUE(96, types, options, FIRST_30 TEN(3) ",%40,%41,%42,%43,%44,%45,%46,%47", 48, 49, 50, SUMS32(c, 0), SUMS16(c, 32));        \
    ISSUE(128, types, options, FIRST_60 ",%60,%61,%62,%63", 64, 65, 66, SUMS64(c));                                                \
    ISSUE(160, types, options, FIRST_60 TEN(6) TEN(7), 80, 81, 82, SUMS64(c), SUMS16(c, 64));                                      \
    ISSUE(192, types, options, FIRST_90 ",%90,%91,%92,%93,%94,%95", 96, 97, 98, SUMS64(c), SUMS32(c, 64));                         \
    ISSUE(224, types, options, FIRST_90 TEN(9) TEN(10) ",%110,%111", 112, 113, 114, SUMS64(c), SUMS32(c, 64), SUMS16(c, 96));      \
    ISSUE(256, types, options, FIRST_90 TEN(9) TEN(10) TEN(11) ",%120,%121,%122,%123,%124,%125,%126,%127", 128, 129, 130, SUMS64(c), \
          SUMS32(c, 64), SUMS32(c, 96));                                                                                           \
  }
#define WGMMA_16(type)                                                       \
  {                                                                          \
    if constexpr (Form == 0) WGMMA("k16.f32" type type, ", 1, 1, 0, 0", "+f") \
    if constexpr (Form == 1) WGMMA("k16.f32" type type, ", 1, 1, 0, 1", "+f") \
    if constexpr (Form == 2) WGMMA("k16.f32" type type, ", 1, 1, 1, 0", "+f") \
    if constexpr (Form == 3) WGMMA("k16.f32" type type, ", 1, 1, 1, 1", "+f") \
  }

// wgmma starts to sum the products over 32 bytes of depth, from zero unless it adds. The Form has a bit for the rows, and then
// one for the columns. In 16 bits it says that the factor is not depth-major, and in FP8 that it is E5M2.
template <Type In, int Form, int Rows, class Sum>
__device__ inline void wgmma(Sum* d, u64 cols, u64 rows, int adds) {
  if constexpr (In == BF16) WGMMA_16(".bf16")
  if constexpr (In == F16) WGMMA_16(".f16")
  if constexpr (In == I8) WGMMA("k32.s32.s8.s8", "", "+r")
  if constexpr (In == E4M3 && Form == 0) WGMMA("k32.f32.e4m3.e4m3", ", 1, 1", "+f")
  if constexpr (In == E4M3 && Form == 1) WGMMA("k32.f32.e4m3.e5m2", ", 1, 1", "+f")
  if constexpr (In == E4M3 && Form == 2) WGMMA("k32.f32.e5m2.e4m3", ", 1, 1", "+f")
  if constexpr (In == E4M3 && Form == 3) WGMMA("k32.f32.e5m2.e5m2", ", 1, 1", "+f")
}

#define ISSUE_FROM_REGISTERS(n, operands, ...)                                                    \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.bf16.bf16 {" operands ", 1, 1, 0;" \
               : __VA_ARGS__ : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int(Adds)) : "memory")
#define WGMMA_FROM_REGISTERS(c)                                                                                   \
  if constexpr (N == 64) ISSUE_FROM_REGISTERS(64, FIRST_30 ",%30,%31}, {%32,%33,%34,%35}, %36, %37", SUMS32(c, 0)); \
  if constexpr (N == 128) ISSUE_FROM_REGISTERS(128, FIRST_60 ",%60,%61,%62,%63}, {%64,%65,%66,%67}, %68, %69", SUMS32(c, 0), SUMS32(c, 32))

// wgmma_from_registers is for bf16. Unless it Adds, it starts the sums from zero.
template <int N, bool Adds>
__device__ inline void wgmma_from_registers(float* d, const u32* a, u64 b) {
  if constexpr (Adds) {
    WGMMA_FROM_REGISTERS("+f");
  } else {
    WGMMA_FROM_REGISTERS("=f");
  }
}

// The compiler must not move a use of the sums across the wait for the instructions that write them.
__device__ inline void pin(float& sum) { asm volatile("" : "+f"(sum)::"memory"); }
__device__ inline void pin(u32& operand) { asm volatile("" : "+r"(operand)::"memory"); }
__device__ inline void pin(int& sum) { asm volatile("" : "+r"(sum)::"memory"); }

// describe is a shared-memory operand with the 128-byte swizzle, whose groups of 8 runs are 1024 bytes apart. One that is not
// depth-major has blocks of 64 rows.
__device__ inline u64 describe(u32 address, u64 blocks_apart = 16) { return (address & 0x3ffff) >> 4 | blocks_apart << 12 | 64ull << 32 | 1ull << 62; }
