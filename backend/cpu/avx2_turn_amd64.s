// The AVX2 movers that transpose. A last group or step that would be partial overlaps the one before.

#include "go_asm.h"
#include "textflag.h"
#include "avx2_decode_amd64.h"
#include "avx2_turn_amd64.h"

// DX walks the result by R12.
#define PUT(w, y) VMOVUPS y, (DX); ADDQ R12, DX
#define PUT_LOW(w, y) VMOVUPS y, (DX)
#define PUT_HIGH(w, y) VMOVUPS y, 32(DX); ADDQ R12, DX

#define FETCH16(P) FETCH8(P); LEAQ (P)(R8*8), P; FETCH8(P)

// TURN moves groups of `runs` runs. Each STEP reads 16 bytes of each, at AX, and writes `words` runs.
// An element has 1<<bitsLog bits, and a word `size` bytes. SI and R13 are the layer's two addresses, R14
// the group's first run, and CX the bytes left of it after this step.
#define TURN(STEP, FETCH, runs, bitsLog, words, size) \
	CONSTANTS;                    \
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
	SUBQ  $16, CX;                \
step:                             \
	TESTQ $48, AX;                \
	JNZ   fetched;                \
	MOVQ  move_ahead(DI), BX;     \
	ADDQ  AX, BX;                 \
	FETCH(BX);                    \
fetched:                          \
	STEP;                         \
	ADDQ  $16, AX;                \
	SUBQ  $16, CX;                \
	JGE   step;                   \
	CMPQ  CX, $-16;               \
	JEQ   stepped;                \
	ADDQ  CX, AX;                 \
	IMUL3Q $words, CX, CX;        \
	SARQ  $4, CX;                 \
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
	TURN(STEP_F32, FETCH8, 8, 5, 4, 4)

#define STEP_FEW \
	VMOVDQU (AX), X0; VMOVDQU (AX)(R8*1), X1; VMOVDQU (AX)(R8*2), X5; VMOVDQU (AX)(R9*1), X3; \
	ZIP32(X0, X1, X4); ZIP32(X5, X3, X2); ZIP64(X4, X2, X0); ZIP64(X1, X3, X4);               \
	PUT(0, X0); PUT(1, X2); PUT(2, X4); PUT(3, X3)
TEXT ·avx2TurnFewWords(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_FEW, FETCH4, 4, 5, 4, 4)

#define STEP_F64 HALF_F64(AX, PUT)
TEXT ·avx2TurnF64(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_F64, FETCH4, 4, 6, 2, 8)

#define STEP_BF16 HALF_BF16(AX, PUT)
TEXT ·avx2TurnBF16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_BF16, FETCH8, 8, 4, 8, 4)

#define STEP_I8 HALF_I8(AX, PUT)
TEXT ·avx2TurnI8(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_I8, FETCH8, 8, 3, 8, 4)

#define STEP_F16 LEAQ (AX)(R8*8), BX; WHOLE_F16(PUT_LOW, PUT_HIGH)
TEXT ·avx2TurnF16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_F16, FETCH16, 16, 4, 8, 4)

#define STEP_E4M3 LEAQ (AX)(R8*8), BX; WHOLE_E4M3(PUT_LOW, PUT_HIGH)
TEXT ·avx2TurnE4M3(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_E4M3, FETCH16, 16, 3, 16, 4)

#define STEP_E5M2 LEAQ (AX)(R8*8), BX; WHOLE_E5M2(PUT_LOW, PUT_HIGH)
TEXT ·avx2TurnE5M2(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	TURN(STEP_E5M2, FETCH16, 16, 3, 16, 4)

// AS_BF16 looks up the FP4 codes in the bytes of y, and leaves their values in low and y.
#define AS_BF16(y, low) VPSHUFB y, Y14, Y9; VPSHUFB y, Y13, y; ZIP8(Y9, y, low)
#define PUT_BF16(even, odd) ZIP16(Y12, even, Y9); PUT(0, Y9); ZIP16(Y12, odd, Y9); PUT(1, Y9); PUT(2, even); PUT(3, odd)
#define WORDS_E2M1(SINK, w, y) \
	VPSRLW $4, y, Y6;   \
	VPAND  Y15, y, y;   \
	VPAND  Y15, Y6, Y6; \
	AS_BF16(y, Y7);     \
	AS_BF16(Y6, Y8);    \
	PUT_BF16(Y7, Y8);   \
	PUT_BF16(y, Y6)
#define STEP_E2M1 TURN4(AX, ZIP8, ZIP16); EACH_TURNED(WORDS_E2M1, PUT, 8)
TEXT ·avx2TurnE2M1(SB), NOSPLIT, $0-8
	MOVQ    m+0(FP), DI
	CONSTANTS
	VPXOR   Y12, Y12, Y12
	VMOVDQU vectorConstants_highE2M1(R15), Y13
	VMOVDQU vectorConstants_lowE2M1(R15), Y14
	VMOVDQU vectorConstants_lowNibbles(R15), Y15
	TURN(STEP_E2M1, FETCH8, 8, 2, 32, 4)
