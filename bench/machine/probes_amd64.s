#include "textflag.h"

#define CHAINS(x, a, b, c, d) \
	VFMADD231PS x, x, a; \
	VFMADD231PS x, x, b; \
	VFMADD231PS x, x, c; \
	VFMADD231PS x, x, d

#define REPEAT(STEP) VZEROALL; step: STEP; DECQ CX; JNZ step; VZEROUPPER; RET

#define STEP_256 CHAINS(Y12, Y0, Y1, Y2, Y3); CHAINS(Y12, Y4, Y5, Y6, Y7); CHAINS(Y12, Y8, Y9, Y10, Y11)
#define STEP_512 CHAINS(Z12, Z0, Z1, Z2, Z3); CHAINS(Z12, Z4, Z5, Z6, Z7); CHAINS(Z12, Z8, Z9, Z10, Z11)

// func multiply256(steps int)
TEXT ·multiply256(SB), NOSPLIT, $0-8
	MOVQ steps+0(FP), CX
	REPEAT(STEP_256)

// func multiply512(steps int)
TEXT ·multiply512(SB), NOSPLIT, $0-8
	MOVQ steps+0(FP), CX
	REPEAT(STEP_512)

// readStreams touches each cache line of the eight eighths at once: one stream would leave the
// hardware prefetcher with too little to do.
//
// func readStreams(bytes []byte)
TEXT ·readStreams(SB), NOSPLIT, $0-24
	MOVQ bytes_base+0(FP), SI
	MOVQ bytes_len+8(FP), DX
	SHRQ $3, DX
	LEAQ (DX)(DX*2), BX
	LEAQ (SI)(DX*4), DI
	MOVQ DX, CX

#define FOUR_STREAMS(at) VMOVDQU (at), Y0; VMOVDQU (at)(DX*1), Y1; VMOVDQU (at)(DX*2), Y2; VMOVDQU (at)(BX*1), Y3; ADDQ $64, at

line:
	FOUR_STREAMS(SI)
	FOUR_STREAMS(DI)
	SUBQ $64, CX
	JNZ  line
	VZEROUPPER
	RET
