// The AVX-512 movers. DI holds the *move throughout. Only weaving gains by prefetching.

#include "go_asm.h"
#include "textflag.h"
#include "avx512_turn_amd64.h"
#include "least_amd64.h"

// MASK_OF sets K to the low CX bits, for CX under 64.
#define MASK_OF(K) MOVQ $1, AX; SHLQ CX, AX; DECQ AX; KMOVQ AX, K

#define SPLAT(value, Z) MOVL $value, AX; VPBROADCASTD AX, Z

// STRAIGHT moves R8 elements of each run, lanes at a time. MOVE(K) converts those that K selects
// from (AX) to (BX), which then advance by in and out.
#define STRAIGHT(MOVE, lanes, in, out) \
	MOVQ    R8, CX;                 \
	ANDQ    $(lanes-1), CX;         \
	MASK_OF(K2);                    \
	KXNORQ  K1, K1, K1;             \
	MOVQ    move_from(DI), R9;      \
	MOVQ    move_to(DI), R10;       \
	MOVQ    move_layers(DI), R11;   \
layer:                              \
	MOVQ R9, SI;                    \
	MOVQ R10, DX;                   \
	MOVQ move_count(DI), R12;       \
run:                                \
	MOVQ SI, AX;                    \
	MOVQ DX, BX;                    \
	MOVQ R8, CX;                    \
	JMP  more;                      \
vector:                             \
	MOVE(K1);                       \
	ADDQ $in, AX;                   \
	ADDQ $out, BX;                  \
more:                               \
	SUBQ $lanes, CX;                \
	JGE  vector;                    \
	ADDQ $lanes, CX;                \
	JZ   moved;                     \
	MOVE(K2);                       \
moved:                              \
	ADDQ move_fromRun(DI), SI;      \
	ADDQ move_toRun(DI), DX;        \
	DECQ R12;                       \
	JNZ  run;                       \
	ADDQ move_fromLayer(DI), R9;    \
	ADDQ move_toLayer(DI), R10;     \
	DECQ R11;                       \
	JNZ  layer;                     \
	VZEROUPPER

#define COPY(K) VMOVDQU8.Z (AX), K, Z0; VMOVDQU8 Z0, K, (BX)

// func avx512Copy(m *move, bytes int)
TEXT ·avx512Copy(SB), NOSPLIT, $0-16
	MOVQ m+0(FP), DI
	MOVQ bytes+8(FP), R8
	STRAIGHT(COPY, 64, 64, 64)
	RET

// SPREAD_ORDER is the VPERMQ, in Z27, after which unpacking the lanes' first halves and then their second keeps the order.
#define SPREAD_ORDER MOVQ $0x0703060205010400, AX; VMOVQ AX, X0; VPMOVZXBQ X0, Z27
#define SPREAD(z) VPERMQ z, Z27, z

// STORE_TWO writes Z16 and then Z0, by the halves of a mask.
#define STORE_TWO(STORE, K, half) KSHIFTRQ $half, K, K5; STORE Z16, K, (BX); STORE Z0, K5, 64(BX)

#define WIDEN_RUN(K) VMOVDQU8.Z (AX), K, Z0; SPREAD(Z0); WIDEN_FP8(Z0); STORE_TWO(VMOVDQU16, K, 32)

// func avx512WidenFP8(m *move, table *[2][128]byte)
TEXT ·avx512WidenFP8(SB), NOSPLIT, $0-16
	MOVQ m+0(FP), DI
	MOVQ move_length(DI), R8
	MOVQ table+8(FP), AX
	FP8_CONSTANTS
	SPREAD_ORDER
	STRAIGHT(WIDEN_RUN, 64, 64, 128)
	RET

