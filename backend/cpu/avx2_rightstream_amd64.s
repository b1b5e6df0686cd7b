// The AVX2 streams for a B that lies along the depth. The kernel only broadcasts B, so nothing needs
// transposing. While it sums 32 words of six columns from one half of a ring on the stack, it decodes
// the next 32 into the other half, on the units that the multiplying leaves idle.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"
#include "avx2_tile_amd64.h"

// SI is the half that is summed and DX the half that is filled, each with 128 bytes for a column.
// PLACE(w) is where a decoder leaves word w among them. R12 points at f16 on its way there.
#define HALF 768

// AX walks A.
#define SUM(w) \
	VMOVUPS ((w)*64)(AX), Y12;       \
	VMOVUPS ((w)*64+32)(AX), Y13;    \
	ADD((PLACE(w))(SI), Y0, Y1);     \
	ADD((PLACE(w)+128)(SI), Y2, Y3); \
	ADD((PLACE(w)+256)(SI), Y4, Y5); \
	ADD((PLACE(w)+384)(SI), Y6, Y7); \
	ADD((PLACE(w)+512)(SI), Y8, Y9); \
	ADD((PLACE(w)+640)(SI), Y10, Y11)
#define NO_SUM(w)

// Column j is at R11, and is decoded 16 words at a time, for h of 0 and 1. DECODE(j, h) writes either
// to the ring, or f16 that WIDEN(j, h) takes there later. They may use Y12 to Y14. Spread between the
// steps like this they cost almost nothing; in one piece they take a tenth of the time. BX walks the
// first column, R8 leads to the next, and R9 to the same place in the next call.
#define NOTHING(j, h)
#define COLUMN(DECODE, WIDEN, WIDEN_LAST, SUM, j) \
	PREFETCHT1 (R11)(R9*1);           \
	DECODE(j, 0);         SUM(5*j);   \
	WIDEN_LAST((j-1), 1); SUM(5*j+1); \
	SUM(5*j+2);                       \
	DECODE(j, 1);         SUM(5*j+3); \
	WIDEN(j, 0);          SUM(5*j+4); \
	ADDQ R8, R11
#define COLUMNS(DECODE, WIDEN, SUM) \
	MOVQ BX, R11;                           \
	COLUMN(DECODE, WIDEN, NOTHING, SUM, 0); \
	COLUMN(DECODE, WIDEN, WIDEN, SUM, 1);   \
	COLUMN(DECODE, WIDEN, WIDEN, SUM, 2);   \
	COLUMN(DECODE, WIDEN, WIDEN, SUM, 3);   \
	COLUMN(DECODE, WIDEN, WIDEN, SUM, 4);   \
	COLUMN(DECODE, WIDEN, WIDEN, SUM, 5);   \
	SUM(30); WIDEN(5, 1); SUM(31)

// A turn of the ring takes `bytes` of each column. The last decodes its own words again, in vain. R14
// walks the factors, whose columns are R10 apart.
#define STREAM(DECODE, WIDEN, bytes) \
	MOVQ   p+0(FP), DI;                \
	LEAQ   63(SP), R12;                \
	ANDQ   $-64, R12;                  \
	LEAQ   64(R12), DX;                \
	LEAQ   HALF(DX), SI;               \
	MOVQ   product_b(DI), BX;          \
	MOVQ   product_bCol(DI), R8;       \
	IMUL3Q $6, R8, R9;                 \
	MOVQ   product_factors(DI), R14;   \
	MOVQ   product_factorsLD(DI), R10; \
	COLUMNS(DECODE, WIDEN, NO_SUM);    \
	XORQ   R13, R13;                   \
	BEGIN_TILE(EACH6, resume, begun);  \
	MOVQ   product_a(DI), AX;          \
	MOVQ   product_depth(DI), CX;      \
	PCALIGN $32;                       \
turn:                                  \
	XCHGQ  SI, DX;                     \
	SUBQ   $32, CX;                    \
	JEQ    last;                       \
	ADDQ   $bytes, BX;                 \
	LEAQ   (R14)(R10*2), R14;          \
last:                                  \
	COLUMNS(DECODE, WIDEN, SUM);       \
	ADDQ   $2048, AX;                  \
	TESTQ  CX, CX;                     \
	JNZ    turn;                       \
	OVER_RESULT(EACH6, STORE_SUMS);    \
	VZEROUPPER;                        \
	RET

