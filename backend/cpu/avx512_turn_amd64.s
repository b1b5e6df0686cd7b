// The AVX-512 movers that transpose, in squares of 16 runs by 64 bytes. The last square in each direction
// overlaps the one before it.

#include "go_asm.h"
#include "textflag.h"
#include "avx512_turn_amd64.h"
#include "least_amd64.h"

#define WRITE(from) VMOVUPS from, (BX); ADDQ R11, BX

// NEXT_SQUARE steps index on, but not past last, and loops unless it was there already.
#define NEXT_SQUARE(index, step, last, loop) \
	CMPQ    index, last;        \
	LEAQ    step(index), index; \
	JGE     4(PC);              \
	CMPQ    index, last;        \
	CMOVQGT last, index;        \
	JMP     loop

// TURNED moves runs of R8 words, each made from size bytes. R13 counts runs and CX words.
#define TURNED(TURN_SQUARE, size, words) \
	MOVQ  move_from(DI), SI;      \
	MOVQ  move_to(DI), DX;        \
	MOVQ  move_fromRun(DI), R9;   \
	MOVQ  move_toRun(DI), R11;    \
	MOVQ  move_layers(DI), R12;   \
	MOVQ  move_count(DI), R14;    \
	SUBQ  $16, R14;               \
	SUBQ  $words, R8;             \
layer:                            \
	XORQ  R13, R13;               \
runs:                             \
	XORQ  CX, CX;                 \
square:                           \
	MOVQ  R13, AX;                \
	IMULQ R9, AX;                 \
	ADDQ  SI, AX;                 \
	LEAQ  (AX)(CX*size), AX;      \
	MOVQ  CX, BX;                 \
	IMULQ R11, BX;                \
	ADDQ  DX, BX;                 \
	LEAQ  (BX)(R13*4), BX;        \
	TURN_SQUARE(WRITE);           \
	NEXT_SQUARE(CX, words, R8, square); \
	NEXT_SQUARE(R13, 16, R14, runs);    \
	ADDQ  move_fromLayer(DI), SI; \
	ADDQ  move_toLayer(DI), DX;   \
	DECQ  R12;                    \
	JNZ   layer

// func avx512TurnWords(m *move, words int)
TEXT ·avx512TurnWords(SB), NOSPLIT, $0-16
	MOVQ m+0(FP), DI
	MOVQ words+8(FP), R8
	TURNED(TURN_WORDS, 4, 16)
	VZEROUPPER
	RET

#define WRITE_NOTED(from) WRITE(from); NOTE_LEAST(from, Z17)
#define TURN_NOTED(PUT) TURN_WORDS(WRITE_NOTED)

// func avx512TurnBF16(m *move, words int) uint16
TEXT ·avx512TurnBF16(SB), NOSPLIT, $0-18
	MOVQ m+0(FP), DI
	MOVQ words+8(FP), R8
	BEGIN_LEAST
	TURNED(TURN_NOTED, 4, 16)
	END_LEAST
	MOVW AX, ret+16(FP)
	VZEROUPPER
	RET

// func avx512TurnFP8(m *move, words int, table *[2][128]byte)
TEXT ·avx512TurnFP8(SB), NOSPLIT, $0-24
	MOVQ m+0(FP), DI
	MOVQ words+8(FP), R8
	MOVQ table+16(FP), AX
	FP8_CONSTANTS
	TURNED(TURN_FP8, 2, 32)
	VZEROUPPER
	RET

#define FACTORS_LD move_factorsLD(DI)
#define TURN_SCALED(PUT) \
	MOVQ  CX, R15;               \
	SHRQ  $3, R15;               \
	IMULQ FACTORS_LD, R15;       \
	ADDQ  move_factors(DI), R15; \
	LEAQ  (R15)(R13*4), R15;     \
	TURN_FP4(PUT)

// func avx512TurnFP4(m *move, words int, values *[16]float32)
TEXT ·avx512TurnFP4(SB), NOSPLIT, $0-24
	MOVQ m+0(FP), DI
	MOVQ words+8(FP), R8
	MOVQ values+16(FP), AX
	FP4_CONSTANTS
	TURNED(TURN_SCALED, 1, 64)
	VZEROUPPER
	RET

// The rest widen 32 bytes of each run as they read it.
#undef READ
#define READ(into) VCVTPH2PS (AX), into; ADDQ R9, AX

// func avx512TurnF16(m *move)
TEXT ·avx512TurnF16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	MOVQ move_length(DI), R8
	TURNED(TURN_WORDS, 2, 16)
	VZEROUPPER
	RET

#undef READ
#define READ(into) VPMOVZXWD (AX), into; VPSLLD $16, into, into; ADDQ R9, AX

// func avx512TurnWideningBF16(m *move)
TEXT ·avx512TurnWideningBF16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	MOVQ move_length(DI), R8
	TURNED(TURN_WORDS, 2, 16)
	VZEROUPPER
	RET