// ROUND_BF16 leaves the result in the high half of each word. It adds just under half a unit, and one
// more if the unit's bit is odd. The processor's own conversion would flush subnormals.
#define ROUNDING_CONSTANTS SPLAT(0x7fff, Z16); SPLAT(0x10000, Z17); SPLAT(1, Z18); SPLAT(0x7fff0000, Z19)
#define ROUND_BF16(from, K, into) \
	VMOVUPS.Z from, K, into;       \
	VCMPPS    $3, into, into, K3;  \
	VPTESTMD  into, Z17, K4;       \
	VPADDD    Z16, into, into;     \
	VPADDD    Z18, into, K4, into; \
	VMOVDQA32 Z19, K3, into

#define ENCODE_BF16(K) ROUND_BF16((AX), K, Z0); VPSRLD $16, Z0, Z0; VPMOVDW Z0, Y0; VMOVDQU16 Y0, K, (BX)

// func avx512EncodeBF16(m *move)
TEXT ·avx512EncodeBF16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	MOVQ move_length(DI), R8
	ROUNDING_CONSTANTS
	STRAIGHT(ENCODE_BF16, 16, 64, 32)
	RET

// Go's assembler lacks VCVTNE2PS2BF16 Z0, Z1, Z0. K6 gathers the subnormals and NaNs, which it gets wrong.
#define CONVERT_TWO BYTE $0x62; BYTE $0xf2; BYTE $0x77; BYTE $0x48; BYTE $0x72; BYTE $0xc0
#define NOTE_AWKWARD(z) VFPCLASSPSZ $0xa1, z, K3; KORW K3, K6, K6
#define CONVERT_BF16(K) \
	KSHIFTRD  $16, K, K5;     \
	VMOVUPS.Z (AX), K, Z0;    \
	VMOVUPS.Z 64(AX), K5, Z1; \
	NOTE_AWKWARD(Z0);         \
	NOTE_AWKWARD(Z1);         \
	CONVERT_TWO;              \
	VMOVDQU16 Z0, K, (BX)

// func avx512ConvertBF16(m *move) (awkward bool)
TEXT ·avx512ConvertBF16(SB), NOSPLIT, $0-9
	MOVQ     m+0(FP), DI
	MOVQ     move_length(DI), R8
	KXORW    K6, K6, K6
	STRAIGHT(CONVERT_BF16, 32, 128, 64)
	KORTESTW K6, K6
	SETNE    awkward+8(FP)
	RET

// WOVEN makes words of group runs, R9 apart, whose elements have this size, lanes at a time. The layers are the
// inner loop, since the panels of an operand lie side by side in its runs.
#define WOVEN(WEAVE, FETCH, group, size, lanes) \
	MOVQ   move_length(DI), CX;   \
	ANDQ   $(lanes-1), CX;        \
	MASK_OF(K2);                  \
	KXNORQ K1, K1, K1;            \
	MOVQ   move_fromRun(DI), R9;  \
	MOVQ   move_from(DI), R10;    \
	MOVQ   move_to(DI), R11;      \
	MOVQ   move_count(DI), R12;   \
	LEAQ   (R9)(R9*2), R8;        \
runs:                             \
	MOVQ R10, SI;                 \
	MOVQ R11, DX;                 \
	MOVQ move_layers(DI), R13;    \
layer:                            \
	MOVQ SI, AX;                  \
	MOVQ DX, BX;                  \
	MOVQ move_length(DI), CX;     \
	LEAQ (AX)(R9*8), R14;         \
	FETCH;                        \
	JMP  more;                    \
vector:                           \
	WEAVE(K1);                    \
	ADDQ $(lanes*size), AX;       \
	ADDQ $(lanes*4), BX;          \
more:                             \
	SUBQ $lanes, CX;              \
	JGE  vector;                  \
	ADDQ $lanes, CX;              \
	JZ   moved;                   \
	WEAVE(K2);                    \
moved:                            \
	ADDQ move_fromLayer(DI), SI;  \
	ADDQ move_toLayer(DI), DX;    \
	DECQ R13;                     \
	JNZ  layer;                   \
	LEAQ (R10)(R9*group), R10;    \
	ADDQ move_toRun(DI), R11;     \
	SUBQ $group, R12;             \
	JGT  runs