#define PUT(y, j, h, at) VMOVUPS y, (j*128+h*64+at)(DX)
#define CONVERT(READ, size, from, j, h) \
	READ (2*h*size)(from), Y12;      SCALE(Y12); PUT(Y12, j, h, 0); \
	READ (2*h*size+size)(from), Y12; SCALE(Y12); PUT(Y12, j, h, 32)

#define FROM_I8(j, h) CONVERT(VPMOVSXBW, 16, R11, j, h)
#define FROM_F32(j, h) PREFETCHT1 64(R11)(R9*1); CONVERT(VMOVUPS, 32, R11, j, h)
#define FROM_F16(j, h) CONVERT(VCVTPH2PS, 16, R11, j, h)
#define WIDEN_F16(j, h) CONVERT(VCVTPH2PS, 16, R12, j, h)
#define WIDEN_SCALED(j, h) IMUL3Q $h, R10, R15; VBROADCASTSS (4*j)(R14)(R15*1), Y13; WIDEN_F16(j, h)

#define KEEP(h) VMOVDQU Y12, (32*h)(R12)
#define FROM_E5M2(j, h) VPMOVZXBW (16*h)(R11), Y12; VPSLLW $8, Y12, Y12; KEEP(h)

// E4M3 is staged at 1/256 of its value.
#define FROM_E4M3(j, h) READ_E4M3((16*h)(R11), Y12, Y13); KEEP(h)

// The next two leave the even words of each 16 before the odd ones. FP4 is looked up as E5M2.
#define EVEN_FIRST(w) (w)/16*64+(w)%2*32+(w)%16/2*4

#define FROM_BF16(j, h) VMOVDQU (32*h)(R11), Y12; SPLIT_BF16(Y12, Y13); PUT(Y13, j, h, 0); PUT(Y12, j, h, 32)

#define FROM_E2M1(j, h) \
	VPBROADCASTQ (8*h)(R11), Y12; \
	VPSRLVD      CONSTANT(vectorConstants_nibbleOfLane), Y12, Y12; \
	VPAND        CONSTANT(vectorConstants_lowNibbles), Y12, Y12; \
	VMOVDQU      CONSTANT(vectorConstants_e2m1AsE5M2), Y13; \
	VPSHUFB      Y12, Y13, Y12;   \
	VPXOR        Y13, Y13, Y13;   \
	VPUNPCKLBW   Y12, Y13, Y12;   \
	KEEP(h)

// The macros above use ADD, PLACE, SCALE, ENTER and LEAVE as they stand where a stream expands them.

#define ADD ADD_I16
#define PLACE(w) (w)*4
#define SCALE(y)

TEXT ·avx2RightStreamI8(SB), $1664-8
	STREAM(FROM_I8, NOTHING, 64)

#undef ADD
#define ADD ADD_F32

TEXT ·avx2RightStreamF32(SB), $1664-8
	STREAM(FROM_F32, NOTHING, 128)

TEXT ·avx2RightStreamF16(SB), $1664-8
	STREAM(FROM_F16, NOTHING, 64)

TEXT ·avx2RightStreamE5M2(SB), $1664-8
	STREAM(FROM_E5M2, WIDEN_F16, 32)

#undef SCALE
#define SCALE(y) RESCALE_E4M3(y); VMULPS Y13, y, y

TEXT ·avx2RightStreamScaledE4M3(SB), $1664-8
	STREAM(FROM_E4M3, WIDEN_SCALED, 32)

#undef SCALE
#undef PLACE
#define SCALE(y) VMULPS Y13, y, y
#define PLACE EVEN_FIRST

TEXT ·avx2RightStreamScaledE2M1(SB), $1664-8
	STREAM(FROM_E2M1, WIDEN_SCALED, 16)

TEXT ·avx2RightStreamBF16(SB), $1664-8
	STREAM(FROM_BF16, NOTHING, 64)

// This one sums at 1/256 of the size, as avx2StreamE4M3 does.
#undef SCALE
#undef PLACE
#undef ENTER
#undef LEAVE
#define SCALE(y)
#define PLACE(w) (w)*4
#define ENTER(y) UNSCALE_E4M3(y)
#define LEAVE(y) RESCALE_E4M3(y)

TEXT ·avx2RightStreamE4M3(SB), $1664-8
	STREAM(FROM_E4M3, WIDEN_F16, 32)
