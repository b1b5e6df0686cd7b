// The AVX2 microkernels. Each has a body for every width from one column to six.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"
#include "avx2_tile_amd64.h"

// A LOAD_A reads one word of depth for a whole panel.
#define LOAD_PACKED VMOVUPS (AX), Y12; VMOVUPS 32(AX), Y13
#define LOAD_STORED(DECODE, half) DECODE((AX), X12, Y12); DECODE(half(AX), X13, Y13)
#define SPREAD_BF16(from, x, y) VBROADCASTI128 from, y; VPSHUFB Y15, y, y // one shuffle, where DECODE_BF16 has two

#define FETCH_LATER PREFETCHT1 (R15); ADDQ DX, R15

// AX walks A by R11 and BX walks B by R12.
#define STEP(EACH, LOAD_A, ADD) \
	LOAD_A;        \
	ADDQ R11, AX;  \
	EACH(ADD, BX); \
	ADDQ R12, BX

// PANELS runs down the rows. SI is the panel of A, and R14 walks the next panel of B.
#define PANELS(EACH, LOAD_A, ADD, shift, panel, resume, begun, final, four, rest, one, end) \
panel:                              \
	BEGIN_TILE(EACH, resume, begun); \
	FETCH_RESULT(EACH, final);      \
	MOVQ SI, AX;                    \
	MOVQ product_b(DI), BX;         \
	MOVQ product_depth(DI), CX;     \
	SUBQ $4, CX;                    \
	JLT  rest;                      \
	PCALIGN $32;                    \
four:                               \
	FETCH_LATER;                    \
	STEP(EACH, LOAD_A, ADD);        \
	PREFETCHT1 (R14);               \
	ADDQ $16, R14;                  \
	STEP(EACH, LOAD_A, ADD);        \
	FETCH_LATER;                    \
	STEP(EACH, LOAD_A, ADD);        \
	STEP(EACH, LOAD_A, ADD);        \
	SUBQ $4, CX;                    \
	JGE  four;                      \
rest:                               \
	ADDQ $4, CX;                    \
	JZ   end;                       \
one:                                \
	STEP(EACH, LOAD_A, ADD);                \
	DECQ CX;                        \
	JNZ  one;                       \
end:                                \
	OVER_RESULT(EACH, STORE_SUMS);  \
	ADDQ product_aPanel(DI), SI;    \
	ADDQ $64, R13;                  \
	MOVQ product_rows(DI), AX;      \
	SHLQ $shift, AX;                \
	CMPQ R13, AX;                   \
	JLT  panel;                     \
	VZEROUPPER;                     \
	RET

// KERNEL's shift turns a count of sums into bytes.
#define KERNEL(LOAD_A, ADD, shift) \
	MOVQ product_a(DI), SI;       \
	MOVQ product_aStep(DI), R11;  \
	MOVQ product_bStep(DI), R12;  \
	MOVQ product_ahead(DI), R14;  \
	MOVQ product_later(DI), R15;  \
	MOVQ product_laterStep(DI), DX; \
	XORQ R13, R13;                \
	COLUMN_DISTANCES;             \
	MOVQ product_cols(DI), AX;    \
	CMPQ AX, $5; JGT panel6; JEQ panel5; \
	CMPQ AX, $3; JGT panel4; JEQ panel3; \
	CMPQ AX, $1; JGT panel2;      \
	PANELS(EACH1, LOAD_A, ADD, shift, panel1, resume1, begun1, final1, four1, rest1, one1, end1); \
	PANELS(EACH2, LOAD_A, ADD, shift, panel2, resume2, begun2, final2, four2, rest2, one2, end2); \
	PANELS(EACH3, LOAD_A, ADD, shift, panel3, resume3, begun3, final3, four3, rest3, one3, end3); \
	PANELS(EACH4, LOAD_A, ADD, shift, panel4, resume4, begun4, final4, four4, rest4, one4, end4); \
	PANELS(EACH5, LOAD_A, ADD, shift, panel5, resume5, begun5, final5, four5, rest5, one5, end5); \
	PANELS(EACH6, LOAD_A, ADD, shift, panel6, resume6, begun6, final6, four6, rest6, one6, end6)

TEXT ·avx2MultiplyF32(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	KERNEL(LOAD_PACKED, ADD_F32, 2)

TEXT ·avx2MultiplyF64(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	KERNEL(LOAD_PACKED, ADD_F64, 3)

TEXT ·avx2MultiplyI16(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	KERNEL(LOAD_PACKED, ADD_I16, 2)

// This is the stream for an int8 A that lies along its rows. A word takes two of its columns.
#define LOAD_PAIRS \
	VMOVDQU    (AX), X13;      \
	ADDQ       R11, AX;        \
	VPUNPCKLBW (AX), X13, X12; \
	VPUNPCKHBW (AX), X13, X13; \
	VPMOVSXBW  X12, Y12;       \
	VPMOVSXBW  X13, Y13
TEXT ·avx2MultiplyI8(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	KERNEL(LOAD_PAIRS, ADD_I16, 2)

// The rest are the f32 kernel with a decoder, for an A that lies along its rows or is a narrow panel.

TEXT ·avx2MultiplyE4M3(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	KERNEL(LOAD_STORED(DECODE_E4M3, 8), ADD_F32, 2)

TEXT ·avx2MultiplyE5M2(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	KERNEL(LOAD_STORED(DECODE_E5M2, 8), ADD_F32, 2)

TEXT ·avx2MultiplyBF16(SB), NOSPLIT, $0-8
	MOVQ    p+0(FP), DI
	VMOVDQU CONSTANT(vectorConstants_spreadBF16), Y15
	KERNEL(LOAD_STORED(SPREAD_BF16, 16), ADD_F32, 2)

TEXT ·avx2MultiplyF16(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	KERNEL(LOAD_STORED(DECODE_F16, 16), ADD_F32, 2)

// A narrow panel of E4M3 is summed at 1/256 of its size, as in its stream.
#undef ENTER
#undef LEAVE
#define ENTER(y) VMULPS CONSTANT(vectorConstants_unscaleE4M3), y, y
#define LEAVE(y) VMULPS CONSTANT(vectorConstants_rescaleE4M3), y, y

TEXT ·avx2MultiplyPanelE4M3(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	KERNEL(LOAD_STORED(DECODE_F16, 16), ADD_F32, 2)