#define WIDEN_8(from, K, into) VMOVDQU8.Z from, K, X4; VPMOVZXBD X4, into

#define WEAVE_PAIRS(K) \
	VMOVDQU16.Z (AX), K, Z0;       \
	VMOVDQU16.Z (AX)(R9*1), K, Z1; \
	NOTE_LEAST(Z0, Z17);           \
	NOTE_LEAST(Z1, Z17);           \
	SPREAD(Z0);                    \
	SPREAD(Z1);                    \
	VPUNPCKLWD Z1, Z0, Z16;        \
	VPUNPCKHWD Z1, Z0, Z0;         \
	STORE_TWO(VMOVDQU32, K, 16)

#define WEAVE_FP8(K) \
	VPMOVZXBW.Z (AX), K, Z0;       \
	VPMOVZXBW.Z (AX)(R9*1), K, Z1; \
	VPSLLW $8, Z1, Z1;             \
	VPORD  Z1, Z0, Z0;             \
	SPREAD(Z0);                    \
	WIDEN_FP8(Z0);                 \
	STORE_TWO(VMOVDQU32, K, 16)

#define WEAVE_QUADS(K) \
	WIDEN_8((AX), K, Z0);         \
	WIDEN_8((AX)(R9*1), K, Z1);   \
	WIDEN_8((AX)(R9*2), K, Z2);   \
	WIDEN_8((AX)(R8*1), K, Z3);   \
	VPSLLD     $8, Z1, Z1;        \
	VPSLLD     $16, Z2, Z2;       \
	VPSLLD     $24, Z3, Z3;       \
	VPTERNLOGD $0xfe, Z2, Z1, Z0; \
	VPORD      Z3, Z0, Z0;        \
	VMOVDQU32  Z0, K, (BX)

#define FETCH_PAIR PREFETCHT1 (R14); PREFETCHT1 (R14)(R9*1)
#define FETCH_QUAD FETCH_PAIR; PREFETCHT1 (R14)(R9*2); PREFETCHT1 (R14)(R8*1)

// func avx512WeaveBF16(m *move) uint16
TEXT ·avx512WeaveBF16(SB), NOSPLIT, $0-10
	MOVQ m+0(FP), DI
	SPREAD_ORDER
	BEGIN_LEAST
	WOVEN(WEAVE_PAIRS, FETCH_PAIR, 2, 2, 32)
	END_LEAST
	MOVW AX, ret+8(FP)
	VZEROUPPER
	RET

// func avx512WeaveFP8(m *move, table *[2][128]byte)
TEXT ·avx512WeaveFP8(SB), NOSPLIT, $0-16
	MOVQ m+0(FP), DI
	MOVQ table+8(FP), AX
	FP8_CONSTANTS
	SPREAD_ORDER
	WOVEN(WEAVE_FP8, FETCH_PAIR, 2, 1, 32)
	VZEROUPPER
	RET

// func avx512WeaveQuads(m *move)
TEXT ·avx512WeaveQuads(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	WOVEN(WEAVE_QUADS, FETCH_QUAD, 4, 1, 16)
	VZEROUPPER
	RET

// Z20 selects the low half of each word.
#define WEAVE_ROUNDED(K) \
	ROUND_BF16((AX), K, Z0);        \
	ROUND_BF16((AX)(R9*1), K, Z1);  \
	VPSRLD     $16, Z0, Z0;         \
	VPTERNLOGD $0xf4, Z20, Z1, Z0;  \
	VMOVDQU32  Z0, K, (BX)

#define FETCH_NOTHING

// func avx512WeaveF32ToBF16(m *move)
TEXT ·avx512WeaveF32ToBF16(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), DI
	ROUNDING_CONSTANTS
	SPLAT(0xffff, Z20)
	WOVEN(WEAVE_ROUNDED, FETCH_NOTHING, 2, 4, 16)
	VZEROUPPER
	RET
