// The AVX2 microkernels. Each has a body for every width from one column to six.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"
#include "avx2_tile_amd64.h"
#include "walk_amd64.h"

#define FETCH_LATER PREFETCHT1 (R15); ADDQ DX, R15
#define FETCH_RESULT(EACH, final) FINAL_TILE(AX, CX, 6, final); EACH(FETCH_FINAL, (BX)); final:

// R14 walks the next panel of B.
#define FOUR_STEPS(FETCH_A, EACH, LOAD_A, ADD) \
	FETCH_LATER;                      \
	FETCH_A; STEP(EACH, LOAD_A, ADD); \
	PREFETCHT1 (R14);                 \
	ADDQ $16, R14;                    \
	FETCH_A; STEP(EACH, LOAD_A, ADD); \
	FETCH_LATER;                      \
	FETCH_A; STEP(EACH, LOAD_A, ADD); \
	FETCH_A; STEP(EACH, LOAD_A, ADD)

// The hardware follows a walk in order, but not one along a strand.
#define NO_FETCH
#define FETCH_STRAND PREFETCHT0 (AX)(R11*8)

// BACK_A and BACK_B lead from the end of one strand to the start of the next.
#define BACK_A 384(BP)
#define BACK_B 392(BP)
#define STRANDS_LEFT 400(BP)

// STRANDS adds the stranded words, and leaves AX, BX and CX for those after them. The first strand needs every
// line of B at once, so each panel of A prefetches two columns of the next B, wherever they lie.
#define STRANDS(EACH, strand, along, joined) \
	CMPQ product_stranded(DI), $0;  \
	JEQ  joined;                    \
	MOVQ R13, R14;                  \
	SHRQ $6, R14;                   \
	IMULQ R8, R14;                  \
	ADDQ product_ahead(DI), R14;    \
	SHLQ $2, R11;                   \
	SHLQ $2, R12;                   \
	MOVQ $const_strands, STRANDS_LEFT; \
strand:                             \
	EACH(SET_ASIDE, (BX));            \
	MOVQ product_stranded(DI), CX;  \
	PCALIGN $32;                    \
along:                              \
	FOUR_STEPS(FETCH_STRAND, EACH, LOAD_PACKED, ADD_F32); \
	PREFETCHT1 (R14)(R9*1);         \
	SUBQ $(4*const_strands), CX;    \
	JGT  along;                     \
	EACH(TAKE_BACK, (BX));                 \
	ADDQ BACK_A, AX;                \
	ADDQ BACK_B, BX;                \
	DECQ STRANDS_LEFT;              \
	JNZ  strand;                    \
	SUBQ BACK_A, AX;                \
	SUBQ BACK_B, BX;                \
	SUBQ R11, AX;                   \
	SUBQ R12, BX;                   \
	SARQ $2, R11;                   \
	SARQ $2, R12;                   \
	ADDQ R11, AX;                   \
	ADDQ R12, BX;                   \
	MOVQ product_depth(DI), CX;     \
	SUBQ product_stranded(DI), CX;  \
joined:

// PANELS runs down the rows. SI is the panel of A.
#define PANELS(EACH, LOAD_A, ADD, shift, panel, resume, begun, final, strand, along, joined, four, rest, one, end) \
panel:                              \
	BEGIN_TILE(EACH, resume, begun); \
	FETCH_RESULT(EACH, final);      \
	MOVQ SI, AX;                    \
	MOVQ product_b(DI), BX;         \
	MOVQ product_depth(DI), CX;     \
	STRANDS(EACH, strand, along, joined); \
	SUBQ $4, CX;                    \
	JLT  rest;                      \
	PCALIGN $32;                    \
four:                               \
	FOUR_STEPS(NO_FETCH, EACH, LOAD_A, ADD); \
	SUBQ $4, CX;                    \
	JGE  four;                      \
rest:                               \
	ADDQ $4, CX;                    \
	JZ   end;                       \
one:                                \
	STEP(EACH, LOAD_A, ADD);        \
	DECQ CX;                        \
	JNZ  one;                       \
end:                                \
	OVER_RESULT(EACH, STORE_SUMS);  \
	PAUSE_WALK(product_later, R15); \
	NEXT_PANEL(shift, panel)

#define KERNEL(LOAD_A, ADD, shift) \
	MOVQ product_a(DI), SI;       \
	MOVQ product_aStep(DI), R11;  \
	MOVQ product_bStep(DI), R12;  \
	MOVQ product_ahead(DI), R14;  \
	RESUME_WALK(product_later, R15); \
	MOVQ (product_later+walk_step)(DI), DX; \
	XORQ R13, R13;                \
	COLUMN_DISTANCES;             \
	MOVQ product_cols(DI), AX;    \
	CMPQ AX, $5; JGT panel6; JEQ panel5; \
	CMPQ AX, $3; JGT panel4; JEQ panel3; \
	CMPQ AX, $1; JGT panel2;      \
	PANELS(EACH1, LOAD_A, ADD, shift, panel1, resume1, begun1, final1, strand1, along1, joined1, four1, rest1, one1, end1); \
	PANELS(EACH2, LOAD_A, ADD, shift, panel2, resume2, begun2, final2, strand2, along2, joined2, four2, rest2, one2, end2); \
	PANELS(EACH3, LOAD_A, ADD, shift, panel3, resume3, begun3, final3, strand3, along3, joined3, four3, rest3, one3, end3); \
	PANELS(EACH4, LOAD_A, ADD, shift, panel4, resume4, begun4, final4, strand4, along4, joined4, four4, rest4, one4, end4); \
	PANELS(EACH5, LOAD_A, ADD, shift, panel5, resume5, begun5, final5, strand5, along5, joined5, four5, rest5, one5, end5); \
	PANELS(EACH6, LOAD_A, ADD, shift, panel6, resume6, begun6, final6, strand6, along6, joined6, four6, rest6, one6, end6)

TEXT ·avx2MultiplyF32(SB), NOSPLIT, $472-8
	MOVQ  p+0(FP), DI
	LEAQ  63(SP), BP
	ANDQ  $-64, BP
	MOVQ  $1, AX
	SUBQ  product_stranded(DI), AX
	MOVQ  AX, BX
	IMULQ product_aStep(DI), AX
	IMULQ product_bStep(DI), BX
	MOVQ  AX, BACK_A
	MOVQ  BX, BACK_B
	KERNEL(LOAD_PACKED, ADD_F32, 2)

// No other kernel has strands.
#undef STRANDS
#define STRANDS(EACH, strand, along, joined)

TEXT ·avx2MultiplyF64(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	KERNEL(LOAD_PACKED, ADD_F64, 3)

TEXT ·avx2MultiplyI16(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	KERNEL(LOAD_PACKED, ADD_I16, 2)

// The rest are the f32 kernel with a decoder, for a narrow panel.

TEXT ·avx2MultiplyBF16(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	BF16_SPREADER
	KERNEL(LOAD_STORED(DECODE_BF16, 16), ADD_F32, 2)

TEXT ·avx2MultiplyF16(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	KERNEL(LOAD_STORED(DECODE_F16, 16), ADD_F32, 2)

// E4M3 is summed at 1/256 of its size. That is exact, because nothing can underflow with a narrow B.
#undef ENTER
#undef LEAVE
#define ENTER(y) UNSCALE_E4M3(y)
#define LEAVE(y) RESCALE_E4M3(y)

TEXT ·avx2MultiplyPanelE4M3(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), DI
	KERNEL(LOAD_STORED(DECODE_F16, 16), ADD_F32, 2)
