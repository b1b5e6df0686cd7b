// The AMX microkernels. A tile's rows are columns of the product: tiles 0 and 1 sum its first 16
// columns and tiles 2 and 3 the rest, with B in tiles 4 and 5 and the halves of a panel of A in 6 and 7.
// Each call configures and releases the tiles, because the next may run on another thread.

#include "go_asm.h"
#include "textflag.h"
#include "amx_amd64.h"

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

// PANELS runs down the rows. SI is the panel of A, and R13 and DX are the bytes of a column of sums
// that are done and that there are. In each step AX walks A, BX and R15 walk B, R14 prefetches the
// next panel of B, and R9 a column of the next sums.
#define PANELS(DOT, WIDE, panel, resume, begun, step) \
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
	MOVQ product_to(DI), R9;      \
	LEAQ 128(R9)(R13*1), R9;      \
	MOVQ product_toLD(DI), R10;   \
	MOVQ SI, AX;                  \
	MOVQ product_b(DI), BX;       \
	MOVQ BX, R15;                 \
	SKIP_16(R15, R8);             \
	MOVQ product_depth(DI), CX;   \
	PCALIGN $32;                  \
step:                             \
	TILELOADD(0, rBX, rR8, 4);    \
	TILELOADDT1(0, rAX, rR11, 6); \
	DOT(6, 4, 0);                 \
	TILELOADDT1(64, rAX, rR11, 7); \
	DOT(7, 4, 1);                 \
	WIDE(TILELOADD(0, rR15, rR8, 5); DOT(6, 5, 2); DOT(7, 5, 3)); \
	PREFETCHT1 (R14);             \
	PREFETCHT1 64(R14);           \
	PREFETCHT1 128(R14);          \
	PREFETCHT1 192(R14);          \
	ADDQ R12, R14;                \
	PREFETCHT1 (R9);              \
	PREFETCHT1 64(R9);            \
	ADDQ R10, R9;                 \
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
	CMPQ R13, DX;                 \
	JLT  panel;                   \
	TILERELEASE;                  \
	RET

#define KERNEL(DOT) \
	LDTILECFG(rAX);             \
	MOVQ product_a(DI), SI;     \
	MOVQ $128, R11;             \
	MOVQ product_bCol(DI), R8;  \
	MOVQ product_ahead(DI), R14; \
	MOVQ product_rows(DI), DX;  \
	SHLQ $2, DX;                \
	XORQ R13, R13;              \
	CMPQ product_cols(DI), $16; \
	JGT  widePanel;             \
	PANELS(DOT, NONE, panel, resume, begun, step); \
	PANELS(DOT, ALL, widePanel, wideResume, wideBegun, wideStep)

// func amxMultiplyBF16(p *product, tiles *tileConfig, aheadStep int)
TEXT ·amxMultiplyBF16(SB), NOSPLIT, $0-24
	MOVQ p+0(FP), DI
	MOVQ tiles+8(FP), AX
	MOVQ aheadStep+16(FP), R12
	KERNEL(TDPBF16PS)

// func amxMultiplyI8(p *product, tiles *tileConfig, aheadStep int)
TEXT ·amxMultiplyI8(SB), NOSPLIT, $0-24
	MOVQ p+0(FP), DI
	MOVQ tiles+8(FP), AX
	MOVQ aheadStep+16(FP), R12
	KERNEL(TDPBSSD)
