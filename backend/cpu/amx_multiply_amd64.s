// The AMX microkernels. A tile's rows are columns of the product: tiles 0 and 1 sum its first 16
// columns and tiles 2 and 3 the rest, with B in tiles 4 and 5 and the halves of a panel of A in 6 and 7.

#include "go_asm.h"
#include "textflag.h"
#include "amx_amd64.h"
#include "walk_amd64.h"

#define SKIP_16(column, ld) LEAQ (column)(ld*8), column; LEAQ (column)(ld*8), column

// OVER_SUMS applies OP to the tiles of the sums at AX + R13, whose columns are CX apart.
#define OVER_SUMS(OP, WIDE) \
	ADDQ R13, AX;         \
	OP(0, rAX, rCX, 0);   \
	OP(64, rAX, rCX, 1);  \
	WIDE(SKIP_16(AX, CX); OP(0, rAX, rCX, 2); OP(64, rAX, rCX, 3))

// WIDE is one of these: it keeps or drops the code for columns past the first 16.
#define ALL(code) code
#define NONE(code)

// These go to the second-level cache: R14 and R12 are the walks, and R9 goes along a tile of product.final by DX.
#define FETCH_FAR WALK_LINES(product_sooner, R14, R10); WALK_LINES(product_later, R12, R10); PREFETCHT1 (R9); ADDQ DX, R9

// PANELS runs down the rows. SI is the panel of A, and R13 the bytes of a column of sums that are done.
// In each step AX walks A, and BX and R15 walk B. Both come straight from the second-level cache, which beats
// prefetching them into the first.
#define PANELS(DOT, WIDE, panel, resume, begun, final, step) \
panel:                            \
	MOVQ  product_from(DI), AX;   \
	TESTQ AX, AX;                 \
	JNZ   resume;                 \
	TILEZERO(0); TILEZERO(1);     \
	WIDE(TILEZERO(2); TILEZERO(3)); \
	JMP   begun;                  \
resume:                           \
	MOVQ  product_fromLD(DI), CX; \
	OVER_SUMS(TILELOADD, WIDE);   \
begun:                            \
	MOVQ  SI, R9;                 \
	XORQ  DX, DX;                 \
	FINAL_TILE(R9, DX, 7, final); \
final:                            \
	MOVQ SI, AX;                  \
	MOVQ product_b(DI), BX;       \
	MOVQ BX, R15;                 \
	SKIP_16(R15, R8);             \
	MOVQ product_depth(DI), CX;   \
	PCALIGN $32;                  \
step:                             \
	TILELOADDT1(0, rBX, rR8, 4);  \
	TILELOADDT1(0, rAX, rR11, 6); \
	DOT(6, 4, 0);                 \
	TILELOADDT1(64, rAX, rR11, 7); \
	DOT(7, 4, 1);                 \
	WIDE(TILELOADDT1(0, rR15, rR8, 5); DOT(6, 5, 2); DOT(7, 5, 3)); \
	FETCH_FAR;                    \
	ADDQ $2048, AX;               \
	ADDQ $64, BX;                 \
	ADDQ $64, R15;                \
	SUBQ $16, CX;                 \
	JGT  step;                    \
	MOVQ product_to(DI), AX;      \
	MOVQ product_toLD(DI), CX;    \
	OVER_SUMS(TILESTORED, WIDE);  \
	ADDQ product_aPanel(DI), SI;  \
	ADDQ $128, R13;               \
	MOVQ product_rows(DI), AX;    \
	SHLQ $2, AX;                  \
	CMPQ R13, AX;                 \
	JLT  panel;                   \
	PAUSE_WALK(product_sooner, R14); \
	PAUSE_WALK(product_later, R12); \
	RET

#define KERNEL(DOT) \
	MOVQ p+0(FP), DI;            \
	MOVQ tiles+8(FP), AX;        \
	MOVQ SP, DX;                 \
	CONFIGURE;                   \
	MOVQ product_a(DI), SI;      \
	MOVQ $128, R11;              \
	MOVQ product_bCol(DI), R8;   \
	RESUME_WALK(product_sooner, R14); \
	RESUME_WALK(product_later, R12); \
	XORQ R13, R13;               \
	CMPQ product_cols(DI), $16;  \
	JGT  widePanel;              \
	PANELS(DOT, NONE, panel, resume, begun, final, step); \
	PANELS(DOT, ALL, widePanel, wideResume, wideBegun, wideFinal, wideStep)

// func amxMultiplyBF16(p *product, tiles *tileConfig)
TEXT ·amxMultiplyBF16(SB), NOSPLIT, $64-16
	KERNEL(TDPBF16PS)

// func amxMultiplyI8(p *product, tiles *tileConfig)
TEXT ·amxMultiplyI8(SB), NOSPLIT, $64-16
	KERNEL(TDPBSSD)

// func releaseTiles()
TEXT ·releaseTiles(SB), NOSPLIT, $0-0
	TILERELEASE
	RET
