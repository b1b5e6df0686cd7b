// The AVX2 streams for an A that lies along the depth and is summed in order. They transpose it in
// registers, so each lane's sum is the same chain that the packed kernels make.
//
// With the usual ld, a power of two, all the runs of a panel fall in one set of the cache, which
// cannot hold them. So each is read a whole line at a time, into a ring on the stack: a step copies
// a quarter of the runs' next lines to one half of the ring, and sums 16 bytes of every line in the other.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"
#include "avx2_turn_amd64.h"

// A run's two lines are side by side. The ring lies below the stage, and R10 is 64 while its second lines are summed.
#define RING 2048
#define RUN0(P) (P)
#define RUN1(P) 128(P)
#define RUN2(P) 256(P)
#define RUN3(P) 384(P)
#define RUN4(P) 512(P)
#define RUN5(P) 640(P)
#define RUN6(P) 768(P)
#define RUN7(P) 896(P)

// SI walks down A's runs, which are R8 apart, and R11 down the ring.
#define COPY_LINE(run) \
	VMOVDQU (SI), Y0;              \
	VMOVDQU 32(SI), Y1;            \
	VMOVDQU Y0, (run*128)(R11);    \
	VMOVDQU Y1, (run*128+32)(R11); \
	ADDQ    R8, SI

// Busy memory serves a few long walks better than many short ones. So the next block is prefetched by
// four walks, each over a quarter of its runs, one run after another. R14 is the first walk and R15 leads
// to the next. Each is a little further along its run than the last, to cross pages at another time.
#define LAST_LINE (-RING-8)(STAGE)
#define RUN_END (-RING-16)(STAGE)
#define RUN_GAP (-RING-24)(STAGE)
#define WALK_ON(bytes) \
	LEAQ (R14)(R15*2), BX; \
	PREFETCHT1 (R14); PREFETCHT1 (R14)(R15*1); PREFETCHT1 (BX); PREFETCHT1 (BX)(R15*1); \
	ADDQ $bytes, R14
#define CROSS_GAP CMPQ R14, RUN_END; JCS 3(PC); ADDQ RUN_GAP, R14; ADDQ R8, RUN_END

// COPYn is a step's share for a panel whose halves have n runs.
#define COPY4 COPY_LINE(0); COPY_LINE(1); ADDQ $256, R11; WALK_ON(32)
#define COPY8 COPY_LINE(0); COPY_LINE(1); COPY_LINE(2); COPY_LINE(3); ADDQ $512, R11; WALK_ON(64)

// NEXT_LINES swaps the halves of the ring, and aims AX at one and the copying at the other. R9 is the
// line of the first run to copy; it stays at the last, which is copied again in vain.
#define NEXT_LINES \
	LEAQ    -RING(STAGE)(R10*1), R11; \
	XORQ    $64, R10;                 \
	LEAQ    -RING(STAGE)(R10*1), AX;  \
	ADDQ    $64, R9;                  \
	CMPQ    R9, LAST_LINE;            \
	CMOVQHI LAST_LINE, R9;            \
	MOVQ    R9, SI
#define NEXT_A(within) ADDQ $16, AX; TESTQ $48, AX; JNZ within; CROSS_GAP; NEXT_LINES; within:

// DX walks B, whose columns are R12 apart, and R13 is three times that. A column has two sums.
#define LOW1(w, y) ADD((w*B_WORD)(DX), y, Y15)
#define LOW2(w, y) LOW1(w, y); ADD((w*B_WORD)(DX)(R12*1), y, Y13)
#define LOW3(w, y) LOW2(w, y); ADD((w*B_WORD)(DX)(R12*2), y, Y11)
#define LOW4(w, y) LOW3(w, y); ADD((w*B_WORD)(DX)(R13*1), y, Y9)
#define HIGH1(w, y) ADD((w*B_WORD)(DX), y, Y14)
#define HIGH2(w, y) HIGH1(w, y); ADD((w*B_WORD)(DX)(R12*1), y, Y12)
#define HIGH3(w, y) HIGH2(w, y); ADD((w*B_WORD)(DX)(R12*2), y, Y10)
#define HIGH4(w, y) HIGH3(w, y); ADD((w*B_WORD)(DX)(R13*1), y, Y8)
#define NEXT_B(words) ADDQ $(words*B_WORD), DX

#define SUMS1(OP) OP(Y15, Y14)
#define SUMS2(OP) SUMS1(OP); OP(Y13, Y12)
#define SUMS3(OP) SUMS2(OP); OP(Y11, Y10)
#define SUMS4(OP) SUMS3(OP); OP(Y9, Y8)

// BX walks the sums in memory.
#define ZERO(low, high) VXORPS low, low, low; VXORPS high, high, high
#define LOAD(low, high) VMOVUPS (BX), low; IF_HIGH(VMOVUPS 32(BX), high); ADDQ product_fromLD(DI), BX
#define STORE(low, high) VMOVUPS low, (BX); IF_HIGH(VMOVUPS high, 32(BX)); ADDQ product_toLD(DI), BX
#define IF_HIGH(a, b) a, b
#define IF_HALF(code) code

