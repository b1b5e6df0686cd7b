// The streams of the AMX path, for an A that lies along the depth. With so few columns the tile unit
// gains less than packing for it costs, so they sum in its order with AVX-512, as imitateTiles does.

#include "go_asm.h"
#include "textflag.h"
#include "avx512_turn_amd64.h"

// R12 points at the first elements of 16 words of B, and then their second ones. Z19 masks the second.
#define SPLIT(words) VPSLLD $16, words, Z16; VPANDD Z19, words, Z17
#define ADD_WORD(w, words) SPLIT(words); VFMADD231PS.BCST (4*w)(R12), Z16, Z25; VFMADD231PS.BCST (64+4*w)(R12), Z17, Z26
#define ADD_FOUR(w, a, b, c, d) ADD_WORD(w, a); ADD_WORD((w+1), c); ADD_WORD((w+2), b); ADD_WORD((w+3), d)

// STREAM adds to the sums at product.to. A word of A is made from size bytes. R13 counts rows, CX words
// and R14 columns, whose B and sums are at BX and DX.
#define STREAM(LOAD, size) \
	LEAQ         63(SP), R12;          \
	ANDQ         $-64, R12;            \
	MOVL         $0xffff0000, AX;      \
	VPBROADCASTD AX, Z19;              \
	MOVQ         product_a(DI), SI;    \
	MOVQ         product_aStep(DI), R9; \
	IMUL3Q       $16, R9, R10;         \
	XORQ         R13, R13;             \
rows:                                  \
	XORQ         CX, CX;               \
square:                                \
	LEAQ         (SI)(CX*size), AX;    \
	READ_SQUARE(LOAD);                 \
	MOVQ         product_b(DI), BX;    \
	MOVQ         product_to(DI), DX;   \
	MOVQ         product_cols(DI), R14; \
column:                                \
	VMOVDQU32    (BX)(CX*4), Z18;      \
	SPLIT(Z18);                        \
	VMOVDQA32    Z16, (R12);           \
	VMOVDQA32    Z17, 64(R12);         \
	VPXORD       Z25, Z25, Z25;        \
	VPXORD       Z26, Z26, Z26;        \
	ADD_FOUR(0, Z0, Z1, Z2, Z3);       \
	ADD_FOUR(4, Z4, Z5, Z6, Z7);       \
	ADD_FOUR(8, Z8, Z9, Z10, Z11);     \
	ADD_FOUR(12, Z12, Z13, Z14, Z15);  \
	VADDPS       Z26, Z25, Z25;        \
	VADDPS       (DX)(R13*4), Z25, Z25; \
	VMOVUPS      Z25, (DX)(R13*4);     \
	ADDQ         product_bCol(DI), BX; \
	ADDQ         product_toLD(DI), DX; \
	DECQ         R14;                  \
	JNZ          column;               \
	ADDQ         $16, CX;              \
	CMPQ         CX, product_depth(DI); \
	JLT          square;               \
	ADDQ         R10, SI;              \
	ADDQ         $16, R13;             \
	CMPQ         R13, product_rows(DI); \
	JLT          rows;                 \
	VZEROUPPER;                        \
	RET

// func amxStreamBF16(p *product)
TEXT ·amxStreamBF16(SB), NOSPLIT, $192-8
	MOVQ p+0(FP), DI
	STREAM(LOAD_WORDS, 4)

// func amxStreamFP8(p *product, table *[2][128]byte)
TEXT ·amxStreamFP8(SB), NOSPLIT, $192-16
	MOVQ p+0(FP), DI
	MOVQ table+8(FP), AX
	FP8_CONSTANTS
	STREAM(LOAD_FP8, 2)
