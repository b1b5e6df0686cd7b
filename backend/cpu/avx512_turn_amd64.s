// The AVX-512 movers that transpose, in squares of 16 runs by 16 words held in Z0 to Z15. The last
// square in each direction overlaps the one before it.

#include "go_asm.h"
#include "textflag.h"

// These exchange words, pairs of words and lanes between two registers.
#define WORDS(a, b) VUNPCKLPS b, a, Z16; VUNPCKHPS b, a, b; VMOVAPS Z16, a
#define PAIRS(a, b) VUNPCKLPD b, a, Z16; VUNPCKHPD b, a, b; VMOVAPS Z16, a
#define LANES(a, b) VSHUFF32X4 $0x88, b, a, Z16; VSHUFF32X4 $0xdd, b, a, b; VMOVAPS Z16, a

// READ_FOUR reads four runs from AX on, R9 apart, and transposes within their lanes, which leaves
// the words in the order a, c, b, d. R10 leads to the same place in the next 16 runs.
#define READ(LOAD, into) LOAD(into); PREFETCHT1 (AX)(R10*1); ADDQ R9, AX
#define READ_FOUR(LOAD, a, b, c, d) \
	READ(LOAD, a); READ(LOAD, b); READ(LOAD, c); READ(LOAD, d); \
	WORDS(a, b); WORDS(c, d); PAIRS(a, c); PAIRS(b, d)

#define TURN_LANES(a, b, c, d) LANES(a, b); LANES(c, d); LANES(a, c); LANES(b, d)

#define WRITE(from) VMOVUPS from, (BX); ADDQ R11, BX
#define WRITE_FOUR(a, b, c, d) WRITE(a); WRITE(c); WRITE(b); WRITE(d)

// NEXT_SQUARE steps index on by 16, but not past last, and loops unless it was there already.
#define NEXT_SQUARE(index, last, loop) \
	CMPQ    index, last;      \
	LEAQ    16(index), index; \
	JGE     4(PC);            \
	CMPQ    index, last;      \
	CMOVQGT last, index;      \
	JMP     loop

// TURNED moves runs of R8 words, each made from size bytes. R13 counts runs and CX words.
#define TURNED(LOAD, size) \
	MOVQ  move_from(DI), SI;      \
	MOVQ  move_to(DI), DX;        \
	MOVQ  move_fromRun(DI), R9;   \
	MOVQ  R9, R10;                \
	SHLQ  $4, R10;                \
	MOVQ  move_toRun(DI), R11;    \
	MOVQ  move_layers(DI), R12;   \
	MOVQ  move_count(DI), R14;    \
	SUBQ  $16, R14;               \
	SUBQ  $16, R8;                \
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
	READ_FOUR(LOAD, Z0, Z1, Z2, Z3);     \
	READ_FOUR(LOAD, Z4, Z5, Z6, Z7);     \
	READ_FOUR(LOAD, Z8, Z9, Z10, Z11);   \
	READ_FOUR(LOAD, Z12, Z13, Z14, Z15); \
	TURN_LANES(Z0, Z4, Z8, Z12);  \
	TURN_LANES(Z1, Z5, Z9, Z13);  \
	TURN_LANES(Z2, Z6, Z10, Z14); \
	TURN_LANES(Z3, Z7, Z11, Z15); \
	WRITE_FOUR(Z0, Z1, Z2, Z3);   \
	WRITE_FOUR(Z4, Z5, Z6, Z7);   \
	WRITE_FOUR(Z8, Z9, Z10, Z11); \
	WRITE_FOUR(Z12, Z13, Z14, Z15); \
	NEXT_SQUARE(CX, R8, square);  \
	NEXT_SQUARE(R13, R14, runs);  \
	ADDQ  move_fromLayer(DI), SI; \
	ADDQ  move_toLayer(DI), DX;   \
	DECQ  R12;                    \
	JNZ   layer;                  \
	VZEROUPPER;                   \
	RET

#define LOAD_WORDS(into) VMOVUPS (AX), into

// func avx512TurnWords(m *move, words int)
TEXT ·avx512TurnWords(SB), NOSPLIT, $0-16
	MOVQ m+0(FP), DI
	MOVQ words+8(FP), R8
	TURNED(LOAD_WORDS, 4)

// LOAD_FP8 looks up the low and the high byte of each magnitude's bf16, and adds the sign, whose
// mask is Z24. The zero bytes between the codes look up zeros. Only a NaN is odd, and it loses its sign.
#define LOAD_FP8(into) \
	VPMOVZXBW  (AX), into;           \
	VMOVDQA64  into, Z17;            \
	VPERMI2B   Z23, Z22, Z17;        \
	VPTERNLOGD $0xf8, Z24, into, Z17; \
	VPERMI2B   Z21, Z20, into;       \
	VPSLLW     $8, Z17, Z17;         \
	VPSLLW     $15, into, Z18;       \
	VPTERNLOGD $0xf4, Z18, Z17, into

// func avx512TurnFP8(m *move, words int, table *[2][128]byte)
TEXT ·avx512TurnFP8(SB), NOSPLIT, $0-24
	MOVQ         m+0(FP), DI
	MOVQ         words+8(FP), R8
	MOVQ         table+16(FP), AX
	VMOVDQU64    (AX), Z20
	VMOVDQU64    64(AX), Z21
	VMOVDQU64    128(AX), Z22
	VMOVDQU64    192(AX), Z23
	MOVL         $0x80, AX
	VPBROADCASTW AX, Z24
	TURNED(LOAD_FP8, 2)
