// The streams of the AMX path, for an A that lies along the depth and up to 16 columns. A turn transposes a little
// of 16 rows into one half of a ring in the frame, while the tile unit multiplies the other half.

#include "go_asm.h"
#include "textflag.h"
#include "amx_amd64.h"
#include "avx512_turn_amd64.h"
#include "least_amd64.h"

// The ring starts at a cache line at BP, and R14 is the offset of the half that is filled.
#define HALF 4096
#define KEEP(words) VMOVAPS words, (BX); ADDQ $64, BX
#define INSPECT(words) KEEP(words); NOTE_LEAST(words, Z17)

// The sums are in tile 0. Steps take turns with the other tiles, so that one can load while the last multiplies.
// DX walks the ring and R12 walks B.
#define STEP(DOT, a, b) \
	TILELOADD(0, rR12, rR8, b); \
	TILELOADD(0, rDX, rR11, a); \
	DOT(a, b, 0);               \
	ADDQ $1024, DX;             \
	ADDQ $64, R12
#define TWO_STEPS(DOT) STEP(DOT, 6, 4); STEP(DOT, 7, 1)
#define FOUR_STEPS(DOT) TWO_STEPS(DOT); TWO_STEPS(DOT)
#define OTHER_HALF MOVQ R14, DX; XORQ $HALF, DX; ADDQ BP, DX

#define ONCE(TURN_SQUARE, PUT) MOVQ SI, AX; TURN_SQUARE(PUT); ADDQ $64, SI
#define TWICE(TURN_SQUARE, PUT) ONCE(TURN_SQUARE, PUT); ONCE(TURN_SQUARE, PUT)

#define OVER_SUMS(OP, ld) LEAQ (AX)(R13*4), AX; MOVQ ld(DI), CX; OP(0, rAX, rCX, 0)

// R13 counts rows, SI walks the first of them, and CX counts the words that are left to read.
#define STREAM(READ_TURN, STEPS, words) \
	MOVQ  tiles+8(FP), AX;         \
	LEAQ  63(SP), BP;              \
	ANDQ  $-64, BP;                \
	MOVQ  BP, DX;                  \
	CONFIGURE;                     \
	MOVQ  product_aStep(DI), R9;   \
	MOVQ  product_bCol(DI), R8;    \
	MOVQ  $64, R11;                \
	XORQ  R13, R13;                \
	XORQ  R14, R14;                \
	BEGIN_LEAST;                   \
rows:                              \
	TILEZERO(0);                   \
	MOVQ  product_from(DI), AX;    \
	TESTQ AX, AX;                  \
	JZ    begun;                   \
	OVER_SUMS(TILELOADD, product_fromLD); \
begun:                             \
	MOVQ  R13, SI;                 \
	IMULQ R9, SI;                  \
	ADDQ  product_a(DI), SI;       \
	MOVQ  product_b(DI), R12;      \
	MOVQ  product_factors(DI), R15; \
	LEAQ  (R15)(R13*4), R15;       \
	MOVQ  product_depth(DI), CX;   \
turn:                              \
	LEAQ  (BP)(R14*1), BX;         \
	READ_TURN;                     \
	CMPQ  CX, product_depth(DI);   \
	JEQ   filled;                  \
	OTHER_HALF;                    \
	STEPS;                         \
filled:                            \
	XORQ  $HALF, R14;              \
	SUBQ  $words, CX;              \
	JGT   turn;                    \
	OTHER_HALF;                    \
	STEPS;                         \
	MOVQ  product_to(DI), AX;      \
	OVER_SUMS(TILESTORED, product_toLD); \
	ADDQ  $16, R13;                \
	CMPQ  R13, product_rows(DI);   \
	JLT   rows;                    \
	END_LEAST;                     \
	MOVW  AX, ret+24(FP);          \
	VZEROUPPER;                    \
	RET

TEXT ·amxStreamI8(SB), $8264-26
	MOVQ p+0(FP), DI
	STREAM(TWICE(TURN_WORDS, KEEP), TWO_STEPS(TDPBSSD), 32)

TEXT ·amxStreamBF16(SB), $8264-26
	MOVQ p+0(FP), DI
	STREAM(TWICE(TURN_WORDS, INSPECT), TWO_STEPS(TDPBF16PS), 32)

TEXT ·amxStreamFP8(SB), $8264-26
	MOVQ p+0(FP), DI
	MOVQ table+16(FP), AX
	FP8_CONSTANTS
	STREAM(ONCE(TURN_FP8, INSPECT), TWO_STEPS(TDPBF16PS), 32)

#define FACTORS_LD product_factorsLD(DI)

TEXT ·amxStreamFP4(SB), $8264-26
	MOVQ p+0(FP), DI
	MOVQ table+16(FP), AX
	FP4_CONSTANTS
	STREAM(ONCE(TURN_FP4, INSPECT), FOUR_STEPS(TDPBF16PS), 64)
