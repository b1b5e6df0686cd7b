// The AVX2 movers that transpose. A last group or step that would be partial overlaps the one before.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"
#include "avx2_turn_amd64.h"

// Runs are R8 apart, and R9, R10 and R11 hold three, five and seven times that.
#define RUN0(P) (P)
#define RUN1(P) (P)(R8*1)
#define RUN2(P) (P)(R8*2)
#define RUN3(P) (P)(R9*1)
#define RUN4(P) (P)(R8*4)
#define RUN5(P) (P)(R10*1)
#define RUN6(P) (P)(R9*2)
#define RUN7(P) (P)(R11*1)
#define RUN_DISTANCES LEAQ (R8)(R8*2), R9; LEAQ (R8)(R8*4), R10; LEAQ (R9)(R8*4), R11

#define FETCH4(P) PREFETCHT0 RUN0(P); PREFETCHT0 RUN1(P); PREFETCHT0 RUN2(P); PREFETCHT0 RUN3(P)
#define FETCH8(P) FETCH4(P); PREFETCHT0 RUN4(P); PREFETCHT0 RUN5(P); PREFETCHT0 RUN6(P); PREFETCHT0 RUN7(P)

// DX walks the result by R12.
#define PUT(w, y) VMOVUPS y, (DX); ADDQ R12, DX

// TURN moves groups of `runs` runs. Each STEP reads `bytes` of each, at AX, and writes `words` runs.
// An element has 1<<bitsLog bits, and a word `size` bytes. SI and R13 are the layer's two addresses, R14
// the group's first run, and CX the bytes left of it after this step.
#define TURN(STEP, bytes, FETCH, runs, bitsLog, words, size) \
	MOVQ  move_fromRun(DI), R8;   \
	RUN_DISTANCES;                \
	MOVQ  move_toRun(DI), R12;    \
	MOVQ  move_from(DI), SI;      \
	MOVQ  move_to(DI), R13;       \
layer:                            \
	XORQ  R14, R14;               \
group:                            \
	MOVQ  R14, AX;                \
	IMULQ R8, AX;                 \
	ADDQ  SI, AX;                 \
	LEAQ  (R13)(R14*size), DX;    \
	MOVQ  move_length(DI), CX;    \
	SHLQ  $bitsLog, CX;           \
	SHRQ  $3, CX;                 \
	SUBQ  $bytes, CX;             \
step:                             \
	TESTQ $(64-bytes), AX;        \
	JNZ   fetched;                \
	MOVQ  move_ahead(DI), BX;     \
	ADDQ  AX, BX;                 \
	FETCH(BX);                    \
fetched:                          \
	STEP;                         \
	ADDQ  $bytes, AX;             \
	SUBQ  $bytes, CX;             \
	JGE   step;                   \
	CMPQ  CX, $-bytes;            \
	JEQ   stepped;                \
	ADDQ  CX, AX;                 \
	IMUL3Q $(words*32/bytes), CX, CX; \
	SARQ  $5, CX;                 \
	IMULQ R12, CX;                \
	ADDQ  CX, DX;                 \
	XORQ  CX, CX;                 \
	JMP   step;                   \
stepped:                          \
	MOVQ  move_count(DI), AX;     \
	SUBQ  $runs, AX;              \
	CMPQ  R14, AX;                \
	JEQ   grouped;                \
	ADDQ  $runs, R14;             \
	CMPQ  R14, AX;                \
	CMOVQGT AX, R14;              \
	JMP   group;                  \
grouped:                          \
	ADDQ  move_fromLayer(DI), SI; \
	ADDQ  move_toLayer(DI), R13;  \
	DECQ  move_layers(DI);        \
	JNZ   layer;                  \
	VZEROUPPER;                   \
	RET

#define STEP_F32 HALF_F32(AX, PUT)
TEXT ·avx2TurnF32(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_F32, 16, FETCH8, 8, 5, 4, 4)

#define STEP_FEW \
	VMOVDQU RUN0(AX), X0; VMOVDQU RUN1(AX), X1; VMOVDQU RUN2(AX), X5; VMOVDQU RUN3(AX), X3; \
	ZIP32(X0, X1, X4); ZIP32(X5, X3, X2); ZIP64(X4, X2, X0); ZIP64(X1, X3, X4);               \
	PUT(0, X0); PUT(1, X2); PUT(2, X4); PUT(3, X3)
