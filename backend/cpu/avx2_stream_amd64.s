// The AVX2 streams for an A that lies along the depth. They transpose it in registers, so each
// lane's sum is the same chain that the packed kernels make.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"
#include "avx2_turn_amd64.h"

// A column's two sums are Y15 and Y14, then Y13 and Y12, and so on down. DX walks B, whose columns
// are R12 apart, and R13 is three times that.
#define LOW1(ADD, at, y) ADD(at(DX), y, Y15)
#define LOW2(ADD, at, y) LOW1(ADD, at, y); ADD(at(DX)(R12*1), y, Y13)
#define LOW3(ADD, at, y) LOW2(ADD, at, y); ADD(at(DX)(R12*2), y, Y11)
#define LOW4(ADD, at, y) LOW3(ADD, at, y); ADD(at(DX)(R13*1), y, Y9)
#define HIGH1(ADD, at, y) ADD(at(DX), y, Y14)
#define HIGH2(ADD, at, y) HIGH1(ADD, at, y); ADD(at(DX)(R12*1), y, Y12)
#define HIGH3(ADD, at, y) HIGH2(ADD, at, y); ADD(at(DX)(R12*2), y, Y10)
#define HIGH4(ADD, at, y) HIGH3(ADD, at, y); ADD(at(DX)(R13*1), y, Y8)

#define SUMS1(OP) OP(Y15, Y14)
#define SUMS2(OP) SUMS1(OP); OP(Y13, Y12)
#define SUMS3(OP) SUMS2(OP); OP(Y11, Y10)
#define SUMS4(OP) SUMS3(OP); OP(Y9, Y8)
#define ZERO(low, high) VXORPS low, low, low; VXORPS high, high, high
#define LOAD(low, high) VMOVUPS (AX), low; VMOVUPS 32(AX), high; ADDQ product_fromLD(DI), AX
#define STORE(low, high) VMOVUPS low, (AX); VMOVUPS high, 32(AX); ADDQ product_toLD(DI), AX

// How many bytes ahead each run is prefetched.
#define AHEAD 128

// TILES runs down the rows, `runs` at a time: SI is the tile's first, and R14 its offset in the sums.
// A STEP takes 16 bytes of each run, and `words` words of `size` bytes of each column of B.
#define TILES(SUMS, STEP, FETCH, half, words, size, tile, resume, begun, step, fetched) \
tile:                              \
	MOVQ  product_from(DI), AX;    \
	TESTQ AX, AX;                  \
	JNZ   resume;                  \
	SUMS(ZERO);                    \
	JMP   begun;                   \
resume:                            \
	ADDQ  R14, AX;                 \
	SUMS(LOAD);                    \
begun:                             \
	MOVQ  SI, AX;                  \
	LEAQ  (SI)(R8*half), BX;       \
	LEAQ  (BX)(R8*half), SI;       \
	MOVQ  product_b(DI), DX;       \
	MOVQ  product_depth(DI), CX;   \
step:                              \
	TESTQ $48, AX;                 \
	JNZ   fetched;                 \
	ADDQ  $AHEAD, AX;              \
	ADDQ  $AHEAD, BX;              \
	FETCH(AX);                     \
	FETCH(BX);                     \
	SUBQ  $AHEAD, AX;              \
	SUBQ  $AHEAD, BX;              \
fetched:                           \
	STEP;                          \
	ADDQ  $16, AX;                 \
	ADDQ  $16, BX;                 \
	ADDQ  $(words*size), DX;       \
	SUBQ  $words, CX;              \
	JGT   step;                    \
	MOVQ  product_to(DI), AX;      \
	ADDQ  R14, AX;                 \
	SUMS(STORE);                   \
	ADDQ  $64, R14;                \
	IMUL3Q $size, product_rows(DI), AX; \
	CMPQ  R14, AX;                 \
	JLT   tile;                    \
	VZEROUPPER;                    \
	RET

#define BEGIN \
	CONSTANTS;                  \
	MOVQ product_a(DI), SI;     \
	MOVQ product_aStep(DI), R8; \
	RUN_DISTANCES;              \
	MOVQ product_bCol(DI), R12; \
	LEAQ (R12)(R12*2), R13;     \
	XORQ R14, R14