// BEGIN copies the first lines, and leaves the words of depth in CX. A step takes `words` of them.
#define BEGIN(COPY, half, words) \
	LEAQ  (RING+87)(SP), STAGE;   \
	ANDQ  $-64, STAGE;            \
	MOVQ  product_aStep(DI), R8;  \
	MOVQ  product_a(DI), R9;      \
	MOVQ  product_b(DI), DX;      \
	MOVQ  product_bCol(DI), R12;  \
	MOVQ  product_depth(DI), CX;  \
	IMUL3Q $(32/words), CX, BX;   \
	SHRQ  $1, BX;                 \
	LEAQ  -64(R9)(BX*1), SI;      \
	MOVQ  SI, LAST_LINE;          \
	MOVQ  product_nextBlock(DI), R14; \
	LEAQ  (R14)(BX*1), SI;        \
	MOVQ  SI, RUN_END;            \
	IMUL3Q $(half/2), R8, R15;    \
	MOVQ  R8, RUN_GAP;            \
	SUBQ  BX, RUN_GAP;            \
	SHRQ  $4, BX;                 \
	ADDQ  BX, R15;                \
	MOVQ  R9, SI;                 \
	LEAQ  -RING(STAGE), R11;      \
	COPY; COPY; COPY; COPY;       \
	MOVQ  $64, R10;               \
	NEXT_LINES

#define PANEL(SUMS, STEPS, panel, begun) \
panel:                          \
	SUMS(ZERO);                 \
	MOVQ  product_from(DI), BX; \
	TESTQ BX, BX;               \
	JZ    begun;                \
	SUMS(LOAD);                 \
begun:                          \
	STEPS;                      \
	MOVQ  product_to(DI), BX;   \
	SUMS(STORE);                \
	VZEROUPPER;                 \
	RET

#define IN_HALVES(HALF, COPY, LOW, HIGH, half, words, step, within) \
step:                        \
	COPY;                    \
	LEAQ (half*128)(AX), BX; \
	HALF(AX, LOW);           \
	IF_HALF(HALF(BX, HIGH)); \
	NEXT_A(within);          \
	NEXT_B(words);           \
	SUBQ $words, CX;         \
	JGT  step

#define ONE_COLUMN(HALF, COPY, half, words) IN_HALVES(HALF, COPY, LOW1, HIGH1, half, words, step1, within1)
#define FOUR_WIDTHS(HALF, COPY, half, words) \
	BEGIN(COPY, half, words);  \
	LEAQ (R12)(R12*2), R13;    \
	MOVQ product_cols(DI), BX; \
	CMPQ BX, $3; JGT panel4; JEQ panel3; \
	CMPQ BX, $1; JGT panel2;   \
	PANEL(SUMS1, ONE_COLUMN(HALF, COPY, half, words), panel1, begun1); \
	PANEL(SUMS2, IN_HALVES(HALF, COPY, LOW2, HIGH2, half, words, step2, within2), panel2, begun2); \
	PANEL(SUMS3, IN_HALVES(HALF, COPY, LOW3, HIGH3, half, words, step3, within3), panel3, begun3); \
	PANEL(SUMS4, IN_HALVES(HALF, COPY, LOW4, HIGH4, half, words, step4, within4), panel4, begun4)

// The macros above use B_WORD, ADD and ONE_COLUMN as they stand where a stream expands them.

#define B_WORD 8
#define ADD(b, y, sum) VBROADCASTSD b, Y7; VFMADD231PD y, Y7, sum

TEXT ·avx2StreamF64(SB), $2136-8
	MOVQ p+0(FP), DI
	FOUR_WIDTHS(HALF_F64, COPY4, 4, 2)

#undef B_WORD
#undef ADD
#define B_WORD 4
#define ADD(b, y, sum) VBROADCASTSS b, Y7; VFMADD231PS y, Y7, sum

// f32 has only the low half. Its one chain keeps up with memory, which serves eight runs better than sixteen.
#undef IF_HIGH
#undef IF_HALF
#define IF_HIGH(a, b)
#define IF_HALF(code)

TEXT ·avx2StreamF32(SB), $2136-8
	MOVQ p+0(FP), DI
	FOUR_WIDTHS(HALF_F32, COPY4, 4, 4)

#undef IF_HIGH
#undef IF_HALF
#define IF_HIGH(a, b) a, b
#define IF_HALF(code) code

// One column of bf16 is bound by loads, so its high half uses the broadcasts of its low one again.
#define LOW_PAIR(w, y, b0, b1) VBROADCASTSS (w*B_WORD)(DX), b0; VBROADCASTSS (w*B_WORD+B_WORD)(DX), b1; ADD_PAIR(y, b0, b1, Y15)
#define HIGH_PAIR(w, y, b0, b1) ADD_PAIR(y, b0, b1, Y14)
#define ADD_PAIR(y, b0, b1, sum) SPLIT_BF16(y, Y1); VFMADD231PS Y1, b0, sum; VFMADD231PS y, b1, sum
#define HALF_IN_PAIRS(P, OP) TURN4(P, ZIP32, ZIP64); OP(0, Y0, Y6, Y7); OP(2, Y2, Y8, Y9); OP(4, Y4, Y10, Y11); OP(6, Y3, Y12, Y13)
#undef ONE_COLUMN
#define ONE_COLUMN(HALF, COPY, half, words) IN_HALVES(HALF_IN_PAIRS, COPY, LOW_PAIR, HIGH_PAIR, half, words, step1, within1)

TEXT ·avx2StreamBF16(SB), $2136-8
	MOVQ p+0(FP), DI
	FOUR_WIDTHS(HALF_BF16, COPY8, 8, 8)