TEXT ·avx2TurnFewWords(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_FEW, 16, FETCH4, 4, 5, 4, 4)

#define STEP_F64 HALF_F64(AX, PUT)
TEXT ·avx2TurnF64(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_F64, 16, FETCH4, 4, 6, 2, 8)

#define STEP_BF16 HALF_BF16(AX, PUT)
TEXT ·avx2TurnBF16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_BF16, 16, FETCH8, 8, 4, 8, 4)

#define STEP_I8 HALF_I8(AX, PUT)
TEXT ·avx2TurnI8(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_I8, 16, FETCH8, 8, 3, 8, 4)

#define ALIGN_STAGE MOVQ SP, STAGE; ADDQ $63, STAGE; ANDQ $-64, STAGE

// STEP_STAGED takes 32 bytes of eight runs, so the stage's second lanes follow all of its first.
#define READ_RUNS \
	VMOVDQU RUN0(AX), Y0; VMOVDQU RUN1(AX), Y1; VMOVDQU RUN2(AX), Y2; VMOVDQU RUN3(AX), Y3; \
	VMOVDQU RUN4(AX), Y4; VMOVDQU RUN5(AX), Y5; VMOVDQU RUN6(AX), Y6; VMOVDQU RUN7(AX), Y7
#define STEP_STAGED(STAGE_ALL, TIMES, FIRST, SECOND) READ_RUNS; STAGE_ALL; TIMES(FIRST); TIMES(SECOND)
#define FIRST_F16(w) VCVTPH2PS STAGED(w, 0), Y0; PUT(w, Y0)
#define SECOND_F16(w) VCVTPH2PS STAGED(w, 1), Y0; PUT(w, Y0)
#define FIRST_E4M3(w) VCVTPH2PS STAGED(w, 0), Y0; VMULPS Y15, Y0, Y0; PUT(w, Y0)
#define SECOND_E4M3(w) VCVTPH2PS STAGED(w, 1), Y0; VMULPS Y15, Y0, Y0; PUT(w, Y0)

TEXT ·avx2TurnF16(SB), $320-8
	MOVQ m+0(FP), DI
	ALIGN_STAGE
	TURN(STEP_STAGED(STAGE_F16, TIMES8, FIRST_F16, SECOND_F16), 32, FETCH8, 8, 4, 16, 4)

TEXT ·avx2TurnE4M3(SB), $576-8
	MOVQ    m+0(FP), DI
	ALIGN_STAGE
	VMOVUPS CONSTANT(vectorConstants_rescaleE4M3), Y15
	TURN(STEP_STAGED(STAGE_E4M3, TIMES16, FIRST_E4M3, SECOND_E4M3), 32, FETCH8, 8, 3, 32, 4)

TEXT ·avx2TurnE5M2(SB), $576-8
	MOVQ m+0(FP), DI
	ALIGN_STAGE
	TURN(STEP_STAGED(STAGE_E5M2, TIMES16, FIRST_F16, SECOND_F16), 32, FETCH8, 8, 3, 32, 4)

TEXT ·avx2TurnE2M1(SB), $1088-8
	MOVQ m+0(FP), DI
	ALIGN_STAGE
	TURN(STEP_STAGED(STAGE_E2M1, TIMES32, FIRST_F16, SECOND_F16), 32, FETCH8, 8, 2, 64, 4)

// These stop at f16, in one panel of 16 rows, so toRun is 32. BX is where a step's second lanes go.
#undef KEEP
#define KEEP(w, y) VEXTRACTI128 $0, y, ((w)*32)(DX); VEXTRACTI128 $1, y, ((w)*32)(BX)
#define STEP_NARROW(STAGE_ALL, words) READ_RUNS; LEAQ (16*words)(DX), BX; STAGE_ALL; ADDQ $(32*words), DX

TEXT ·avx2NarrowPanelF16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_NARROW(STAGE_F16, 16), 32, FETCH8, 8, 4, 16, 2)

TEXT ·avx2NarrowPanelE4M3(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_NARROW(STAGE_E4M3, 32), 32, FETCH8, 8, 3, 32, 2)

TEXT ·avx2NarrowPanelE5M2(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_NARROW(STAGE_E5M2, 32), 32, FETCH8, 8, 3, 32, 2)
