// The AVX2 stream for long rows of f64, which the hardware prefetches well by itself. It transposes eight
// in registers, as avx2StreamF64 does, but straight from where they lie.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_quad_amd64.h"
#include "avx2_tile_amd64.h"
#include "avx2_turn_amd64.h"

// SI and R14 walk a quad each.
#define TURN_QUAD(P, at, first, second) READ_PAIR(P, ROW0, ROW2, at, Y15); READ_PAIR(P, ROW1, ROW3, at, second); ZIP64(Y15, second, first)
#define ADD_SECOND(b, j, lo, hi) VBROADCASTSD b, Y14; VFMADD231PD Y10, Y14, lo; VFMADD231PD Y11, Y14, hi
#define TWO_STEPS(EACH, at) \
	TURN_QUAD(SI, at, Y12, Y10);  \
	TURN_QUAD(R14, at, Y13, Y11); \
	EACH(ADD_F64, (at)(BX));      \
	EACH(ADD_SECOND, (at+8)(BX))

// DX walks four lines ahead, and from the end of the rows on in product.nextBlock.
#define PANEL(EACH, panel, resume, begun, line) \
panel:                               \
	BEGIN_TILE(EACH, resume, begun); \
	MOVQ    product_depth(DI), CX;   \
line:                                \
	CMPQ    CX, $32;                 \
	CMOVQEQ product_nextBlock(DI), DX;   \
	LEAQ    (DX)(R11*4), AX;         \
	FETCH_LINE(DX, 0);               \
	TWO_STEPS(EACH, 0);              \
	TWO_STEPS(EACH, 16);             \
	FETCH_LINE(AX, 0);               \
	TWO_STEPS(EACH, 32);             \
	TWO_STEPS(EACH, 48);             \
	ADDQ    $64, SI;                 \
	ADDQ    $64, R14;                \
	ADDQ    $64, DX;                 \
	ADDQ    $64, BX;                 \
	SUBQ    $8, CX;                  \
	JGT     line;                    \
	OVER_RESULT(EACH, STORE_SUMS);   \
	VZEROUPPER;                      \
	RET

TEXT ·avx2LongStreamF64(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	MOVQ product_a(DI), SI
	MOVQ product_b(DI), BX
	MOVQ product_aStep(DI), R11
	LEAQ (R11)(R11*2), R12
	LEAQ (SI)(R11*4), R14
	LEAQ 256(SI), DX
	XORQ R13, R13
	COLUMN_DISTANCES
	MOVQ product_cols(DI), AX
	CMPQ AX, $3; JGT panel4; JEQ panel3
	CMPQ AX, $1; JGT panel2
	PANEL(EACH1, panel1, resume1, begun1, line1)
	PANEL(EACH2, panel2, resume2, begun2, line2)
	PANEL(EACH3, panel3, resume3, begun3, line3)
	PANEL(EACH4, panel4, resume4, begun4, line4)