// The widths share these sinks, which use whatever ADD and WORD_SIZE are defined as where they expand.
#define SINK_LOW1(w, y) LOW1(ADD, (w*WORD_SIZE), y)
#define SINK_LOW2(w, y) LOW2(ADD, (w*WORD_SIZE), y)
#define SINK_LOW3(w, y) LOW3(ADD, (w*WORD_SIZE), y)
#define SINK_LOW4(w, y) LOW4(ADD, (w*WORD_SIZE), y)
#define SINK_HIGH1(w, y) HIGH1(ADD, (w*WORD_SIZE), y)
#define SINK_HIGH2(w, y) HIGH2(ADD, (w*WORD_SIZE), y)
#define SINK_HIGH3(w, y) HIGH3(ADD, (w*WORD_SIZE), y)
#define SINK_HIGH4(w, y) HIGH4(ADD, (w*WORD_SIZE), y)

#define HALVES(HALF, LOW, HIGH) HALF(AX, LOW); HALF(BX, HIGH)

#define FOUR_WIDTHS(HALF, FETCH, half, words) \
	BEGIN;                     \
	MOVQ product_cols(DI), AX; \
	CMPQ AX, $3; JGT tile4; JEQ tile3; \
	CMPQ AX, $1; JGT tile2;    \
	TILES(SUMS1, HALVES(HALF, SINK_LOW1, SINK_HIGH1), FETCH, half, words, WORD_SIZE, tile1, resume1, begun1, step1, fetched1); \
	TILES(SUMS2, HALVES(HALF, SINK_LOW2, SINK_HIGH2), FETCH, half, words, WORD_SIZE, tile2, resume2, begun2, step2, fetched2); \
	TILES(SUMS3, HALVES(HALF, SINK_LOW3, SINK_HIGH3), FETCH, half, words, WORD_SIZE, tile3, resume3, begun3, step3, fetched3); \
	TILES(SUMS4, HALVES(HALF, SINK_LOW4, SINK_HIGH4), FETCH, half, words, WORD_SIZE, tile4, resume4, begun4, step4, fetched4)

#define TWO_WIDTHS(BOTH, words) \
	BEGIN;                     \
	CMPQ product_cols(DI), $1; \
	JGT  tile2;                \
	TILES(SUMS1, BOTH(SINK_LOW1, SINK_HIGH1), FETCH8, 8, words, 4, tile1, resume1, begun1, step1, fetched1); \
	TILES(SUMS2, BOTH(SINK_LOW2, SINK_HIGH2), FETCH8, 8, words, 4, tile2, resume2, begun2, step2, fetched2)

#define WORD_SIZE 8
#define ADD(b, y, sum) VBROADCASTSD b, Y7; VFMADD231PD y, Y7, sum

TEXT ·avx2StreamF64(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	FOUR_WIDTHS(HALF_F64, FETCH4, 4, 2)

#undef WORD_SIZE
#undef ADD
#define WORD_SIZE 4
#define ADD(b, y, sum) VPBROADCASTD b, Y7; VPMADDWD y, Y7, Y7; VPADDD Y7, sum, sum

TEXT ·avx2StreamI8(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	FOUR_WIDTHS(HALF_I8, FETCH8, 8, 8)

#undef ADD
#define ADD(b, y, sum) VBROADCASTSS b, Y7; VFMADD231PS y, Y7, sum

TEXT ·avx2StreamF32(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	FOUR_WIDTHS(HALF_F32, FETCH8, 8, 4)

TEXT ·avx2StreamBF16(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	FOUR_WIDTHS(HALF_BF16, FETCH8, 8, 8)

#undef ADD
#define ADD(b, y, sum) VBROADCASTSS b, Y11; VFMADD231PS y, Y11, sum

TEXT ·avx2StreamF16(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	TWO_WIDTHS(WHOLE_F16, 8)

TEXT ·avx2StreamE4M3(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	TWO_WIDTHS(WHOLE_E4M3, 16)

TEXT ·avx2StreamE5M2(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	TWO_WIDTHS(WHOLE_E5M2, 16)
