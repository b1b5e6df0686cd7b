// The AVX2 streams for an A that lies along its rows. They take eight of its columns through all the
// columns of B before the next panel, so that A is read once and at an even pace.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"
#include "avx2_tile_amd64.h"

// R14 and R15 walk the columns of the sums that are read and written.
#define READ_SUMS(b, j, lo, hi) VMOVUPS (R14)(R13*1), lo; VMOVUPS 32(R14)(R13*1), hi; PREFETCHT0 64(R14)(R13*1); ADDQ product_fromLD(DI), R14
#define WRITE_SUMS(b, j, lo, hi) VMOVUPS lo, (R15)(R13*1); VMOVUPS hi, 32(R15)(R13*1); ADDQ product_toLD(DI), R15

#define FOUR_WORDS(EACH, LOAD_A, ADD) STEP(EACH, LOAD_A, ADD); STEP(EACH, LOAD_A, ADD); STEP(EACH, LOAD_A, ADD); STEP(EACH, LOAD_A, ADD)
#define EIGHT_WORDS(EACH, LOAD_A, ADD) FOUR_WORDS(EACH, LOAD_A, ADD); FOUR_WORDS(EACH, LOAD_A, ADD)

#define TILE(WORDS, EACH, LOAD_A, ADD, resume, begun) \
	TESTQ R14, R14;           \
	JNZ   resume;             \
	EACH(ZERO_SUMS, (BX));      \
	JMP   begun;              \
resume:                       \
	EACH(READ_SUMS, (BX));      \
begun:                        \
	MOVQ  SI, AX;             \
	MOVQ  DX, BX;             \
	WORDS(EACH, LOAD_A, ADD); \
	EACH(WRITE_SUMS, (BX))

// The hardware prefetches along each column once it is under way. Every eighth panel, PRIME touches the start of one of
// the next eight, to find its page. Touching more, or all at once, is slower.
#define PRIME \
	TESTQ      $0x1c0, R13;       \
	JNZ        primed;            \
	MOVQ       R13, AX;           \
	SHRQ       $9, AX;            \
	ANDQ       $7, AX;            \
	ADDQ       $8, AX;            \
	IMULQ      R11, AX;           \
	ADDQ       product_a(DI), AX; \
	PREFETCHT1 (AX);              \
primed:

// SI is the panel of A, and R13 the bytes of a column of sums that are done. DX is the tile's first
// column of B, and CX counts those that are left.
#define SWEEP(WORDS, LOAD_A, ADD, shift) \
	MOVQ p+0(FP), DI;                \
	MOVQ product_a(DI), SI;          \
	MOVQ product_aStep(DI), R11;     \
	MOVQ product_bStep(DI), R12;     \
	COLUMN_DISTANCES;                \
	XORQ R13, R13;                   \
panel:                               \
	PRIME;                           \
	MOVQ product_b(DI), DX;          \
	MOVQ product_from(DI), R14;      \
	MOVQ product_to(DI), R15;        \
	MOVQ product_cols(DI), CX;       \
tile:                                \
	CMPQ CX, $6; JGT four; JEQ six;  \
	CMPQ CX, $4; JGT five; JEQ four; \
	CMPQ CX, $2; JGT three; JEQ two; \
	TILE(WORDS, EACH1, LOAD_A, ADD, resume1, begun1); JMP swept; \
two:   TILE(WORDS, EACH2, LOAD_A, ADD, resume2, begun2); JMP swept; \
three: TILE(WORDS, EACH3, LOAD_A, ADD, resume3, begun3); JMP swept; \
five:  TILE(WORDS, EACH5, LOAD_A, ADD, resume5, begun5); JMP swept; \
six:   TILE(WORDS, EACH6, LOAD_A, ADD, resume6, begun6); JMP swept; \
four:  TILE(WORDS, EACH4, LOAD_A, ADD, resume4, begun4); \
	LEAQ (DX)(R8*4), DX;             \
	SUBQ $4, CX;                     \
	JNZ  tile;                       \
swept:                               \
	NEXT_PANEL(shift, panel)

TEXT ·avx2SweepF64(SB), NOSPLIT, $0-8
	SWEEP(EIGHT_WORDS, LOAD_PACKED, ADD_F64, 3)

TEXT ·avx2SweepF32(SB), NOSPLIT, $0-8
	SWEEP(EIGHT_WORDS, LOAD_PACKED, ADD_F32, 2)

TEXT ·avx2SweepF16(SB), NOSPLIT, $0-8
	SWEEP(EIGHT_WORDS, LOAD_STORED(DECODE_F16, 16), ADD_F32, 2)

TEXT ·avx2SweepBF16(SB), NOSPLIT, $0-8
	BF16_SPREADER
	SWEEP(EIGHT_WORDS, LOAD_STORED(DECODE_BF16, 16), ADD_F32, 2)

#define LOAD_E4M3 \
	READ_E4M3((AX), Y12, Y13); \
	VEXTRACTI128 $1, Y12, X13; \
	VCVTPH2PS    X12, Y12;     \
	VCVTPH2PS    X13, Y13;     \
	RESCALE_E4M3(Y12);         \
	RESCALE_E4M3(Y13)
TEXT ·avx2SweepE4M3(SB), NOSPLIT, $0-8
	SWEEP(EIGHT_WORDS, LOAD_E4M3, ADD_F32, 2)

TEXT ·avx2SweepE5M2(SB), NOSPLIT, $0-8
	SWEEP(EIGHT_WORDS, LOAD_STORED(DECODE_E5M2, 8), ADD_F32, 2)

// A word of int8 takes two columns of A.
#define LOAD_PAIRS \
	VMOVDQU    (AX), X13;      \
	ADDQ       R11, AX;        \
	VPUNPCKLBW (AX), X13, X12; \
	VPUNPCKHBW (AX), X13, X13; \
	VPMOVSXBW  X12, Y12;       \
	VPMOVSXBW  X13, Y13
TEXT ·avx2SweepI8(SB), NOSPLIT, $0-8
	SWEEP(FOUR_WORDS, LOAD_PAIRS, ADD_I16, 2)
